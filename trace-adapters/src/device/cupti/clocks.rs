//! Moving CUPTI's times onto the monotonic clock.

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter;

/// How far outside the known stretch a time may lie.
const SLACK_NS: u64 = 1_000_000_000;

/// Whether another profiler has CUPTI's records now.
static IS_HANDED_OVER: AtomicBool = AtomicBool::new(false);

/// The clock that CUPTI is given. CUPTI cannot be told to forget it, so for another profiler it turns into CUPTI's
/// own default, the real-time clock.
pub extern "C" fn now_for_cupti() -> u64 {
    if IS_HANDED_OVER.load(Relaxed) {
        adapter::sync_with_real_time().reference
    } else {
        adapter::monotonic_ns()
    }
}

/// Makes [`now_for_cupti`] the real-time clock.
pub fn hand_over() {
    IS_HANDED_OVER.store(true, Relaxed);
}

/// The two clocks that CUPTI's times may be on.
pub struct Clocks {
    /// The stretch of the monotonic clock in which work can have happened.
    possible: RangeInclusive<u64>,
    /// How far the real-time clock is ahead of the monotonic one.
    real_time_ahead: u64,
}

impl Clocks {
    /// The clocks as they are now, for work that has happened since `started_ns`.
    pub fn since(started_ns: u64) -> Self {
        let now = adapter::sync_with_real_time();
        Self::new(started_ns, now.local, now.reference)
    }

    fn new(started_ns: u64, monotonic_now: u64, real_time_now: u64) -> Self {
        Self {
            possible: started_ns.saturating_sub(SLACK_NS)..=monotonic_now + SLACK_NS,
            real_time_ahead: real_time_now.wrapping_sub(monotonic_now),
        }
    }

    /// Whether a time is on the monotonic clock as it stands.
    pub fn is_monotonic(&self, time: u64) -> bool {
        time != 0 && self.possible.contains(&time)
    }

    /// A time of CUPTI's on the monotonic clock.
    ///
    /// The two clocks are decades apart, so a time says which it is on. One that is on neither is
    /// missing, or is from a clock that another profiler has put in.
    pub fn monotonic_from_cupti(&self, time: u64) -> Option<u64> {
        if time == 0 {
            return None;
        }
        let candidates = [time, time.wrapping_sub(self.real_time_ahead)];
        candidates.into_iter().find(|candidate| self.possible.contains(candidate))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_is_taken_from_whichever_clock_it_is_on() {
        const SECOND: u64 = 1_000_000_000;
        let clocks = super::Clocks::new(500 * SECOND, 600 * SECOND, 1_800_000_000 * SECOND);
        assert_eq!(clocks.monotonic_from_cupti(550 * SECOND + 1), Some(550 * SECOND + 1));
        assert_eq!(clocks.monotonic_from_cupti(1_799_999_950 * SECOND + 1), Some(550 * SECOND + 1));
        for impossible in [0, 400 * SECOND, 700 * SECOND, u64::MAX] {
            assert_eq!(clocks.monotonic_from_cupti(impossible), None, "{impossible}");
        }
    }
}
