//! Cycle-counter ticks to nanoseconds, by straight lines between paired readings.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::time::{LocalNs, TIME_LIMIT};

/// Rates are fixed-point numbers with this many bits after the point.
const FRACTION_BITS: u32 = 32;
/// The rate of one nanosecond a tick.
const UNIT_RATE: u64 = 1 << FRACTION_BITS;
/// No segment covers more nanoseconds than this.
const MAX_SEGMENT_NS: u64 = 1 << 32;

/// The cycle counter and the monotonic clock, read at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ClockPair {
    /// The cycle counter's reading.
    pub ticks: u64,
    /// The monotonic clock's reading.
    pub ns: LocalNs,
}

/// A piece of the line between two pairs that is short enough for 64-bit arithmetic.
#[derive(Clone, Copy, Default)]
pub(crate) struct TickSegment {
    start: ClockPair,
    /// How many ticks the segment lasts.
    len: u64,
    /// Nanoseconds per tick, in fixed point.
    rate: u64,
    /// The part of a nanosecond by which the segment starts after `start.ns`, in fixed point.
    start_fraction: u64,
}

impl TickSegment {
    /// A segment from `time` on, for ticks that are nanoseconds already.
    pub(crate) fn of_nanoseconds(time: LocalNs) -> Self {
        let len = TIME_LIMIT.saturating_sub(time).min(MAX_SEGMENT_NS);
        Self { start: ClockPair { ticks: time, ns: time }, len, rate: UNIT_RATE, start_fraction: 0 }
    }

    /// The monotonic clock's reading at `ticks`, if they are on this segment.
    #[inline(always)]
    pub(crate) fn local_from_ticks(self, ticks: u64) -> Option<LocalNs> {
        if self.contains(ticks) { Some(self.convert(ticks)) } else { None }
    }

    /// Whether `ticks` are on this segment.
    #[inline(always)]
    pub(crate) fn contains(self, ticks: u64) -> bool {
        ticks.wrapping_sub(self.start.ticks) < self.len
    }

    /// The monotonic clock's reading at `ticks`. The result is nonsense unless they are on this segment.
    #[inline(always)]
    pub(crate) fn convert(self, ticks: u64) -> LocalNs {
        let elapsed_ticks = ticks.wrapping_sub(self.start.ticks);
        let scaled = elapsed_ticks.wrapping_mul(self.rate).wrapping_add(self.start_fraction);
        self.start.ns.wrapping_add(scaled >> FRACTION_BITS)
    }

    /// The length of so many ticks, at this segment's rate.
    pub(crate) fn ns_from_ticks(self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.rate)) >> FRACTION_BITS) as u64
    }
}

/// Converts ticks to nanoseconds. It is fastest for ticks that come in order.
pub struct TickMap {
    pairs: Vec<ClockPair>,
    segment: TickSegment,
}

impl TickMap {
    /// A map through `pairs`, which are in time order. Past the last pair, the map keeps the pairs' mean rate.
    pub fn new(pairs: Vec<ClockPair>) -> Self {
        Self { pairs, segment: TickSegment::default() }
    }

    /// The map for ticks that are nanoseconds already.
    pub fn identity() -> Self {
        Self::new(vec![ClockPair::default()])
    }

    /// The monotonic clock's reading at `ticks`.
    #[inline]
    pub fn local_from_ticks(&mut self, ticks: u64) -> LocalNs {
        self.segment.local_from_ticks(ticks).unwrap_or_else(|| self.seek(ticks))
    }

    /// The segment of the ticks that were converted last.
    pub(crate) fn segment(&self) -> TickSegment {
        self.segment
    }

    /// The monotonic clock's reading in the last pair.
    pub(crate) fn latest(&self) -> LocalNs {
        self.pairs.last().map_or(0, |pair| pair.ns.min(TIME_LIMIT - 1))
    }

    /// Moves to a segment that starts at `ticks`, and converts them.
    #[cold]
    fn seek(&mut self, ticks: u64) -> LocalNs {
        let Some(&last) = self.pairs.last() else { return 0 };
        let next = self.pairs.partition_point(|pair| pair.ticks <= ticks).max(1);
        let base = self.pairs[next - 1];
        let (rate, end_ticks) = match self.pairs.get(next) {
            Some(&end) => (rate_between(base, end), end.ticks),
            None => (rate_between(self.pairs[0], last), u64::MAX),
        };
        let ticks = ticks.max(base.ticks);
        let scaled = u128::from(ticks - base.ticks) * u128::from(rate);
        let ns = base.ns.saturating_add((scaled >> FRACTION_BITS) as u64).min(TIME_LIMIT - 1);
        // A segment's products must fit in 64 bits, and its times must stay below the limit.
        let safe_len = if ns < TIME_LIMIT - MAX_SEGMENT_NS { (1 << 63) / rate.max(1) } else { 0 };
        self.segment = TickSegment {
            start: ClockPair { ticks, ns },
            len: end_ticks.saturating_sub(ticks).min(safe_len),
            rate,
            start_fraction: u64::from(scaled as u32),
        };
        ns
    }
}

/// The nanoseconds per tick from one pair to another, in fixed point.
fn rate_between(from: ClockPair, to: ClockPair) -> u64 {
    let scaled_ns = u128::from(to.ns.saturating_sub(from.ns)) << FRACTION_BITS;
    let ticks = u128::from(to.ticks.saturating_sub(from.ticks));
    scaled_ns.checked_div(ticks).map_or(UNIT_RATE, |rate| rate as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolates_between_pairs_and_extrapolates_past_them() {
        let pairs = [(1000, 50), (3000, 1050), (7000, 1550)];
        let mut map = TickMap::new(pairs.map(|(ticks, ns)| ClockPair { ticks, ns }).to_vec());
        let cases = [(2000, 550), (3000, 1050), (5000, 1300), (7400, 1650), (1002, 51), (5, 50)];
        for (ticks, ns) in cases {
            assert_eq!(map.local_from_ticks(ticks), ns, "at tick {ticks}");
        }
    }

    #[test]
    fn a_time_does_not_depend_on_those_converted_before_it() {
        let pairs =
            vec![ClockPair { ticks: 7, ns: 11 }, ClockPair { ticks: 2_600_000_123, ns: 1_000_000_000 }];
        let mut map = TickMap::new(pairs.clone());
        for ticks in (0..200_000_000_000).step_by(999_983) {
            assert_eq!(map.local_from_ticks(ticks), TickMap::new(pairs.clone()).local_from_ticks(ticks));
        }
    }
}
