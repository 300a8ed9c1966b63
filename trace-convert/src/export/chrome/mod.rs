//! Chrome's Trace Event format, as strict JSON with one event on each line.

use std::io::{self, Write};

use serde_json::json;
use trace_core::read::{Process, Run, Track, TrackIndex};
use trace_core::{TrackKind, meta};

use super::common::{
    all_messages, estimates, is_shown_without_samples, process_title, run_time, time_of_end,
};
use super::track_events::{self, Argument, Attachments, TrackEvent, Value};
use crate::run_facts::is_complete;

/// The value of `ph` for each kind of event, with any key that always goes with it.
mod phase {
    pub const METADATA: &str = r#""M""#;
    pub const BEGIN: &str = r#""B""#;
    pub const END: &str = r#""E""#;
    pub const COMPLETE: &str = r#""X""#;
    pub const ASYNC_BEGIN: &str = r#""b""#;
    pub const ASYNC_END: &str = r#""e""#;
    pub const THREAD_INSTANT: &str = r#""i","s":"t""#;
    pub const COUNTER: &str = r#""C""#;
    pub const FLOW_START: &str = r#""s""#;
    /// The flow ends in the enclosing span, and not in the next.
    pub const FLOW_END: &str = r#""f","bp":"e""#;
}

pub fn write(run: &Run, out: impl Write) -> io::Result<()> {
    let mut writer = EventWriter { out, pid: 0, tid: 0, has_events: false };
    writer.raw(r#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let first_tids: Vec<Vec<u64>> = run.processes().iter().map(first_tids_of).collect();
    for (index, process) in run.processes().iter().enumerate() {
        writer.begin_process(index, process)?;
        for (track, &first_tid) in process.tracks.iter().zip(&first_tids[index]) {
            if is_shown_without_samples(process, track) {
                writer.write_track(process, track, first_tid)?;
            }
            writer.write_estimates(process, track, first_tid)?;
        }
    }
    for (id, message) in all_messages(run)?.iter().enumerate() {
        for (phase, end) in [(phase::FLOW_START, message.sent), (phase::FLOW_END, message.received)] {
            let TrackIndex { process, track } = end.track;
            writer.pid = pid_of(process);
            writer.tid = first_tids[process][track];
            writer.open_event(phase, time_of_end(run, end))?;
            write!(writer.out, r#","cat":"message","name":"message","id":{id}}}"#)?;
        }
    }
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

struct EventWriter<W> {
    out: W,
    /// The `pid` and `tid` of the next event.
    pid: usize,
    tid: u64,
    has_events: bool,
}

/// Processes and tracks.
impl<W: Write> EventWriter<W> {
    fn begin_process(&mut self, index: usize, process: &Process) -> io::Result<()> {
        self.pid = pid_of(index);
        self.tid = 0;
        let meta::Process { rank, pid, host, .. } = &process.meta;
        let name = process_title(process);
        let args =
            json!({"name": name, "rank": rank, "pid": pid, "host": host, "finished": process.finished});
        self.write_metadata("process_name", args)?;
        self.write_metadata("process_sort_index", json!({"sort_index": index}))
    }

    fn write_track(&mut self, process: &Process, track: &Track, first_tid: u64) -> io::Result<()> {
        let about = &track.meta;
        let is_device = about.kind == TrackKind::Device;
        // Asynchronous spans belong to no thread, and have their track's name for a category.
        if is_device || track.is_nested() {
            let device = is_device.then_some(about.device);
            for tid in first_tid..first_tid + tid_count(track) {
                self.tid = tid;
                self.write_metadata("thread_name", json!({"name": about.name, "device": device}))?;
            }
        }
        let mut async_spans = 0_u64;
        track_events::visit(process, track, |time, event| {
            self.tid = first_tid;
            match event {
                TrackEvent::Begin { name, attached } => {
                    self.open_region_event(phase::BEGIN, time, name)?;
                    self.close_event(&attached.arguments)?;
                    self.write_flows(time, attached)
                }
                TrackEvent::End { attached } => {
                    self.write_flows(time, attached)?;
                    self.open_event(phase::END, time)?;
                    self.close_event(&attached.arguments)
                }
                TrackEvent::Interval { name, end, lane, attached } if is_device => {
                    self.tid += u64::from(lane);
                    self.open_region_event(phase::COMPLETE, time, name)?;
                    self.microseconds(r#","dur":"#, end.saturating_sub(time))?;
                    self.close_event(&attached.arguments)?;
                    self.write_flows(time, attached)
                }
                TrackEvent::Interval { name, end, attached, .. } => {
                    async_spans += 1;
                    self.open_async_event(phase::ASYNC_BEGIN, time, name, track, async_spans)?;
                    self.close_event(&attached.arguments)?;
                    self.open_async_event(phase::ASYNC_END, end, name, track, async_spans)?;
                    self.close_event(&[])
                }
                TrackEvent::Mark { name } => {
                    self.open_named_event(phase::THREAD_INSTANT, time, name)?;
                    self.close_event(&[])
                }
                TrackEvent::Counter { name, value } => {
                    self.open_named_event(phase::COUNTER, time, name)?;
                    self.close_event(&[Argument { key: "value", value }])
                }
            }
        })
    }

    /// A counter belongs to its process, so the name of an estimate says which thread it is of.
    fn write_estimates(&mut self, process: &Process, track: &Track, tid: u64) -> io::Result<()> {
        self.tid = tid;
        for estimate in estimates(process, track)? {
            let name = format!("{} (thread {})", estimate.name, track.meta.system_id);
            for (time, value) in estimate.values {
                self.open_named_event(phase::COUNTER, run_time(process, time), &name)?;
                self.close_event(&[Argument { key: "value", value: Value::Float(value) }])?;
            }
        }
        Ok(())
    }

    fn write_metadata(&mut self, name: &str, args: serde_json::Value) -> io::Result<()> {
        self.open_event(phase::METADATA, 0)?;
        write!(self.out, r#","name":"{name}","args":{args}}}"#)
    }

    fn write_flows(&mut self, time: u64, attached: &Attachments) -> io::Result<()> {
        for (phase, links) in
            [(phase::FLOW_END, &attached.links_in), (phase::FLOW_START, &attached.links_out)]
        {
            for link in links {
                self.open_event(phase, time)?;
                write!(self.out, r#","cat":"launch","name":"launch","id":"{}.{link}"}}"#, self.pid)?;
            }
        }
        Ok(())
    }
}

/// The parts of an event. Each `before` is the JSON that leads up to a value.
impl<W: Write> EventWriter<W> {
    /// Starts an event, and leaves its brace open.
    fn open_event(&mut self, phase: &str, time: u64) -> io::Result<()> {
        self.raw(if self.has_events { ",\n{\"ph\":" } else { "\n{\"ph\":" })?;
        self.has_events = true;
        self.raw(phase)?;
        self.number(r#","pid":"#, self.pid)?;
        self.number(r#","tid":"#, self.tid)?;
        self.microseconds(r#","ts":"#, time)
    }

    fn open_named_event(&mut self, phase: &str, time: u64, name: &str) -> io::Result<()> {
        self.open_event(phase, time)?;
        self.text(r#","name":"#, name)
    }

    fn open_region_event(&mut self, phase: &str, time: u64, name: &meta::Name) -> io::Result<()> {
        self.open_named_event(phase, time, &name.text)?;
        self.raw(r#","cat":"rtrace."#)?;
        self.raw(name.category.label())?;
        self.raw("\"")
    }

    /// `number` counts the asynchronous spans of the track.
    fn open_async_event(
        &mut self,
        phase: &str,
        time: u64,
        name: &meta::Name,
        track: &Track,
        number: u64,
    ) -> io::Result<()> {
        self.open_named_event(phase, time, &name.text)?;
        self.text(r#","cat":"#, &track.meta.name)?;
        write!(self.out, r#","id2":{{"local":"{}.{number}"}}"#, self.tid)
    }

    /// Ends an event with these arguments.
    fn close_event(&mut self, arguments: &[Argument]) -> io::Result<()> {
        for (index, &Argument { key, value }) in arguments.iter().enumerate() {
            self.text(if index == 0 { r#","args":{"# } else { "," }, key)?;
            match value {
                Value::Int(value) => self.number(":", value)?,
                Value::Float(value) if value.is_finite() => write!(self.out, ":{}", json!(value))?,
                // JSON has no number for an infinity or a NaN.
                Value::Float(value) => self.text(":", &value.to_string())?,
                Value::Text(text) => self.text(":", text)?,
            }
        }
        self.raw(if arguments.is_empty() { "}" } else { "}}" })
    }

    #[inline]
    fn raw(&mut self, json: &str) -> io::Result<()> {
        self.out.write_all(json.as_bytes())
    }

    fn number(&mut self, before: &str, number: impl itoa::Integer) -> io::Result<()> {
        self.raw(before)?;
        self.raw(itoa::Buffer::new().format(number))
    }

    /// Writes nanoseconds as microseconds with three decimals.
    fn microseconds(&mut self, before: &str, ns: u64) -> io::Result<()> {
        self.number(before, ns / 1000)?;
        let digit = |place_value: u64| b'0' + (ns / place_value % 10) as u8;
        self.out.write_all(&[b'.', digit(100), digit(10), digit(1)])
    }

    fn text(&mut self, before: &str, text: &str) -> io::Result<()> {
        self.raw(before)?;
        Ok(serde_json::to_writer(&mut self.out, text)?)
    }
}
