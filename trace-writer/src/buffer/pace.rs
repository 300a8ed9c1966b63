//! How fast a track fills its ring, which tells the writer thread when to come back.

use std::time::{Duration, Instant};

/// The shortest wait, as a part of the time since the last chunk but one. It is for a thread that has gone quiet just
/// short of a chunk.
const SHORTEST_WAIT: f64 = 0.25;

/// The ring's head and the time, when the writer thread came for a full chunk.
#[derive(Clone, Copy)]
struct Visit {
    head: u64,
    time: Instant,
}

/// The writer thread's last two visits that found a full chunk.
pub struct Pace {
    earlier: Visit,
    latest: Visit,
}

impl Pace {
    pub fn starting_at(time: Instant) -> Self {
        let start = Visit { head: 0, time };
        Self { earlier: start, latest: start }
    }

    pub fn note_full_chunk(&mut self, head: u64, time: Instant) {
        self.earlier = self.latest;
        self.latest = Visit { head, time };
    }

    /// How long the track will take to add `missing` slots, given that its head is at `head` `now`.
    pub fn time_to_add(&self, missing: u64, head: u64, now: Instant) -> Duration {
        let added = head.saturating_sub(self.earlier.head);
        let elapsed = now.duration_since(self.earlier.time);
        let part = (missing as f64 / added as f64).max(SHORTEST_WAIT);
        // A track that has added nothing gives an infinite time.
        Duration::try_from_secs_f64(elapsed.as_secs_f64() * part).unwrap_or(Duration::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_follows_the_rate_since_the_last_chunk_but_one() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut pace = Pace::starting_at(start);
        assert_eq!(pace.time_to_add(100, 0, at(1)), Duration::MAX);
        pace.note_full_chunk(1000, at(2));
        pace.note_full_chunk(2000, at(4));
        assert_eq!(pace.time_to_add(1000, 3000, at(10)), Duration::from_secs(4));
        assert_eq!(pace.time_to_add(1, 3000, at(10)), Duration::from_secs(2));
    }
}
