//! Perfetto's protobuf: track events in one sequence, with their names interned.

use std::io::{self, Write};

use prost::Message;
use rustc_hash::FxHashMap;
use trace_core::read::{Process, Run, Track, TrackIndex};
use trace_core::text::mix;

use super::pieces::{self, Extras, Piece, Value, run_time};

const BEGIN: i32 = 1;
const END: i32 = 2;
const INSTANT: i32 = 3;
const COUNTER: i32 = 4;
/// A packet's flags: the first of its sequence, and one that uses interned names.
const CLEARS: u32 = 1;
const NEEDS: u32 = 2;

/// Declares messages with only the fields that we write.
macro_rules! messages {
    ($($name:ident { $($(#[$how:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        struct $name { $($(#[$how])* $field: $type,)* }
    )*};
}

messages! {
    Packet {
        #[prost(uint64, optional, tag = "8")] timestamp: Option<u64>,
        #[prost(uint32, tag = "10")] sequence: u32,
        #[prost(message, optional, tag = "11")] event: Option<Event>,
        #[prost(message, optional, tag = "12")] interned: Option<Interned>,
        #[prost(uint32, tag = "13")] flags: u32,
        #[prost(message, optional, tag = "60")] track: Option<Descriptor>,
    }
    Interned {
        #[prost(message, repeated, tag = "2")] names: Vec<Name>,
    }
    Name {
        #[prost(uint64, tag = "1")] id: u64,
        #[prost(string, required, tag = "2")] text: String,
    }
    Descriptor {
        #[prost(uint64, tag = "1")] id: u64,
        #[prost(string, tag = "2")] name: String,
        #[prost(message, optional, tag = "3")] process: Option<ProcessDescriptor>,
        #[prost(message, optional, tag = "4")] thread: Option<ThreadDescriptor>,
        #[prost(uint64, tag = "5")] parent: u64,
        #[prost(message, optional, tag = "8")] counter: Option<()>,
    }
    ProcessDescriptor {
        #[prost(int32, tag = "1")] pid: i32,
        #[prost(string, tag = "6")] name: String,
    }
    ThreadDescriptor {
        #[prost(int32, tag = "1")] pid: i32,
        #[prost(int32, tag = "2")] tid: i32,
        #[prost(string, tag = "5")] name: String,
    }
    Event {
        #[prost(message, repeated, tag = "4")] annotations: Vec<Annotation>,
        #[prost(int32, tag = "9")] kind: i32,
        #[prost(uint64, tag = "10")] name: u64,
        #[prost(uint64, tag = "11")] track: u64,
        #[prost(int64, optional, tag = "30")] whole: Option<i64>,
        #[prost(double, optional, tag = "44")] real: Option<f64>,
        #[prost(fixed64, repeated, packed = "false", tag = "47")] flows: Vec<u64>,
    }
    Annotation {
        #[prost(int64, optional, tag = "4")] whole: Option<i64>,
        #[prost(double, optional, tag = "5")] real: Option<f64>,
        #[prost(string, optional, tag = "6")] text: Option<String>,
        #[prost(string, required, tag = "10")] name: String,
    }
}

struct Writer<'a, W> {
    out: W,
    bytes: Vec<u8>,
    names: FxHashMap<&'a str, u64>,
    tracks: u64,
}

fn annotation(&(name, value): &(&str, Value)) -> Annotation {
    let plain = Annotation { name: name.into(), ..Annotation::default() };
    match value {
        Value::Int(value) => Annotation { whole: Some(value), ..plain },
        Value::Float(value) => Annotation { real: Some(value), ..plain },
        Value::Text(text) => Annotation { text: Some(text.into()), ..plain },
    }
}

pub fn write(run: &Run, out: impl Write) -> io::Result<()> {
    let (mut writer, mut threads) =
        (Writer { out, bytes: Vec::new(), names: FxHashMap::default(), tracks: 0 }, FxHashMap::default());
    writer.packet(Packet { flags: CLEARS, ..Packet::default() })?;
    for (index, process) in run.processes().iter().enumerate() {
        // Ids must differ across hosts, so a process and a thread are known by their tracks' numbers.
        let (pid, name) =
            (writer.tracks as i32 + 1, format!("rank {} {}", process.meta.rank, process.meta.program()));
        let described = Some(ProcessDescriptor { pid, name: name.trim_end().into() });
        let parent = writer.describe(Descriptor { process: described, ..Descriptor::default() })?;
        let mut counters = FxHashMap::default();
        for (number, track) in process.tracks.iter().enumerate() {
            threads.insert(
                TrackIndex { process: index, track: number },
                writer.track(process, track, parent, &mut counters)?,
            );
        }
    }
    for (flow, message) in (1..).zip(pieces::all_messages(run)) {
        let args = [("bytes", Value::Int(message.bytes as i64)), ("tag", Value::Int(message.tag))];
        for (name, end) in [("send", message.sent), ("receive", message.received)] {
            let event = Event {
                kind: INSTANT,
                track: threads[&end.track],
                flows: vec![flow],
                annotations: args.iter().map(annotation).collect(),
                ..Event::default()
            };
            writer.event(run_time(run.track(end.track).0, end.time), Some(name), event)?;
        }
    }
    Ok(())
}

impl<'a, W: Write> Writer<'a, W> {
    fn packet(&mut self, packet: Packet) -> io::Result<()> {
        self.bytes.clear();
        prost::encoding::message::encode(1, &Packet { sequence: 1, ..packet }, &mut self.bytes);
        self.out.write_all(&self.bytes)
    }

    fn describe(&mut self, track: Descriptor) -> io::Result<u64> {
        self.tracks += 1;
        self.packet(Packet { track: Some(Descriptor { id: self.tracks, ..track }), ..Packet::default() })
            .map(|()| self.tracks)
    }

    fn event(&mut self, time: u64, name: Option<&'a str>, mut event: Event) -> io::Result<()> {
        let (mut interned, id) = (None, self.names.len() as u64 + 1);
        if let Some(text) = name {
            event.name = *self.names.entry(text).or_insert_with(|| {
                interned = Some(Interned { names: vec![Name { id, text: text.into() }] });
                id
            });
        }
        self.packet(Packet {
            timestamp: Some(time),
            event: Some(event),
            interned,
            flags: NEEDS,
            ..Packet::default()
        })
    }

    /// Returns its id. Slices on one track must nest, so each lane has one; Perfetto shows them as one.
    fn track(
        &mut self,
        process: &'a Process,
        track: &'a Track,
        parent: u64,
        counters: &mut FxHashMap<&'a str, u64>,
    ) -> io::Result<u64> {
        let (name, first) = (&track.meta.name, self.tracks + 1);
        if track.is_nested() {
            let thread = Some(ThreadDescriptor { pid: parent as i32, tid: first as i32, name: name.clone() });
            self.describe(Descriptor { thread, ..Descriptor::default() })?;
        }
        for _ in 0..if track.is_nested() { 0 } else { track.depth().max(1) } {
            let device = (track.meta.kind == trace_core::TrackKind::Device)
                .then(|| format!("device {}, ", track.meta.device));
            self.describe(Descriptor {
                name: device.unwrap_or_default() + name,
                parent,
                ..Descriptor::default()
            })?;
        }
        let slice = |kind, track, extras: &Extras| {
            let flows = extras
                .causes
                .iter()
                .chain(&extras.caused_by)
                .map(|&link| mix(mix(parent) ^ link) | 1 << 63)
                .collect();
            Event {
                kind,
                track,
                flows,
                annotations: extras.args.iter().map(annotation).collect(),
                ..Event::default()
            }
        };
        pieces::each(process, track, |time, piece| match piece {
            Piece::Begin(name, extras) => self.event(time, Some(&name.text), slice(BEGIN, first, extras)),
            Piece::End(extras) => self.event(time, None, slice(END, first, extras)),
            Piece::Interval(name, end, lane, extras) => {
                self.event(time, Some(&name.text), slice(BEGIN, first + u64::from(lane), extras))?;
                self.event(end, None, slice(END, first + u64::from(lane), &Extras::default()))
            }
            Piece::Mark(name) => self.event(time, Some(name), slice(INSTANT, first, &Extras::default())),
            Piece::Counter(name, value) => {
                let described =
                    Descriptor { name: name.into(), parent, counter: Some(()), ..Descriptor::default() };
                let track =
                    counters.get(name).map_or_else(|| self.describe(described), |&known| Ok(known))?;
                counters.insert(name, track);
                let Annotation { whole, real, .. } = annotation(&("", value));
                self.event(time, None, Event { kind: COUNTER, track, whole, real, ..Event::default() })
            }
        })?;
        Ok(first)
    }
}
