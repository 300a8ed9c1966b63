//! Writes a trace from events that already have their times.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use zerocopy::IntoBytes;

use super::encode::{ChunkEncoder, Columns};
use super::sample_builder::SampleBuilder;
use super::track_state::TrackState;
use crate::format::Definition;
use crate::format::chunk::CHUNK_EVENTS;
use crate::format::frame::{self, FileHeader, FrameKind};
use crate::format::ring::{Slot, enter_word, leave_word};
use crate::model::ticks::TickSegment;
use crate::model::{Category, Detail, Event, LocalNs, NameId, TrackId, TrackKind, meta};

/// The word of a [`TrackBuilder`]'s slot that stands for the next of its details.
const DETAIL_WORD: u64 = u64::MAX;
/// The encoder's fast path is worth trying before at least this many enters and leaves.
const MIN_PLAIN_EVENTS: usize = 4;

/// Writes one process's trace to a stream, holding at most a chunk of events per track.
pub struct Builder<W> {
    out: W,
    /// Frames that are not yet written to `out`.
    pending: Vec<u8>,
    columns: Columns,
    chunk_events: usize,
    name_count: u32,
    tracks: BTreeMap<TrackId, TrackBuilder>,
}

impl<W: Write> Builder<W> {
    /// Starts the trace of `process`.
    pub fn new(out: W, process: &meta::Process) -> Self {
        let file_id = RandomState::new().hash_one(0);
        let mut pending = FileHeader::new(file_id).as_bytes().to_vec();
        process.append(&mut pending, 0);
        Self {
            out,
            pending,
            columns: Columns::default(),
            chunk_events: CHUNK_EVENTS,
            name_count: 0,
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

    /// Adds the process's samples.
    pub fn add_samples(&mut self, samples: SampleBuilder) {
        samples.append_to(&mut self.pending, 0);
    }

    /// Defines a name that has no source place.
    pub fn name(&mut self, text: &str, category: Category) -> NameId {
        self.name_count += 1;
        let id = NameId(self.name_count);
        self.define(&meta::Name::classified(id, text.into(), category));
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
        for track in self.tracks.values_mut() {
            track.encode(&mut self.columns, &mut self.pending, 0);
        }
        frame::append(&mut self.pending, FrameKind::End, 0, &[], &[]);
        self.out.write_all(&self.pending)?;
        self.out.flush()?;
        Ok(self.out)
    }
}

/// One track's events, until they make a chunk.
pub struct TrackBuilder {
    state: TrackState,
    /// The events as a ring has them, so that the encoder's fast path takes them. A detail has one slot, with
    /// [`DETAIL_WORD`].
    events: Vec<Slot>,
    details: Vec<Detail>,
}

impl TrackBuilder {
    /// A track with no events.
    pub fn new(id: TrackId, kind: TrackKind) -> Self {
        Self { state: TrackState::new(id, kind), events: Vec::new(), details: Vec::new() }
    }

    /// Whether a chunk of `chunk_events` ends before `event`. A detail that describes a span stays in
    /// the chunk of that span.
    #[inline]
    pub fn must_cut_before(&self, event: &Event, chunk_events: usize) -> bool {
        if self.events.len() < chunk_events {
            return false;
        }
        let is_annotation = matches!(event, Event::Detail(detail) if detail.annotates());
        !is_annotation && !self.awaits_leave()
    }

    /// Whether the last event is a detail that must be in one chunk with the leave that follows.
    #[inline]
    fn awaits_leave(&self) -> bool {
        let ends_with_detail = self.events.last().is_some_and(|last| last.word == DETAIL_WORD);
        ends_with_detail && self.details.last().is_some_and(Detail::precedes_leave)
    }

    /// Adds an event.
    #[inline(always)]
    pub fn push(&mut self, time: LocalNs, event: Event) {
        let word = match event {
            Event::Enter(name) => enter_word(name),
            Event::Leave(name) => leave_word(name),
            Event::Detail(detail) => {
                self.details.push(detail);
                DETAIL_WORD
            }
        };
        self.events.push(Slot { ticks: time, word });
    }

    /// Appends the events so far to `out`, as a chunk of the process with this number.
    pub fn encode(&mut self, columns: &mut Columns, out: &mut Vec<u8>, process: u32) {
        let mut chunk = ChunkEncoder::new(&mut self.state, columns);
        let slots = self.events.as_slice();
        let mut details = self.details.drain(..);
        let mut at = 0;
        while let Some(&Slot { ticks: time, word }) = slots.get(at) {
            let name = NameId(word as u32);
            if word == DETAIL_WORD {
                if let Some(detail) = details.next() {
                    chunk.event(time, Event::Detail(detail));
                }
            } else if word == enter_word(name) {
                chunk.event(time, Event::Enter(name));
            } else {
                chunk.event(time, Event::Leave(name));
            }
            at += 1;
            if let Some(next) = slots.get(at..at + MIN_PLAIN_EVENTS)
                && next.iter().all(|slot| slot.word != DETAIL_WORD)
            {
                at += chunk.add_plain_events(&slots[at..], TickSegment::of_nanoseconds(time));
            }
        }
        self.events.clear();
        chunk.finish(out, process, 0);
    }
}
