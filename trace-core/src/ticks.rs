//! Cycle-counter ticks to nanoseconds, by straight lines between paired readings.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{LocalNs, TIME_LIMIT};

/// The cycle counter and the monotonic clock, read at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ClockPair {
    /// The counter.
    pub ticks: u64,
    /// The clock.
    pub ns: LocalNs,
}

/// Converts ticks that come mostly in order.
pub struct TickMap {
    pairs: Vec<ClockPair>,
    line: Line,
}

/// A stretch of a line that is short enough for 64-bit arithmetic.
#[derive(Clone, Copy, Default)]
pub(crate) struct Line {
    base: ClockPair,
    /// How many ticks it lasts.
    reach: u64,
    /// Nanoseconds per tick, and those past `base.ns` at its start, both times 2^32.
    rate: u64,
    fraction: u64,
}

impl Line {
    /// A stretch from `time` on, of ticks that are nanoseconds already.
    pub(crate) fn of_nanoseconds(time: LocalNs) -> Self {
        let reach = crate::TIME_LIMIT.saturating_sub(time).min(1 << 32);
        Self { base: ClockPair { ticks: time, ns: time }, reach, rate: 1 << 32, fraction: 0 }
    }

    /// The monotonic clock's reading at `ticks`, if they are on this stretch.
    #[inline(always)]
    pub(crate) fn local_from_ticks(self, ticks: u64) -> Option<LocalNs> {
        self.holds(ticks).then(|| self.at(ticks))
    }

    /// Whether `ticks` are on this stretch.
    #[inline(always)]
    pub(crate) fn holds(self, ticks: u64) -> bool {
        ticks.wrapping_sub(self.base.ticks) < self.reach
    }

    /// The reading at `ticks`, which is nonsense unless they are on this stretch.
    #[inline(always)]
    pub(crate) fn at(self, ticks: u64) -> LocalNs {
        let scaled = ticks.wrapping_sub(self.base.ticks).wrapping_mul(self.rate).wrapping_add(self.fraction);
        self.base.ns.wrapping_add(scaled >> 32)
    }

    /// The length of so many ticks, at this stretch's rate.
    pub(crate) fn ns_from_ticks(self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.rate)) >> 32) as u64
    }
}

impl TickMap {
    /// A map through `pairs`, which are in time order. Past the last, it keeps their mean rate.
    pub fn new(pairs: Vec<ClockPair>) -> Self {
        Self { pairs, line: Line::default() }
    }

    /// The map for ticks that are nanoseconds already.
    pub fn identity() -> Self {
        Self::new(vec![ClockPair::default()])
    }

    /// The monotonic clock's reading at `ticks`.
    #[inline]
    pub fn local_from_ticks(&mut self, ticks: u64) -> LocalNs {
        self.line.local_from_ticks(ticks).unwrap_or_else(|| self.seek(ticks))
    }

    /// The line of the ticks that were converted last.
    pub(crate) fn line(&self) -> Line {
        self.line
    }

    /// The monotonic clock's reading in the last pair.
    pub(crate) fn latest(&self) -> LocalNs {
        self.pairs.last().map_or(0, |pair| pair.ns.min(TIME_LIMIT - 1))
    }

    /// Moves to the line that holds `ticks`, and converts them.
    #[cold]
    fn seek(&mut self, ticks: u64) -> LocalNs {
        let (Some(&first), Some(&last)) = (self.pairs.first(), self.pairs.last()) else {
            return 0;
        };
        let next = self.pairs.partition_point(|pair| pair.ticks <= ticks).max(1);
        let base = self.pairs[next - 1];
        let (rate, end) = match self.pairs.get(next) {
            Some(&end) => (rate(base, end), end.ticks),
            None => (rate(first, last), u64::MAX),
        };
        let ticks = ticks.max(base.ticks);
        let scaled = u128::from(ticks - base.ticks) * u128::from(rate);
        let ns = base.ns.saturating_add((scaled >> 32) as u64).min(TIME_LIMIT - 1);
        let safe = if ns < TIME_LIMIT - (1 << 32) { (1 << 63) / rate.max(1) } else { 0 };
        let reach = end.saturating_sub(ticks).min(safe);
        self.line = Line { base: ClockPair { ticks, ns }, reach, rate, fraction: u64::from(scaled as u32) };
        ns
    }
}

fn rate(from: ClockPair, to: ClockPair) -> u64 {
    let ns = u128::from(to.ns.saturating_sub(from.ns)) << 32;
    ns.checked_div(u128::from(to.ticks.saturating_sub(from.ticks))).unwrap_or(1 << 32) as u64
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
