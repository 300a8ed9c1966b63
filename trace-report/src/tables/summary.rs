//! What a run holds, and whether it is whole.

use trace_analysis::health::first_to_die;
use trace_analysis::{Summary, TrackSummary};
use trace_core::TrackKind;
use trace_core::meta::Exit;
use trace_core::read::problem::Problem;
use trace_core::read::{Process, Run};
use trace_core::samples::StateTimes;

use super::functions::helpers;
use crate::table::{Cell, Table, TableBuilder, Unit, WhenMissing};
use crate::wording;

/// The summary of `run` as one record, with its clocks, exits and tracks.
pub fn summary<'a>(run: &'a Run, summary: &'a Summary) -> Table<'a> {
    let mut record = TableBuilder::record(summary);
    record.column("processes", "Processes", Unit::Count, |summary| summary.processes);
    record.column("events", "Events", Unit::Count, |summary| summary.events);
    record.column("spans", "Spans", Unit::Count, |summary| summary.spans);
    record.column("unfinished", "Unfinished", Unit::Count, |summary| summary.unfinished);
    record.column("messages", "Messages", Unit::Count, |summary| summary.messages);
    record.column("message_bytes", "Bytes sent", Unit::Bytes, |summary| summary.message_bytes);
    record.column("unmatched_messages", "Unmatched", Unit::Count, |summary| summary.unmatched_messages);
    record.column("backward_messages", "Backward", Unit::Count, |summary| summary.backward_messages);
    record.column("clock_error_ns", "Clock error", Unit::Nanoseconds, |summary| summary.clock_error_ns);
    record.nested("clocks", "Clocks", clocks(run));
    record.column("dropped", "Dropped", Unit::Count, |summary| summary.dropped);
    record.column("throttled", "Throttled", Unit::Count, |summary| summary.throttled);
    record.column("stalls", "Stalls", Unit::Count, |summary| summary.stalls);
    record.column("stall_ns", "Stalled", Unit::Nanoseconds, |summary| summary.stall_ns);
    record.column("duration_ns", "Duration", Unit::Nanoseconds, |summary| summary.duration_ns);
    record.nested("kept", "Kept", kept_stretches(run));
    record.nested("exits", "Exits", exits(run));
    record.nested("first_to_die", "First to die", first_exit(run));
    record.column("complete", "Complete", Unit::Flag, |summary| summary.complete);
    record.column("warnings", "Warnings", Unit::List, |summary| Cell::list(wording::warnings(run, summary)));
    record.nested("tracks", "Tracks", tracks(&summary.tracks));
    let sampling = &summary.sampling;
    record.column("samples", "Samples", Unit::Count, |_| sampling.samples);
    record.column("cut_stacks", "Cut stacks", Unit::Count, |_| sampling.cut_stacks);
    record.column("lost_samples", "Lost samples", Unit::Count, |_| sampling.lost_samples);
    record.column("sample_period_ns", "Period", Unit::Nanoseconds, |_| sampling.period_ns);
    record.column("sample_rate_hz", "Rate", Unit::Count, |_| sampling.period_ns.and_then(wording::rate_hz));
    record.column("kernel_ns", "In the kernel", Unit::Nanoseconds, |_| {
        sampling.period_ns.and(Some(sampling.kernel_ns))
    });
    record.nested("helpers", "Helpers", helpers(&sampling.helpers));
    record.column("collective_bytes", "Collective bytes", Unit::Bytes, |summary| summary.collective_bytes);
    record.column("one_sided_bytes", "One-sided bytes", Unit::Bytes, |summary| summary.one_sided_bytes);
    record.column("launches_without_work", "Launches without work", Unit::Count, |summary| {
        summary.launches_without_work
    });
    record.build()
}

/// The outcome of verifying every byte of `run`, as one record. `summary` should not list the `damage` again.
pub fn verification<'a>(run: &'a Run, summary: &'a Summary, damage: &'a [Problem]) -> Table<'a> {
    let mut record = TableBuilder::record(summary);
    record.column("sound", "Sound", Unit::Flag, |_| damage.is_empty());
    record.column("complete", "Complete", Unit::Flag, |summary| summary.complete);
    record.column("processes", "Processes", Unit::Count, |summary| summary.processes);
    record.column("events", "Events", Unit::Count, |summary| summary.events);
    record.column("damage", "Damage", Unit::List, |_| Cell::list(damage.iter().map(Problem::to_string)));
    record.column("warnings", "Warnings", Unit::List, |summary| Cell::list(wording::warnings(run, summary)));
    record.column("samples", "Samples", Unit::Count, |summary| summary.sampling.samples);
    record.build()
}

