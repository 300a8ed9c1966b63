//! Writing a `.rtrace` file that holds many processes, from any number of threads.

use std::fs::File;
use std::hash::{BuildHasher, Hash, RandomState};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use trace_core::builder::TrackBuilder;
use trace_core::chunk::{CHUNK_EVENTS, Columns};
use trace_core::frame::{self, FileHeader, FrameKind};
use trace_core::meta::{self, Definition};
use trace_core::text::name_from_bytes;
use trace_core::{Category, Detail, Event, LocalNs, NameId, TrackId, TrackKind};
use zerocopy::IntoBytes;

use crate::Error;

/// A failure to write is kept for the end, so that the code that makes events need not ask after each.
pub struct Sink<'a> {
    file: &'a File,
    outcome: Mutex<io::Result<()>>,
    /// The folder that it is in, which also takes temporary files.
    pub dir: &'a Path,
}

impl<'a> Sink<'a> {
    pub fn new(file: &'a File, dir: &'a Path) -> Self {
        let sink = Self { file, outcome: Mutex::new(Ok(())), dir };
        sink.write(FileHeader::new(RandomState::new().hash_one(0)).as_bytes());
        sink
    }

    fn write(&self, frames: &[u8]) {
        if let outcome @ Ok(()) = &mut *self.outcome.lock().unwrap_or_else(PoisonError::into_inner) {
            *outcome = { self.file }.write_all(frames);
        }
    }

    /// Starts the process with this number. Number 0 must be among them.
    pub fn process<K>(&'a self, slot: u32, about: &meta::Process) -> ProcessSink<'a, K> {
        let mut process = self.resume(&Arc::new(Ids { slot, names: Mutex::default() }));
        process.define(about);
        process
    }

    /// Goes on with a process. Any number of threads may, each with tracks of its own.
    pub fn resume<K>(&'a self, ids: &Arc<Ids<K>>) -> ProcessSink<'a, K> {
        let (pending, columns, names) = Default::default();
        ProcessSink { sink: self, ids: ids.clone(), pending, columns, names }
    }

    /// Adds a sentence for users. `incomplete` says that events are missing.
    pub fn note(&self, text: String, incomplete: bool) {
        self.add_note(meta::Note { flags: if incomplete { meta::Note::INCOMPLETE } else { 0 }, text });
    }

    /// Adds a sentence on a file that is cut short, or cannot be read whole.
    pub fn note_damage(&self, text: String) {
        self.add_note(meta::Note { flags: meta::Note::INCOMPLETE | meta::Note::DAMAGED_SOURCE, text });
    }

    fn add_note(&self, note: meta::Note) {
        let mut bytes = Vec::new();
        note.append(&mut bytes, 0);
        self.write(&bytes);
    }

    pub fn finish(self) -> Result<(), Error> {
        self.outcome.into_inner().unwrap_or_else(PoisonError::into_inner).map_err(Error::io(self.dir))
    }
}

/// What all who write one process share.
pub struct Ids<K> {
    slot: u32,
    names: Mutex<FxHashMap<K, NameId>>,
}

/// One process. Its source knows a name by a `K`.
pub struct ProcessSink<'a, K> {
    sink: &'a Sink<'a>,
    ids: Arc<Ids<K>>,
    pending: Vec<u8>,
    columns: Columns,
    /// Those of the shared ones that it has used.
    names: FxHashMap<K, NameId>,
}

impl<K> ProcessSink<'_, K> {
    pub fn define(&mut self, definition: &impl Definition) {
        definition.append(&mut self.pending, self.ids.slot);
        self.flush(1 << 16);
    }

    fn flush(&mut self, above: usize) {
        if self.pending.len() > above {
            self.sink.write(&self.pending);
            self.pending.clear();
        }
    }

    /// The id of the name with this key. The first time, `make` gives its definition.
    #[inline]
    pub fn name(&mut self, key: K, make: impl FnOnce() -> meta::Name) -> NameId
    where
        K: Hash + Eq + Clone,
    {
        self.names.get(&key).copied().unwrap_or_else(|| self.new_name(key, make))
    }

    #[cold]
    fn new_name(&mut self, key: K, make: impl FnOnce() -> meta::Name) -> NameId
    where
        K: Hash + Eq + Clone,
    {
        let mut shared = self.ids.names.lock().unwrap_or_else(PoisonError::into_inner);
        let next = NameId(shared.len() as u32 + 1);
        let id = *shared.entry(key.clone()).or_insert(next);
        drop(shared);
        self.names.insert(key, id);
        if id == next {
            self.define(&meta::Name { id, ..make() });
        }
        id
    }

    /// Tracks are numbered from 0, and those that are otherwise alike are shown in that order.
    pub fn track(
        &mut self,
        number: usize,
        name: &str,
        kind: TrackKind,
        device: u32,
        system_id: u64,
    ) -> TrackBuilder {
        let id = TrackId(number as u32 + 1);
        self.define(&meta::Track { id, kind, device, system_id, name: name_from_bytes(name.as_bytes()) });
        TrackBuilder::new(id, kind)
    }

    #[inline(always)]
    pub fn event(&mut self, track: &mut TrackBuilder, time: LocalNs, event: Event) {
        if track.must_cut_before(&event, CHUNK_EVENTS) {
            self.end_chunk(track);
        }
        track.push(time, event);
    }

    #[inline]
    pub fn detail(&mut self, track: &mut TrackBuilder, time: LocalNs, detail: Detail) {
        self.event(track, time, Event::Detail(detail));
    }

    /// Each track needs this after its last event.
    #[inline(never)]
    pub fn end_chunk(&mut self, track: &mut TrackBuilder) {
        track.encode(&mut self.columns, &mut self.pending, self.ids.slot);
        self.flush(1 << 16);
    }

    /// Writes what it has, for [`Sink::resume`] to go on from.
    pub fn pause(mut self) -> Arc<Ids<K>> {
        self.flush(0);
        self.ids
    }

    /// `is_whole` says that the process ended cleanly.
    pub fn finish(mut self, is_whole: bool) {
        if is_whole {
            frame::append(&mut self.pending, FrameKind::End, self.ids.slot, &[], &[]);
        }
        self.flush(0);
    }
}

/// A definition that has no source place, and no id yet.
pub fn plain_name(text: &str, category: Category) -> meta::Name {
    meta::Name {
        id: NameId::NONE,
        category,
        line: 0,
        text: name_from_bytes(text.as_bytes()),
        file: String::new(),
    }
}
