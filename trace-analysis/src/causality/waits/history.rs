//! A track's recent past, in bounded memory. The older a period, the more of its neighbours it has been joined with.

use std::collections::VecDeque;

use trace_core::RunNs;

use super::time_shares::{TimeShare, combine, keep_largest, scale_to_sum};
use crate::base::sums::{between, scaled, total};

/// So many of the latest periods are kept as they came.
const EXACT_PERIODS: usize = 256;
/// Each older level has up to so many.
const PERIODS_PER_LEVEL: usize = 64;
/// So many periods of one level make one of the next.
const JOINED_PERIODS: usize = 8;
/// A level that is over its budget of shares keeps only so many periods.
const LEAST_PERIODS: usize = 6;
/// The budget of shares for all histories together.
const TOTAL_SHARES: usize = 1 << 22;
/// However many histories there are, each may have so many shares.
const LEAST_SHARES: usize = 512;

#[derive(Clone, Copy)]
struct Period {
    from: RunNs,
    to: RunNs,
    share_count: usize,
}

/// Successive periods of one coarseness, oldest first.
#[derive(Default)]
struct Level {
    periods: VecDeque<Period>,
    /// The periods' shares, one after another.
    shares: VecDeque<TimeShare>,
}

impl Level {
    #[inline]
    fn push(&mut self, from: RunNs, to: RunNs, shares: &[TimeShare]) {
        self.periods.push_back(Period { from, to, share_count: shares.len() });
        // Doubling the room would waste gigabytes in a run of many ranks.
        if self.shares.capacity() - self.shares.len() < shares.len() {
            self.shares.reserve_exact(shares.len() + self.shares.len() / 8);
        }
        for &share in shares {
            self.shares.push_back(share);
        }
    }
}

/// Where a track's time went. Its waits are there under the tracks and paths that caused them.
pub struct History {
    latest: Level,
    /// From the newest.
    older: Vec<Level>,
    share_budget: usize,
}

impl History {
    /// One of `history_count` histories, which share the budget equally.
    pub fn new(history_count: usize) -> Self {
        let share_budget = (TOTAL_SHARES / history_count.max(1)).max(LEAST_SHARES);
        Self { latest: Level::default(), older: Vec::new(), share_budget }
    }

    #[inline]
    pub fn add(&mut self, from: RunNs, to: RunNs, shares: &[TimeShare]) {
        self.latest.push(from, to, shares);
        if self.is_full(&self.latest, EXACT_PERIODS) {
            self.coarsen();
        }
    }

    #[inline]
    fn is_full(&self, level: &Level, most_periods: usize) -> bool {
        let count = level.periods.len();
        count >= most_periods
            || (count >= JOINED_PERIODS + LEAST_PERIODS && level.shares.len() > self.share_budget / 4)
    }

    /// Joins the oldest periods of each full level. Where they have very many shares, the largest stand for all.
    fn coarsen(&mut self) {
        let most_shares = self.share_budget / 64;
        for next in 0.. {
            let level = if next == 0 { &mut self.latest } else { &mut self.older[next - 1] };
            let from = level.periods[0].from;
            let to = level.periods[JOINED_PERIODS - 1].to;
            let share_count: usize =
                level.periods.drain(..JOINED_PERIODS).map(|period| period.share_count).sum();
            let mut shares = Vec::from_iter(level.shares.drain(..share_count));
            combine(&mut shares);
            if shares.len() > most_shares {
                let ns = total(shares.iter().map(|share| share.ns));
                keep_largest(&mut shares, most_shares);
                combine(&mut shares);
                scale_to_sum(&mut shares, ns);
            }
            if next == self.older.len() {
                self.older.push(Level::default());
            }
            self.older[next].push(from, to, &shares);
            if !self.is_full(&self.older[next], PERIODS_PER_LEVEL) {
                break;
            }
        }
    }

    /// Replaces `shares` by what the track did in `from..to`. A period that lies only partly in that time counts in proportion.
    pub fn during(&self, from: RunNs, to: RunNs, shares: &mut Vec<TimeShare>) {
        shares.clear();
        'levels: for level in std::iter::once(&self.latest).chain(&self.older) {
            let mut end = level.shares.len();
            for period in level.periods.iter().rev() {
                if period.to <= from {
                    break 'levels;
                }
                let overlap_ns = between(period.from.max(from), period.to.min(to));
                let period_ns = between(period.from, period.to);
                let start = end - period.share_count;
                for index in start..end {
                    let TimeShare { on, ns } = level.shares[index];
                    if overlap_ns == period_ns {
                        shares.push(TimeShare { on, ns });
                    } else if overlap_ns > 0 {
                        shares.push(TimeShare { on, ns: scaled(ns, overlap_ns, period_ns) });
                    }
                }
                end = start;
            }
        }
        combine(shares);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn during(history: &History, from: RunNs, to: RunNs) -> Vec<TimeShare> {
        let mut shares = Vec::new();
        history.during(from, to, &mut shares);
        shares
    }

    fn share_count(history: &History) -> usize {
        history.older.iter().chain([&history.latest]).map(|level| level.shares.len()).sum()
    }

    #[test]
    fn a_long_history_stays_small_and_keeps_its_sum() {
        let share = |path, ns| TimeShare::new(0, path, ns);
        let mut history = History::new(1);
        for step in 0..100_000 {
            history.add(10 * step, 10 * step + 10, &[share(step as u32 % 2, 10)]);
        }
        assert!(share_count(&history) < 1000);
        assert_eq!(during(&history, 0, RunNs::MAX), [share(0, 500_000), share(1, 500_000)]);
        assert_eq!(during(&history, 999_975, 999_990), [share(0, 10), share(1, 5)]);
    }

    #[test]
    fn a_history_of_countless_paths_stays_near_its_budget_and_keeps_its_sum() {
        let mut history = History::new(1024);
        for step in 0..2000 {
            let shares = Vec::from_iter((0..100).map(|path| TimeShare::new(0, 100 * step + path, 1)));
            history.add(100 * RunNs::from(step), 100 * RunNs::from(step + 1), &shares);
        }
        assert!(share_count(&history) < 2 * history.share_budget, "{}", share_count(&history));
        assert_eq!(total(during(&history, 0, RunNs::MAX).iter().map(|share| share.ns)), 200_000);
    }
}
