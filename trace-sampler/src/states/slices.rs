//! Keeps a thread's slices few, by merging changes of state that come too quickly. No time is lost or moved.

use trace_core::LocalNs;
use trace_core::samples::{StateSlice, StateTimes};

/// A stretch in one state that is this long always gets a slice of its own.
const LONG_NS: u64 = 100_000_000;
/// A briefer stretch than this never does.
const BRIEF_NS: u64 = 200_000;
/// Merged stretches make a slice once they are this long, if the allowance has one.
const MERGED_NS: u64 = 4_000_000;
/// A thread is allowed one more slice each time that it has lived, or run, for so long.
const LIFE_PER_SLICE_NS: u64 = 50_000_000;
const RUNNING_PER_SLICE_NS: u64 = 4_000_000;
/// The most slices that a thread can save up, which is also what it starts with.
const MAX_SAVED_SLICES: u64 = 256;

/// One thread's slices that are not yet written.
pub struct Slices {
    finished: Vec<StateSlice>,
    /// The stretches that are being merged.
    merging: Option<StateSlice>,
    /// The slices that the thread may still have, in units of [`LIFE_PER_SLICE_NS`].
    allowance_ns: u64,
}

impl Default for Slices {
    fn default() -> Self {
        Self { finished: Vec::new(), merging: None, allowance_ns: MAX_SAVED_SLICES * LIFE_PER_SLICE_NS }
    }
}

impl Slices {
    /// Adds a stretch of time that begins no earlier than the last one ended.
    pub fn add(&mut self, start: LocalNs, times: StateTimes) {
        let len = times.total_ns();
        if len == 0 {
            return;
        }
        let earned_ns = len + times.running_ns.saturating_mul(LIFE_PER_SLICE_NS / RUNNING_PER_SLICE_NS);
        self.allowance_ns =
            self.allowance_ns.saturating_add(earned_ns).min(MAX_SAVED_SLICES * LIFE_PER_SLICE_NS);
        let stands_alone = len >= LONG_NS || (len >= BRIEF_NS && self.can_afford(2));
        if stands_alone || self.merging.is_some_and(|merging| merging.end() != start) {
            self.finish_merging();
        }
        let merging = self.merging.get_or_insert(StateSlice { start, times: StateTimes::default() });
        merging.times.add(&times);
        if stands_alone || (merging.times.total_ns() >= MERGED_NS && self.can_afford(1)) {
            self.finish_merging();
        }
    }

    /// Removes and returns all slices so far.
    pub fn take(&mut self) -> Vec<StateSlice> {
        self.finish_merging();
        std::mem::take(&mut self.finished)
    }

    fn can_afford(&self, slices: u64) -> bool {
        self.allowance_ns >= slices * LIFE_PER_SLICE_NS
    }

    fn finish_merging(&mut self) {
        if let Some(slice) = self.merging.take() {
            self.finished.push(slice);
            self.allowance_ns = self.allowance_ns.saturating_sub(LIFE_PER_SLICE_NS);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds `count` stretches that run and sleep by turns. Returns the slices, and the true sums.
    fn alternate(count: usize, mut len: impl FnMut() -> u64) -> (Vec<StateSlice>, StateTimes) {
        let mut slices = Slices::default();
        let mut sum = StateTimes::default();
        for index in 0..count {
            let mut times = StateTimes::default();
            *[&mut times.running_ns, &mut times.blocked_ns][index % 2] = len();
            slices.add(sum.total_ns(), times);
            sum.add(&times);
        }
        (slices.take(), sum)
    }

    #[test]
    fn any_rate_of_switches_gives_exact_sums_in_few_slices() {
        let mut random = fastrand::Rng::with_seed(3);
        for longest in [1_000, 300_000, 3_000_000, 300_000_000] {
            let (slices, sum) = alternate(50_000, || random.u64(1..longest));
            let mut found = StateTimes::default();
            for slice in &slices {
                assert_eq!(slice.start, found.total_ns());
                found.add(&slice.times);
            }
            assert_eq!(found, sum);
            let seconds = sum.total_ns() as f64 / 1e9;
            assert!(slices.len() as f64 <= 260.0 + 200.0 * seconds, "{} in {seconds} s", slices.len());
        }
    }

    #[test]
    fn unhurried_changes_are_all_kept() {
        let (slices, _) = alternate(10_000, || 10_000_000);
        assert_eq!(slices.len(), 10_000);
    }
}
