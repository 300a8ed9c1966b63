//! Writes a trace from events that already have their times.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use zerocopy::IntoBytes;

use crate::chunk::{CHUNK_EVENTS, ChunkEncoder, Columns, TrackState};
use crate::frame::{self, FileHeader, FrameKind};
use crate::meta::{self, Definition};
use crate::{Category, Detail, Event, LocalNs, NameId, TrackId, TrackKind};

/// Writes one process's trace to a stream, holding at most a chunk of events per track.
pub struct Builder<W> {
    out: W,
    pending: Vec<u8>,
    columns: Columns,
    chunk_events: usize,
    names: u32,
    tracks: BTreeMap<TrackId, (TrackState, Vec<(LocalNs, Event)>)>,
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
        self.tracks.insert(id, (TrackState::new(id, kind), Vec::new()));
        id
    }

    /// Adds an event to a track that this builder defined.
    pub fn event(&mut self, track: TrackId, time: LocalNs, event: Event) -> io::Result<()> {
        let (state, events) = self.tracks.get_mut(&track).ok_or(io::ErrorKind::InvalidInput)?;
        let stays = matches!(event, Event::Detail(detail) if detail.annotates())
            || matches!(events.last(), Some((_, Event::Detail(Detail::Repeat { .. }))));
        if events.len() >= self.chunk_events && !stays {
            encode(state, events, &mut self.columns, &mut self.pending);
            self.out.write_all(&self.pending)?;
            self.pending.clear();
        }
        events.push((time, event));
        Ok(())
    }

    /// Writes what is left, marks the process as finished, and returns the stream.
    pub fn finish(mut self) -> io::Result<W> {
        for (state, events) in self.tracks.values_mut() {
            encode(state, events, &mut self.columns, &mut self.pending);
        }
        frame::append(&mut self.pending, FrameKind::End, 0, &[], &[]);
        self.out.write_all(&self.pending)?;
        self.out.flush()?;
        Ok(self.out)
    }
}

fn encode(
    state: &mut TrackState,
    events: &mut Vec<(LocalNs, Event)>,
    columns: &mut Columns,
    out: &mut Vec<u8>,
) {
    let mut chunk = ChunkEncoder::new(state, columns);
    events.drain(..).for_each(|(time, event)| chunk.event(time, event));
    chunk.finish(out, 0, 0);
}