/// A row for each clock, named by the first process that reads it.
pub fn clocks(run: &Run) -> Table<'_> {
    // Clocks are numbered in the order of their first processes.
    let mut first_processes: Vec<&Process> = Vec::new();
    for process in run.processes() {
        if process.clock == first_processes.len() {
            first_processes.push(process);
        }
    }
    let clock_of = |process: &Process| &run.clocks()[process.clock];

    let mut table = TableBuilder::of_items(first_processes);
    table.column("rank", "Rank", Unit::Rank, |process| process.meta.rank);
    table.column("host", "Host", Unit::Text, |process| &process.meta.host);
    table.column("offset_ns", "Offset", Unit::NanosecondChange, move |process| clock_of(process).offset_ns);
    table.column("drift_ppm", "Drift (ppm)", Unit::Number, move |process| clock_of(process).drift_ppm);
    table.column("error_ns", "Error", Unit::Nanoseconds, move |process| clock_of(process).error_ns);
    table.build()
}

/// The stretches that are whole, if the flight recorder has let go of any others.
fn kept_stretches(run: &Run) -> Table<'_> {
    let mut table = TableBuilder::of_slice(run.kept_stretches());
    table.column("from_ns", "From", Unit::Nanoseconds, |stretch| stretch.start);
    table.column("to_ns", "To", Unit::Nanoseconds, |stretch| stretch.end);
    table.build()
}

/// A row for each process, with its exit status or the signal that killed it, where those are known.
pub fn exits(run: &Run) -> Table<'_> {
    with_exit_columns(TableBuilder::of_slice(run.processes()))
}

/// The exit of the process that died first, as a record that is empty if none died.
fn first_exit(run: &Run) -> Table<'_> {
    let process = first_to_die(run).map(|death| &run.processes()[death.process]);
    with_exit_columns(TableBuilder::optional_record(process))
}

fn with_exit_columns<'a>(mut table: TableBuilder<'a, &'a Process>) -> Table<'a> {
    table.column("rank", "Rank", Unit::Rank, |process| process.meta.rank);
    table.column("pid", "Pid", Unit::Number, |process| process.meta.pid);
    table.column("status", "Status", Unit::Number, exit_status).export_missing_as(WhenMissing::OmitKey);
    table.column("signal", "Signal", Unit::Number, fatal_signal).export_missing_as(WhenMissing::OmitKey);
    table.build()
}

fn exit_status(process: &Process) -> Option<u32> {
    match process.exit? {
        Exit { signal: 0, status, .. } => Some(status),
        _ => None,
    }
}

fn fatal_signal(process: &Process) -> Option<u32> {
    match process.exit? {
        Exit { signal: 0, .. } => None,
        Exit { signal, .. } => Some(signal),
    }
}

/// A row for each track.
pub fn tracks(tracks: &[TrackSummary]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(tracks);
    table.column("rank", "Rank", Unit::Rank, |track| track.rank);
    table
        .column("pid", "Pid", Unit::Number, known_pid)
        .export_missing_as(WhenMissing::Zero)
        .show_missing_as("");
    table.column("kind", "Kind", Unit::Text, |track| track_kind_label(track.kind));
    table.column("name", "Track", Unit::Text, |track| &track.name);
    table.column("spans", "Spans", Unit::Count, |track| track.spans);
    table.column("running_ns", "Running", Unit::Nanoseconds, |track| Some(known_states(track)?.running_ns));
    table.column("preempted_ns", "Preempted", Unit::Nanoseconds, |track| {
        Some(known_states(track)?.preempted_ns)
    });
    table.column("blocked_ns", "Blocked", Unit::Nanoseconds, |track| Some(known_states(track)?.blocked_ns));
    table
        .column("kernel_ns", "Kernel", Unit::Nanoseconds, |track| {
            known_states(track).and(Some(track.sampled?.kernel_ns))
        })
        .estimated();
    table.column("samples", "Samples", Unit::Count, |track| Some(track.sampled?.samples));
    table.column("dormant", "Dormant", Unit::Flag, |track| Some(track.sampled?.is_dormant));

    let mut shown = vec!["rank", "pid", "kind", "spans"];
    if tracks.iter().any(|track| track.sampled.is_some()) {
        shown.extend(["running_ns", "kernel_ns", "preempted_ns", "blocked_ns"]);
    }
    shown.push("name");
    table.build().showing(&shown)
}

/// A thread's time in each state, if the sampler has seen any.
fn known_states(track: &TrackSummary) -> Option<StateTimes> {
    Some(track.sampled?.states).filter(|states| states.total_ns() > 0)
}

/// An imported trace may have no process ids, and then has 0 for them.
fn known_pid(track: &TrackSummary) -> Option<u32> {
    if track.pid == 0 { None } else { Some(track.pid) }
}

fn track_kind_label(kind: TrackKind) -> &'static str {
    if kind == TrackKind::Device { "device" } else { "thread" }
}
