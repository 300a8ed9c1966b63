//! Perfetto's protobuf: track events and call-stack samples in one sequence, with their names and stacks interned.

mod callstacks;
mod proto;

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use trace_core::read::{Process, Run, Stacks, ThreadSamples, Track, TrackIndex};
use trace_core::samples::{StateTimes, Trigger};
use trace_core::{TIME_LIMIT, TrackKind};

use super::arguments::{Argument, Value};
use super::arrows::Arrows;
use super::common::{estimates, process_title, run_time, state_label, time_of_end, write_each_message};
use super::track_events::{self, Attachments, TrackEvent};
use callstacks::Callstacks;
use proto::{
    Annotation, Event, Interned, Name, PACKET_FIELD, Packet, PerfSample, ProcessDescriptor, ThreadDescriptor,
    TrackDescriptor, USER_MODE, event_kind, packet_flag,
};

/// The id of the one sequence that has all packets.
const SEQUENCE: u32 = 1;
/// The flows of arrows within a process have this bit in their ids. Those of messages count from 1.
const ARROW_FLOW_BIT: u64 = 1 << 63;

pub fn write(run: &Run, out: impl Write) -> io::Result<()> {
    let mut writer = PacketWriter {
        out,
        buffer: Vec::new(),
        interned_names: FxHashMap::default(),
        callstacks: Callstacks::default(),
        track_count: 0,
    };
    writer.write_packet(Packet { flags: packet_flag::CLEARS_INTERNED, ..Packet::default() })?;

    let mut track_ids = FxHashMap::default();
    let mut arrows = Arrows::default();
    for (index, process) in run.processes().iter().enumerate() {
        arrows.begin_process(process)?;
        let mut process_tracks = writer.begin_process(process)?;
        let stacks = process.samples.as_ref().map(|samples| samples.read_stacks());
        for (number, track) in process.tracks.iter().enumerate() {
            let id = writer.write_track(process, number, &mut arrows, &mut process_tracks)?;
            track_ids.insert(TrackIndex { process: index, track: number }, id);
            if let (Some(stacks), Some(thread)) = (&stacks, &track.sampled) {
                let sample = PerfSample {
                    pid: process_tracks.id as u32,
                    tid: id as u32,
                    cpu_mode: USER_MODE,
                    callstack_id: 0,
                };
                writer.write_samples(process, thread, stacks, &sample)?;
                writer.write_states(process, thread, id)?;
                writer.write_estimates(process, track, id)?;
            }
        }
    }

    write_each_message(run, |number, message| {
        let arguments = [
            Argument::new("bytes", Value::Int(message.bytes as i64)),
            Argument::new("tag", Value::Int(message.tag)),
        ];
        for (name, end) in [("send", message.sent), ("receive", message.received)] {
            let event = Event {
                flows: vec![number + 1],
                annotations: annotations(&arguments),
                ..plain_event(event_kind::INSTANT, track_ids[&end.track])
            };
            writer.write_event(time_of_end(run, end), Some(name), event)?;
        }
        Ok(())
    })
}

/// The Perfetto tracks that all tracks of one process share.
struct ProcessTracks<'a> {
    /// The id of the process's own track, which is the parent of the others.
    id: u64,
    counter_ids: FxHashMap<&'a str, u64>,
}

struct PacketWriter<'a, W> {
    out: W,
    buffer: Vec<u8>,
    interned_names: FxHashMap<&'a str, u64>,
    callstacks: Callstacks,
    /// Tracks have the ids from 1 to this.
    track_count: u64,
}

impl<'a, W: Write> PacketWriter<'a, W> {
    fn write_packet(&mut self, packet: Packet) -> io::Result<()> {
        self.buffer.clear();
        prost::encoding::message::encode(
            PACKET_FIELD,
            &Packet { sequence: SEQUENCE, ..packet },
            &mut self.buffer,
        );
        self.out.write_all(&self.buffer)
    }

    fn next_track_id(&self) -> u64 {
        self.track_count + 1
    }

