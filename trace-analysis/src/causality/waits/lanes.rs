//! How many workers a program has whose threads come and go: as many as it has at a time.

use std::collections::BTreeMap;

use trace_core::read::{Run, TrackIndex};
use trace_core::{Category, RunNs};

use super::efficiency::Workers;
use crate::base::sums::{add, between, total};
use crate::base::thread_life::is_main_thread;
use crate::base::thread_waits::for_each_wait;

/// The threads beyond the count have at most the elapsed time divided by this, as where one starts before another has ended.
const OVERLAP_DIVISOR: u64 = 20;

/// How many of `threads` are alive at a time. A main thread does not count while it waits for the others.
pub fn count(run: &Run, workers: &Workers, threads: &[TrackIndex]) -> usize {
    let to = workers.from.saturating_add_unsigned(workers.elapsed_ns);
    let mut steps = BTreeMap::<RunNs, i64>::new();
    for &index in threads {
        let (process, track) = run.track(index);
        let mut add_period = |start, end, step: i64| {
            let clipped = |time| process.run_from_local(time).clamp(workers.from, to);
            *steps.entry(clipped(start)).or_default() += step;
            *steps.entry(clipped(end)).or_default() -= step;
        };
        if let Some((start, end)) = track.lifetime() {
            add_period(start, end, 1);
        }
        if is_main_thread(process, track) {
            for_each_wait(
                track,
                |_| true,
                |wait| {
                    if track.names().category(wait.call) == Category::Idle {
                        add_period(wait.start, wait.end, -1);
                    }
                },
            );
        }
    }
    let mut ns_by_level = BTreeMap::<u64, u64>::new();
    let mut level = 0;
    let mut since = workers.from;
    for (time, step) in steps {
        add(ns_by_level.entry(level.max(0) as u64).or_default(), between(since, time));
        level += step;
        since = time;
    }
    let overlap_ns =
        |count: u64| total(ns_by_level.range(count..).map(|(level, ns)| ns.saturating_mul(level - count)));
    let is_enough = |&count: &usize| overlap_ns(count as u64) <= workers.elapsed_ns / OVERLAP_DIVISOR;
    (1..threads.len()).find(is_enough).unwrap_or(threads.len())
}
