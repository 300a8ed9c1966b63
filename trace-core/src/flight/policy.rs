//! What the flight recorder is to keep, and how the processes of a job tell each other of slow calls.

use std::ops::Range;

use crate::model::LocalNs;

/// A slow call is known to every process of its job after this time.
const NOTICE_DELAY_NS: u64 = 3_000_000_000;
/// A call that goes on and on is kept for this many times its limit or the newest stretch, whichever is longer.
const LONGEST_CALL_FACTOR: u64 = 16;

/// What to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The length of the newest stretch. Half of it is kept on each side of a slow call.
    pub last_ns: u64,
    /// The highest of the limits past which calls are slow, if any calls can be.
    pub highest_limit_ns: Option<u64>,
}

impl Policy {
    /// How often [`Notices::collect`] is called at most.
    pub(super) fn notice_period_ns(self) -> u64 {
        self.last_ns / 4
    }

    /// How old an event must be to be let go. Until then it may still turn out to be near a slow call.
    pub(super) fn age_ns(self) -> u64 {
        let Some(limit_ns) = self.highest_limit_ns else { return self.last_ns };
        self.last_ns.max(limit_ns + self.last_ns / 2 + self.notice_period_ns() + NOTICE_DELAY_NS)
    }

    /// The stretch around the start of a slow call that has lasted until `end`. That is all of a call of usual length.
    pub(super) fn around_start(self, start: LocalNs, end: LocalNs) -> Range<LocalNs> {
        let longest_ns = LONGEST_CALL_FACTOR * self.last_ns.max(self.highest_limit_ns.unwrap_or(0));
        self.around(start, end.min(start + longest_ns))
    }

    /// The stretch around the time `start..end`.
    pub(super) fn around(self, start: LocalNs, end: LocalNs) -> Range<LocalNs> {
        start.saturating_sub(self.last_ns / 2)..end + self.last_ns / 2
    }
}

/// The stretches that some process of the job wants kept. Times are on the caller's clock.
pub trait Notices {
    /// Tells all processes to keep `stretch`.
    fn announce(&mut self, stretch: Range<LocalNs>);
    /// The stretches that have been announced since the last call.
    fn collect(&mut self) -> Vec<Range<LocalNs>>;
}
