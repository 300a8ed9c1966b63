//! The sampler, on programs whose time is planted and on real ones. Most of these tests need a kernel that allows perf
//! events, which a container's or Ubuntu's may not.

mod following;
mod options;
mod planted;
mod python;
mod reading;
mod real_programs;
mod stacks;
mod trees;

use std::collections::BTreeMap;
use std::path::PathBuf;

use trace_core::TIME_LIMIT;
use trace_core::read::{Process, Run};
use trace_core::samples::Trigger;

use crate::support::Sandbox;

/// Builds `planted.c` as programs are shipped: optimised, and with no frame pointers.
fn build_planted(sandbox: &Sandbox, more_flags: &[&str]) -> PathBuf {
    let flags = [&["-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls"], more_flags].concat();
    sandbox.compile("sampled/planted.c", &flags)
}

/// The milliseconds that one process's samples give each stack, such as `main/solve`.
fn stacks_of(process: &Process) -> BTreeMap<String, f64> {
    let mut milliseconds = BTreeMap::new();
    let Some(samples) = &process.samples else { return milliseconds };
    let stacks = samples.stacks();
    for thread in process.tracks.iter().filter_map(|track| track.sampled.as_ref()) {
        for sample in thread.samples(Trigger::CLOCK, 0, TIME_LIMIT) {
            let frames = stacks.frames(sample.path);
            let names: Vec<&str> =
                frames.iter().map(|frame| &*stacks.function(frame.function).name).collect();
            *milliseconds.entry(names.join("/")).or_default() += samples.sampling.period_ns as f64 / 1e6;
        }
    }
    milliseconds
}

/// The milliseconds of the run's samples whose stack has `part` in it.
fn milliseconds_in(run: &Run, part: &str) -> f64 {
    let stacks = run.processes().iter().flat_map(stacks_of);
    stacks.filter(|(stack, _)| stack.contains(part)).map(|(_, milliseconds)| milliseconds).sum()
}

/// Panics unless the samples give `part` about its planted time. On a busy machine some of them may be lost.
#[track_caller]
fn assert_sampled(run: &Run, part: &str, planted_ms: f64) {
    let found_ms = milliseconds_in(run, part);
    let lost_ms = milliseconds_in(run, "[lost]").min(planted_ms / 2.0);
    let stacks: Vec<_> = run.processes().iter().map(stacks_of).collect();
    assert!(
        found_ms + lost_ms > 0.75 * planted_ms && found_ms < 1.3 * planted_ms,
        "{part} has {found_ms} ms for {planted_ms}: {stacks:#?}"
    );
}
