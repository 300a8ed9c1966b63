//! How fast a thread reads and writes files, over time. Calls that were counted together are spread over their period.

use std::collections::BTreeMap;

use trace_core::read::Track;
use trace_core::{Detail, LocalNs, Paradigm, Role};

use super::counter::Counter;
use super::rates::{Rate, RateStep};
use crate::base::details::for_each_detail;

/// A thread that moves fewer bytes in one direction has no series for it.
const FEWEST_BYTES: f64 = 65536.0;
/// The shortest step.
const STEP_NS: u64 = 1_000_000;
/// A long thread has longer steps, so that it has about this many.
const MOST_STEPS: u64 = 2048;

/// The bandwidths of a track's reads and of its writes.
pub(super) fn bandwidths(track: &Track) -> Vec<Rate> {
    let Some((first, last)) = track.extent().filter(|_| track.names().has_paradigm(Paradigm::Posix)) else {
        return Vec::new();
    };
    let step_ns = STEP_NS.max((last - first) / MOST_STEPS);
    let mut bytes_by_step = BTreeMap::<Counter, BTreeMap<u64, f64>>::new();
    for chunk in track.chunks_with_details() {
        for_each_detail(track, chunk, |time, detail, _| {
            let Detail::FileCalls { name, bytes: bytes @ 1.., age_ns, period_ns, .. } = detail else {
                return;
            };
            let is_read = track.names().get(name).meaning.role == Role::Read;
            let steps = bytes_by_step
                .entry(if is_read { Counter::BytesRead } else { Counter::BytesWritten })
                .or_default();
            let start = time.saturating_sub(age_ns).max(first);
            spread(steps, step_ns, start, start.saturating_add(period_ns).min(last), bytes as f64);
        });
    }
    bytes_by_step.retain(|_, steps| steps.values().sum::<f64>().round() >= FEWEST_BYTES);
    bytes_by_step
        .into_iter()
        .map(|(counter, steps)| Rate { counter, steps: as_rate(steps, step_ns, first, last) })
        .collect()
}

/// Adds `bytes` to the steps from `start` to `end`, evenly.
fn spread(steps: &mut BTreeMap<u64, f64>, step_ns: u64, start: LocalNs, end: LocalNs, bytes: f64) {
    let end = end.max(start + 1);
    for step in start / step_ns..end.div_ceil(step_ns) {
        let overlap_ns = end.min((step + 1) * step_ns) - start.max(step * step_ns);
        *steps.entry(step).or_default() += bytes * overlap_ns as f64 / (end - start) as f64;
    }
}

/// The steps from `first` to `last`, with zeros between those that have bytes.
fn as_rate(bytes_by_step: BTreeMap<u64, f64>, step_ns: u64, first: LocalNs, last: LocalNs) -> Vec<RateStep> {
    let mut steps = Vec::new();
    let mut now = first;
    for (step, bytes) in bytes_by_step {
        let start = step * step_ns;
        if now < start {
            steps.push(RateStep { start: now, end: start, value: 0.0 });
        }
        now = start + step_ns;
        steps.push(RateStep { start, end: now, value: bytes * 1e9 / step_ns as f64 });
    }
    if now < last {
        steps.push(RateStep { start: now, end: last, value: 0.0 });
    }
    steps
}