    /// Defines a track, and returns its id.
    fn add_track(&mut self, descriptor: TrackDescriptor) -> io::Result<u64> {
        let id = self.next_track_id();
        self.track_count = id;
        self.write_packet(Packet { track: Some(TrackDescriptor { id, ..descriptor }), ..Packet::default() })?;
        Ok(id)
    }

    /// Writes an event. The first one with a name also interns that name.
    fn write_event(&mut self, time: u64, name: Option<&'a str>, mut event: Event) -> io::Result<()> {
        let mut interned = None;
        if let Some(text) = name {
            let unused_id = self.interned_names.len() as u64 + 1;
            event.name_id = *self.interned_names.entry(text).or_insert(unused_id);
            if event.name_id == unused_id {
                interned = Some(Interned {
                    names: vec![Name { id: unused_id, text: text.into() }],
                    ..Interned::default()
                });
            }
        }
        self.write_packet(Packet {
            timestamp: Some(time),
            event: Some(event),
            interned,
            flags: packet_flag::NEEDS_INTERNED,
            ..Packet::default()
        })
    }

    fn begin_process(&mut self, process: &Process) -> io::Result<ProcessTracks<'a>> {
        // Ids must differ across hosts, so a process and a thread are known by the ids of their tracks.
        let descriptor = ProcessDescriptor { pid: self.next_track_id() as i32, name: process_title(process) };
        let id =
            self.add_track(TrackDescriptor { process: Some(descriptor), ..TrackDescriptor::default() })?;
        Ok(ProcessTracks { id, counter_ids: FxHashMap::default() })
    }

    /// Defines the Perfetto tracks for one of ours, and returns the first one's id.
    ///
    /// Slices on one track must nest, so each lane has one. Perfetto shows tracks of one name as one.
    fn add_tracks_for(&mut self, track: &Track, parent: u64) -> io::Result<u64> {
        let about = &track.meta;
        let first_id = self.next_track_id();
        if track.is_nested() {
            let thread =
                ThreadDescriptor { pid: parent as i32, tid: first_id as i32, name: about.name.clone() };
            return self.add_track(TrackDescriptor { thread: Some(thread), ..TrackDescriptor::default() });
        }
        let name = match about.kind {
            TrackKind::Device => format!("device {}, {}", about.device, about.name),
            _ => about.name.clone(),
        };
        for _lane in 0..track.depth().max(1) {
            self.add_track(TrackDescriptor { name: name.clone(), parent, ..TrackDescriptor::default() })?;
        }
        Ok(first_id)
    }

    /// Writes the track with this index, and returns the id of its first lane.
    fn write_track(
        &mut self,
        process: &'a Process,
        track: usize,
        arrows: &mut Arrows,
        shared: &mut ProcessTracks<'a>,
    ) -> io::Result<u64> {
        let first_id = self.add_tracks_for(&process.tracks[track], shared.id)?;
        track_events::visit(process, track, arrows, |time, event| match event {
            TrackEvent::Begin { name, attached } => {
                let begin = slice_event(event_kind::BEGIN, first_id, attached);
                self.write_event(time, Some(&name.text), begin)
            }
            TrackEvent::End { attached } => {
                self.write_event(time, None, slice_event(event_kind::END, first_id, attached))
            }
            TrackEvent::Interval { name, end, lane, attached } => {
                let lane_id = first_id + u64::from(lane);
                let begin = slice_event(event_kind::BEGIN, lane_id, attached);
                self.write_event(time, Some(&name.text), begin)?;
                self.write_event(end, None, plain_event(event_kind::END, lane_id))
            }
            TrackEvent::Mark { name } => {
                self.write_event(time, Some(name), plain_event(event_kind::INSTANT, first_id))
            }
            TrackEvent::Counter { name, value } => self.write_counter(time, name, value, shared),
        })?;
        Ok(first_id)
    }

    fn add_counter_track(&mut self, name: &str, parent: u64) -> io::Result<u64> {
        self.add_track(TrackDescriptor {
            name: name.into(),
            parent,
            counter: Some(()),
            ..TrackDescriptor::default()
        })
    }

    fn write_counter(
        &mut self,
        time: u64,
        name: &'a str,
        value: Value,
        shared: &mut ProcessTracks<'a>,
    ) -> io::Result<()> {
        if !shared.counter_ids.contains_key(name) {
            shared.counter_ids.insert(name, self.add_counter_track(name, shared.id)?);
        }
        let mut event = plain_event(event_kind::COUNTER, shared.counter_ids[name]);
        match value {
            Value::Int(value) => event.int_value = Some(value),
            Value::Float(value) => event.double_value = Some(value),
            Value::Text(_) => {}
        }
        self.write_event(time, None, event)
    }
}

