//! Chrome's Trace Event format, as strict JSON with one event on each line.

mod flows;
mod json;
mod spans;

use std::io::{self, Write};

use serde_json::json;
use trace_core::read::{Process, Run, Track, TrackIndex};
use trace_core::{TrackKind, meta};

use self::flows::{FlowWriter, write_flow_event};
use self::json::{EventWriter, phase};
use self::spans::TrackWriter;
use super::arguments::{Argument, Value};
use super::arrows::Arrows;
use super::common::{
    estimates, is_shown_without_samples, process_title, run_time, time_of_end, write_each_message,
};
use super::track_events;
use crate::run_facts::is_complete;

pub fn write(run: &Run, out: impl Write) -> io::Result<()> {
    let writer = &mut EventWriter::new(out);
    writer.raw(r#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let first_tids: Vec<Vec<u64>> = run.processes().iter().map(first_tids_of).collect();
    let mut arrows = Arrows::default();
    let mut flows = FlowWriter::default();
    for (index, process) in run.processes().iter().enumerate() {
        arrows.begin_process(process)?;
        begin_process(writer, index, process)?;
        for (number, track) in process.tracks.iter().enumerate() {
            let first_tid = first_tids[index][number];
            if is_shown_without_samples(process, track) {
                name_threads(writer, track, first_tid)?;
                let mut spans = TrackWriter::new(writer, &mut flows, track, first_tid);
                track_events::visit(process, number, &mut arrows, |time, event| spans.write(time, event))?;
                spans.release_begins()?;
            }
            write_estimates(writer, process, track, first_tid)?;
        }
    }
    write_messages(writer, run, &first_tids)?;
    writer.raw(if is_complete(run) { "\n]}\n" } else { "\n],\"rtraceComplete\":false}\n" })
}

fn pid_of(process_index: usize) -> usize {
    process_index + 1
}

/// A device's track has a `tid` for each lane, since the spans of one `tid` must nest. Any other track has one.
fn tid_count(track: &Track) -> u64 {
    if track.meta.kind == TrackKind::Device { track.depth().max(1).into() } else { 1 }
}

/// The first `tid` of each track of a process.
fn first_tids_of(process: &Process) -> Vec<u64> {
    let mut first_tids = Vec::new();
    let mut next = 1;
    for track in &process.tracks {
        first_tids.push(next);
        next += tid_count(track);
    }
    first_tids
}

fn begin_process(writer: &mut EventWriter<impl Write>, index: usize, process: &Process) -> io::Result<()> {
    writer.pid = pid_of(index);
    writer.tid = 0;
    let meta::Process { rank, pid, host, .. } = &process.meta;
    let name = process_title(process);
    let args = json!({"name": name, "rank": rank, "pid": pid, "host": host, "finished": process.finished});
    writer.write_metadata("process_name", args)?;
    writer.write_metadata("process_sort_index", json!({"sort_index": index}))
}

fn name_threads(writer: &mut EventWriter<impl Write>, track: &Track, first_tid: u64) -> io::Result<()> {
    let about = &track.meta;
    let is_device = about.kind == TrackKind::Device;
    // Asynchronous spans belong to no thread, and have their track's name for a category.
    if is_device || track.is_nested() {
        let device = is_device.then_some(about.device);
        for tid in first_tid..first_tid + tid_count(track) {
            writer.tid = tid;
            writer.write_metadata("thread_name", json!({"name": about.name, "device": device}))?;
        }
    }
    Ok(())
}

/// A counter belongs to its process, so the name of an estimate says which thread it is of.
fn write_estimates(
    writer: &mut EventWriter<impl Write>,
    process: &Process,
    track: &Track,
    tid: u64,
) -> io::Result<()> {
    writer.tid = tid;
    for estimate in estimates(process, track)? {
        let name = format!("{} (thread {})", estimate.name, track.meta.system_id);
        for (time, value) in estimate.values {
            writer.open_named_event(phase::COUNTER, run_time(process, time), &name)?;
            writer.close_event(&[Argument::new("value", Value::Float(value))])?;
        }
    }
    Ok(())
}

/// Writes each message as a flow between two instants.
///
/// Perfetto draws a flow from the span that begins first. Between the calls themselves, a message to a receiver that
/// waits would point at its sender.
fn write_messages(
    writer: &mut EventWriter<impl Write>,
    run: &Run,
    first_tids: &[Vec<u64>],
) -> io::Result<()> {
    write_each_message(run, |id, message| {
        let mut ends = [("send", message.sent), ("receive", message.received)];
        // Clocks may put the receive first, and Perfetto drops a flow that ends before it starts.
        ends.sort_by_key(|&(_, end)| time_of_end(run, end));
        for (flow_phase, (name, end)) in [phase::FLOW_START, phase::FLOW_END].into_iter().zip(ends) {
            let TrackIndex { process, track } = end.track;
            let time = time_of_end(run, end);
            writer.pid = pid_of(process);
            writer.tid = first_tids[process][track];
            writer.open_named_event(phase::THREAD_INSTANT, time, name)?;
            writer.close_event(&[])?;
            write_flow_event(writer, flow_phase, time, "message", id)?;
        }
        Ok(())
    })
}
