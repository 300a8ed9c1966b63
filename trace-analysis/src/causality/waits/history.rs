//! A track's recent past, in bounded memory. The older a period, the more of its neighbours it has been joined with.

use std::collections::VecDeque;

use trace_core::RunNs;

use super::time_shares::{TimeShare, combine, keep_largest, scale_to_sum};
use crate::base::sums::{between, scaled, total};

/// No history has more periods than this.
const MAX_PERIODS: usize = 512;
/// A history that is over its budget of shares keeps only about this many periods.
const MIN_PERIODS: usize = 16;
/// The budget of shares for all histories together.
const TOTAL_SHARES: usize = 1 << 22;

struct Period {
    from: RunNs,
    to: RunNs,
    shares: Vec<TimeShare>,
}

/// Where a track's time went. Its waits are there under the tracks and paths that caused them.
pub struct History {
    /// Oldest first.
    periods: VecDeque<Period>,
    share_count: usize,
    share_budget: usize,
}

impl History {
    /// One of `history_count` histories, which share the budget equally.
    pub fn new(history_count: usize) -> Self {
        let share_budget = (TOTAL_SHARES / history_count.max(1)).max(MAX_PERIODS);
        Self { periods: VecDeque::new(), share_count: 0, share_budget }
    }

    pub fn add(&mut self, from: RunNs, to: RunNs, shares: Vec<TimeShare>) {
        let count = self.periods.len();
        if count >= MAX_PERIODS || (count >= MIN_PERIODS && self.share_count > self.share_budget) {
            self.coarsen();
        }
        self.share_count += shares.len();
        self.periods.push_back(Period { from, to, shares });
    }

    /// Joins the older half of the periods in pairs. Over the budget, the largest shares of a pair stand for all of it.
    fn coarsen(&mut self) {
        let pairs = self.periods.len() / 4;
        let is_over_budget = self.share_count > self.share_budget;
        let most_shares = if is_over_budget { self.share_budget / (2 * MIN_PERIODS) } else { usize::MAX };
        for _ in 0..pairs {
            let Some(first) = self.periods.pop_front() else { break };
            let Some(second) = self.periods.pop_front() else { break };
            let mut shares = [first.shares, second.shares].concat();
            self.share_count -= shares.len();
            combine(&mut shares);
            if shares.len() > most_shares {
                let ns = total(shares.iter().map(|share| share.ns));
                keep_largest(&mut shares, most_shares);
                combine(&mut shares);
                scale_to_sum(&mut shares, ns);
            }
            shares.shrink_to_fit();
            self.share_count += shares.len();
            self.periods.push_back(Period { from: first.from, to: second.to, shares });
        }
        // The joined periods went to the back, and belong at the front.
        self.periods.rotate_right(pairs);
    }

    /// What the track did in `from..to`. A period that lies only partly in that time counts in proportion.
    pub fn during(&self, from: RunNs, to: RunNs) -> Vec<TimeShare> {
        let mut shares = Vec::new();
        for period in self.periods.iter().rev().take_while(|period| period.to > from) {
            let overlap_ns = between(period.from.max(from), period.to.min(to));
            let period_ns = between(period.from, period.to);
            if overlap_ns == period_ns {
                shares.extend(&period.shares);
            } else if overlap_ns > 0 {
                let scale = |share: &TimeShare| TimeShare {
                    on: share.on,
                    ns: scaled(share.ns, overlap_ns, period_ns),
                };
                shares.extend(period.shares.iter().map(scale));
            }
        }
        combine(&mut shares);
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_stays_small_and_keeps_its_sum() {
        let share = |path, ns| TimeShare::new(0, path, ns);
        let mut history = History::new(1);
        for step in 0..100_000 {
            history.add(10 * step, 10 * step + 10, vec![share(step as u32 % 2, 10)]);
        }
        assert!(history.periods.len() <= MAX_PERIODS);
        assert_eq!(history.during(0, RunNs::MAX), [share(0, 500_000), share(1, 500_000)]);
        assert_eq!(history.during(999_975, 999_990), [share(0, 10), share(1, 5)]);
    }

    #[test]
    fn a_history_of_countless_paths_stays_near_its_budget_and_keeps_its_sum() {
        let mut history = History::new(1024);
        for step in 0..2000 {
            let shares = (0..100).map(|path| TimeShare::new(0, 100 * step + path, 1)).collect();
            history.add(100 * RunNs::from(step), 100 * RunNs::from(step + 1), shares);
        }
        assert!(history.share_count < 2 * history.share_budget, "{}", history.share_count);
        assert_eq!(total(history.during(0, RunNs::MAX).iter().map(|share| share.ns)), 200_000);
    }
}
