//! Writes a trace from events that already have their times.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use zerocopy::IntoBytes;

use crate::chunk::{CHUNK_EVENTS, ChunkEncoder, Columns, TrackState};
use crate::frame::{self, FileHeader, FrameKind};
use crate::meta::{self, Definition};
use crate::ring::{Slot, enter_word, leave_word};
use crate::ticks::Line;
use crate::{Category, Detail, Event, LocalNs, NameId, TrackId, TrackKind};

/// Writes one process's trace to a stream, holding at most a chunk of events per track.
pub struct Builder<W> {
    out: W,
    pending: Vec<u8>,
    columns: Columns,
    chunk_events: usize,
    names: u32,
    tracks: BTreeMap<TrackId, TrackBuilder>,
}

impl<W: Write> Builder<W> {
    /// Starts the trace of `process`.
    pub fn new(out: W, process: &meta::Process) -> Self {
        let mut pending = FileHeader::new(RandomState::new().hash_one(0)).as_bytes().to_vec();
        process.append(&mut pending, 0);
        Self {
            out,
            pending,
            columns: Columns::default(),
            chunk_events: CHUNK_EVENTS,
            names: 0,
            tracks: BTreeMap::new(),
        }
    }

    /// Cuts chunks after this many events.
    pub fn with_chunk_events(self, chunk_events: usize) -> Self {
        Self { chunk_events, ..self }
    }

    /// Adds any definition.
    pub fn define(&mut self, definition: &impl Definition) {
        definition.append(&mut self.pending, 0);
    }

    /// Defines a name that has no source place.
    pub fn name(&mut self, text: &str, category: Category) -> NameId {
        self.names += 1;
        let id = NameId(self.names);
        self.define(&meta::Name { id, category, line: 0, text: text.into(), file: String::new() });
        id
    }

    /// Defines a track.
    pub fn track(&mut self, name: &str, kind: TrackKind) -> TrackId {
        let id = TrackId(self.tracks.len() as u32 + 1);
        self.define(&meta::Track { id, kind, device: 0, system_id: id.0.into(), name: name.into() });
        self.tracks.insert(id, TrackBuilder::new(id, kind));
        id
    }

    /// Adds an event to a track that this builder defined.
    pub fn event(&mut self, track: TrackId, time: LocalNs, event: Event) -> io::Result<()> {
        let track = self.tracks.get_mut(&track).ok_or(io::ErrorKind::InvalidInput)?;
        if track.must_cut_before(&event, self.chunk_events) {
            track.encode(&mut self.columns, &mut self.pending, 0);
            self.out.write_all(&self.pending)?;
            self.pending.clear();
        }
        track.push(time, event);
        Ok(())
    }

    /// Writes what is left, marks the process as finished, and returns the stream.
    pub fn finish(mut self) -> io::Result<W> {
        self.tracks.values_mut().for_each(|track| track.encode(&mut self.columns, &mut self.pending, 0));
        frame::append(&mut self.pending, FrameKind::End, 0, &[], &[]);
        self.out.write_all(&self.pending)?;
        self.out.flush()?;
        Ok(self.out)
    }
}

/// One track's events, until they make a chunk.
pub struct TrackBuilder {
    state: TrackState,
    /// As a ring has them, so that the writer's fast loop encodes them. Each detail has one, which is [`DETAIL`].
    events: Vec<Slot>,
    details: Vec<Detail>,
}

const DETAIL: u64 = u64::MAX;

impl TrackBuilder {
    /// A track with no events.
    pub fn new(id: TrackId, kind: TrackKind) -> Self {
        Self { state: TrackState::new(id, kind), events: Vec::new(), details: Vec::new() }
    }

    /// Whether a chunk of `chunk_events` ends before `event`. What describes a span stays with it.
    #[inline]
    pub fn must_cut_before(&self, event: &Event, chunk_events: usize) -> bool {
        self.events.len() >= chunk_events
            && !matches!(event, Event::Detail(detail) if detail.annotates())
            && !(self.events.last().is_some_and(|last| last.word == DETAIL)
                && matches!(self.details.last(), Some(Detail::Repeat { .. })))
    }

    /// Adds an event.
    #[inline(always)]
    pub fn push(&mut self, time: LocalNs, event: Event) {
        let word = match event {
            Event::Enter(name) => enter_word(name),
            Event::Leave(name) => leave_word(name),
            Event::Detail(detail) => {
                self.details.push(detail);
                DETAIL
            }
        };
        self.events.push(Slot { ticks: time, word });
    }

    /// Appends the events so far to `out`, as a chunk of the process with this number.
    pub fn encode(&mut self, columns: &mut Columns, out: &mut Vec<u8>, process: u32) {
        let mut chunk = ChunkEncoder::new(&mut self.state, columns);
        let (slots, mut details, mut at) = (&self.events[..], self.details.drain(..), 0);
        while let Some(&Slot { ticks: time, word }) = slots.get(at) {
            let name = NameId(word as u32);
            match word {
                DETAIL => {
                    details.next().into_iter().for_each(|detail| chunk.event(time, Event::Detail(detail)))
                }
                _ if word == enter_word(name) => chunk.event(time, Event::Enter(name)),
                _ => chunk.event(time, Event::Leave(name)),
            }
            at += 1;
            if slots.get(at..at + 4).is_some_and(|next| next.iter().all(|slot| slot.word != DETAIL)) {
                at += chunk.plain_run(&slots[at..], Line::of_nanoseconds(time));
            }
        }
        self.events.clear();
        chunk.finish(out, process, 0);
    }
}
