//! Times, messages and titles, as every export has them.

use std::io;

use trace_analysis::comms::for_each_message;
use trace_analysis::lookup::rates;
use trace_analysis::{Message, MessageEnd};
use trace_core::LocalNs;
use trace_core::read::{Cancel, Process, Run, Track};
use trace_core::samples::StateSlice;

/// A time of a process, on the run's axis.
pub fn run_time(process: &Process, time: LocalNs) -> u64 {
    process.run_from_local(time).max(0) as u64
}

/// When a message is sent or received, on the run's axis.
pub fn time_of_end(run: &Run, end: MessageEnd) -> u64 {
    run_time(&run.processes()[end.track.process], end.time)
}

/// Has `write` write every message, with its number from 0.
pub fn write_each_message(
    run: &Run,
    mut write: impl FnMut(u64, Message) -> io::Result<()>,
) -> io::Result<()> {
    let mut count = 0;
    let write_next = |message| {
        count += 1;
        write(count - 1, message)
    };
    Cancel::whole_or_cancelled(|| for_each_message(run, write_next)).map_err(io::Error::other)?
}

/// What an export calls a process.
pub fn process_title(process: &Process) -> String {
    format!("rank {} {}", process.meta.rank, process.meta.program()).trim_end().into()
}

/// Whether a track is worth a row in a format that has no samples. A process's first track always is.
pub fn is_shown_without_samples(process: &Process, track: &Track) -> bool {
    let is_first = process.tracks.first().is_some_and(|first| first.meta.id == track.meta.id);
    is_first || track.sampled.is_none() || track.extent().is_some()
}

/// What an export calls the state of a slice.
pub fn state_label(slice: &StateSlice) -> &'static str {
    let times = slice.times;
    match times.total_ns() {
        total_ns if total_ns == times.running_ns => "running",
        total_ns if total_ns == times.preempted_ns => "preempted",
        total_ns if total_ns == times.blocked_ns => "blocked",
        _ => "mixed",
    }
}

/// A counter whose values are estimated from one thread's samples.
pub struct Estimate {
    pub name: String,
    /// Each value with its time. No format can say that a value is unknown, so there it is 0.
    pub values: Vec<(LocalNs, f64)>,
}

/// The rates of a track's sampled counters.
pub fn estimates(process: &Process, track: &Track) -> io::Result<Vec<Estimate>> {
    let mut estimates = Vec::new();
    for rate in rates(process, track).map_err(io::Error::other)? {
        let values = rate.changes().map(|(time, value)| (time, value.unwrap_or(0.0))).collect();
        estimates.push(Estimate { name: rate.counter.name(process).into(), values });
    }
    Ok(estimates)
}
