//! The first steps of any count of samples.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_core::read::ThreadSamples;
use trace_core::samples::{Helpers, PathId, Trigger};

use super::scope::Window;
use super::sums::add;

/// Adds the samples that `trigger` took of `thread` in `window` to `by_path`, and returns how many they are.
pub(crate) fn count_by_path(
    thread: &ThreadSamples,
    trigger: Trigger,
    window: Window,
    by_path: &mut FxHashMap<PathId, u64>,
) -> u64 {
    let mut count = 0;
    for sample in thread.samples(trigger, window.from, window.to) {
        *by_path.entry(sample.path).or_default() += 1;
        count += 1;
    }
    count
}

/// One count for each program, from the one that ran longest.
pub(crate) fn sum_helpers<'a>(counts: impl Iterator<Item = &'a Helpers>) -> Vec<Helpers> {
    let mut by_program = BTreeMap::new();
    for count in counts {
        let empty = || Helpers { program: count.program.clone(), ..Helpers::default() };
        let sum = by_program.entry(&count.program).or_insert_with(empty);
        add(&mut sum.processes, count.processes);
        add(&mut sum.running_ns, count.running_ns);
    }
    let mut sums: Vec<Helpers> = by_program.into_values().collect();
    sums.sort_by_key(|sum| Reverse(sum.running_ns));
    sums
}
