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
    /// The line in use: from `base`, for `reach` ticks, at `rate` nanoseconds per 2^32 ticks.
    base: ClockPair,
    reach: u64,
    rate: u64,
}

impl TickMap {
    /// A map through `pairs`, which are in time order. Past the last, it keeps their mean rate.
    pub fn new(pairs: Vec<ClockPair>) -> Self {
        Self { pairs, base: ClockPair::default(), reach: 0, rate: 0 }
    }

    /// The monotonic clock's reading at `ticks`.
    #[inline]
    pub fn local_from_ticks(&mut self, ticks: u64) -> LocalNs {
        let mut ahead = ticks.wrapping_sub(self.base.ticks);
        if ahead >= self.reach {
            ahead = self.seek(ticks);
        }
        let scaled = (u128::from(ahead) * u128::from(self.rate)) >> 32;
        self.base.ns.saturating_add(scaled as u64).min(TIME_LIMIT - 1)
    }

    /// The monotonic clock's reading in the last pair.
    pub(crate) fn latest(&self) -> LocalNs {
        self.pairs.last().map_or(0, |pair| pair.ns.min(TIME_LIMIT - 1))
    }

    /// Moves to the line that holds `ticks`, and returns how far along it that is.
    #[cold]
    fn seek(&mut self, ticks: u64) -> u64 {
        let (Some(&first), Some(&last)) = (self.pairs.first(), self.pairs.last()) else {
            return 0;
        };
        let next = self.pairs.partition_point(|pair| pair.ticks <= ticks).max(1);
        self.base = self.pairs[next - 1];
        (self.rate, self.reach) = match self.pairs.get(next) {
            Some(&end) => (rate(self.base, end), end.ticks.saturating_sub(self.base.ticks)),
            None => (rate(first, last), u64::MAX - self.base.ticks),
        };
        ticks.saturating_sub(self.base.ticks)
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
}