/// What the sampler has recorded of a thread.
impl<W: Write> PacketWriter<'_, W> {
    /// Writes the samples of the clock, each like `template` but for its call stack.
    fn write_samples(
        &mut self,
        process: &Process,
        thread: &ThreadSamples,
        stacks: &Stacks,
        template: &PerfSample,
    ) -> io::Result<()> {
        let mut ids_by_path = FxHashMap::default();
        for sample in thread.samples(Trigger::CLOCK, 0, TIME_LIMIT) {
            let mut new = Interned::default();
            let callstack_id = *ids_by_path
                .entry(sample.path)
                .or_insert_with(|| self.callstacks.id_of(stacks, sample.path, &mut new));
            self.write_packet(Packet {
                timestamp: Some(run_time(process, sample.time)),
                sample: Some(PerfSample { callstack_id, ..*template }),
                interned: if new.callstacks.is_empty() { None } else { Some(new) },
                flags: packet_flag::NEEDS_INTERNED,
                ..Packet::default()
            })?;
        }
        Ok(())
    }

    /// Writes the states as slices, on a track under the thread's. A mixed slice has its times as arguments.
    fn write_states(&mut self, process: &Process, thread: &ThreadSamples, parent: u64) -> io::Result<()> {
        let id =
            self.add_track(TrackDescriptor { name: "state".into(), parent, ..TrackDescriptor::default() })?;
        for slice in thread.states(0, TIME_LIMIT) {
            let StateTimes { running_ns, preempted_ns, blocked_ns } = slice.times;
            let times =
                [("running_ns", running_ns), ("preempted_ns", preempted_ns), ("blocked_ns", blocked_ns)];
            let mut begin = plain_event(event_kind::BEGIN, id);
            let is_mixed = times.iter().all(|&(_, ns)| ns < slice.times.total_ns());
            if is_mixed {
                begin.annotations =
                    annotations(&times.map(|(key, ns)| Argument::new(key, Value::Int(ns as i64))));
            }
            self.write_event(run_time(process, slice.start), Some(state_label(&slice)), begin)?;
            self.write_event(run_time(process, slice.end()), None, plain_event(event_kind::END, id))?;
        }
        Ok(())
    }

    /// Writes the rates of the sampled counters, on tracks under the thread's.
    fn write_estimates(&mut self, process: &Process, track: &Track, parent: u64) -> io::Result<()> {
        for estimate in estimates(process, track)? {
            let id = self.add_counter_track(&estimate.name, parent)?;
            for (time, value) in estimate.values {
                let event = Event { double_value: Some(value), ..plain_event(event_kind::COUNTER, id) };
                self.write_event(run_time(process, time), None, event)?;
            }
        }
        Ok(())
    }
}

fn plain_event(kind: i32, track: u64) -> Event {
    Event { kind, track, ..Event::default() }
}

/// One end of a slice.
fn slice_event(kind: i32, track: u64, attached: &Attachments) -> Event {
    let arrows = attached.arrows.outgoing.iter().chain(&attached.arrows.incoming);
    Event {
        flows: arrows.map(|arrow| arrow.id | ARROW_FLOW_BIT).collect(),
        annotations: annotations(&attached.arguments),
        ..plain_event(kind, track)
    }
}

fn annotations(arguments: &[Argument]) -> Vec<Annotation> {
    let annotation = |argument: &Argument| {
        let mut annotation = Annotation { name: argument.key.to_string(), ..Annotation::default() };
        match &argument.value {
            Value::Int(value) => annotation.int_value = Some(*value),
            Value::Float(value) => annotation.double_value = Some(*value),
            Value::Text(text) => annotation.text = Some(text.to_string()),
        }
        annotation
    };
    arguments.iter().map(annotation).collect()
}
