//! Writing a `.rtrace` file that holds many processes, from any number of threads.

use std::fs::File;
use std::hash::{BuildHasher, Hash, RandomState};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use trace_core::codec::builder::TrackBuilder;
use trace_core::codec::{CHUNK_EVENTS, Columns};
use trace_core::format::frame::{self, FileHeader, FrameKind};
use trace_core::meta::{self, Definition};
use trace_core::text::name_from_bytes;
use trace_core::{Detail, Event, LocalNs, NameId, TrackId, TrackKind};
use zerocopy::IntoBytes;

use crate::error::Error;

/// A process's frames are written to the file once more than this many bytes of them wait.
const FLUSH_BYTES: usize = 1 << 16;

/// A `.rtrace` file that is being written.
///
/// A failure to write is kept for [`Sink::finish`], so that the code that makes events need not check each.
pub struct Sink<'a> {
    file: &'a File,
    /// The first failure to write. Its lock also keeps the threads' frames apart.
    outcome: Mutex<io::Result<()>>,
    /// The folder that holds the file, which also takes temporary files.
    pub dir: &'a Path,
}

impl<'a> Sink<'a> {
    pub fn new(file: &'a File, dir: &'a Path) -> Self {
        let sink = Self { file, outcome: Mutex::new(Ok(())), dir };
        let random_id = RandomState::new().hash_one(0);
        sink.write(FileHeader::new(random_id).as_bytes());
        sink
    }

    fn write(&self, frames: &[u8]) {
        let mut outcome = self.outcome.lock().unwrap_or_else(PoisonError::into_inner);
        if outcome.is_ok() {
            let mut file = self.file;
            *outcome = file.write_all(frames);
        }
    }

    /// Starts the process that has the number `slot` in this file. Some process must have slot 0.
    pub fn begin_process<K>(&'a self, slot: u32, about: &meta::Process) -> ProcessSink<'a, K> {
        let mut process = self.resume_process(&Arc::new(ProcessIds { slot, names: Mutex::default() }));
        process.define(about);
        process
    }

    /// Goes on with a process that was paused. Any number of threads may, each with tracks of its own.
    pub fn resume_process<K>(&'a self, ids: &Arc<ProcessIds<K>>) -> ProcessSink<'a, K> {
        ProcessSink {
            sink: self,
            ids: ids.clone(),
            pending: Vec::new(),
            columns: Columns::default(),
            known_names: FxHashMap::default(),
        }
    }

    /// Adds a sentence for users about something that loses no events.
    pub fn note(&self, text: String) {
        self.write_note(meta::Note { flags: 0, text });
    }

    /// Adds a sentence for users about events that are missing.
    pub fn note_loss(&self, text: String) {
        self.write_note(meta::Note { flags: meta::Note::INCOMPLETE, text });
    }

    /// Adds a sentence for users about a source file that is cut short, or cannot be read whole.
    pub fn note_damage(&self, text: String) {
        self.write_note(meta::Note { flags: meta::Note::INCOMPLETE | meta::Note::DAMAGED_SOURCE, text });
    }

    fn write_note(&self, note: meta::Note) {
        let mut bytes = Vec::new();
        note.append(&mut bytes, 0);
        self.write(&bytes);
    }

    pub fn finish(self) -> Result<(), Error> {
        let outcome = self.outcome.into_inner().unwrap_or_else(PoisonError::into_inner);
        outcome.map_err(Error::io(self.dir))
    }
}

/// A way to a [`Sink`] for code that gives whole frames to each write.
struct WholeFrames<'a>(&'a Sink<'a>);

impl Write for WholeFrames<'_> {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        self.0.write(frames);
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What all threads that write one process share.
pub struct ProcessIds<K> {
    slot: u32,
    names: Mutex<FxHashMap<K, NameId>>,
}

/// One thread's way to write one process. `K` is the key by which the source knows a name.
pub struct ProcessSink<'a, K> {
    sink: &'a Sink<'a>,
    ids: Arc<ProcessIds<K>>,
    /// Frames that are not in the file yet.
    pending: Vec<u8>,
    columns: Columns,
    /// The shared names that this thread has used, which it can look up without the lock.
    known_names: FxHashMap<K, NameId>,
}

impl<K: Hash + Eq + Clone> ProcessSink<'_, K> {
    /// The id of the name with this key. The first time, `make` gives its definition.
    #[inline]
    pub fn name_id(&mut self, key: K, make: impl FnOnce() -> meta::Name) -> NameId {
        match self.known_names.get(&key) {
            Some(&id) => id,
            None => self.shared_name_id(key, make),
        }
    }

    /// The id of the name that this sink has already been asked for under `key`.
    pub fn known_name_id(&self, key: &K) -> Option<NameId> {
        self.known_names.get(key).copied()
    }

    #[cold]
    fn shared_name_id(&mut self, key: K, make: impl FnOnce() -> meta::Name) -> NameId {
        let mut shared = self.ids.names.lock().unwrap_or_else(PoisonError::into_inner);
        let unused_id = NameId(shared.len() as u32 + 1);
        let id = *shared.entry(key.clone()).or_insert(unused_id);
        drop(shared);
        self.known_names.insert(key, id);
        if id == unused_id {
            self.define(&meta::Name { id, ..make() });
        }
        id
    }
}

/// What a track's definition says, but for its id.
pub struct TrackInfo<'a> {
    pub name: &'a str,
    pub kind: TrackKind,
    pub device: u32,
    pub system_id: u64,
}

impl<K> ProcessSink<'_, K> {
    pub fn define(&mut self, definition: &impl Definition) {
        definition.append(&mut self.pending, self.ids.slot);
        self.flush_if_full();
    }

    fn flush_if_full(&mut self) {
        if self.pending.len() > FLUSH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.sink.write(&self.pending);
        self.pending.clear();
    }

    /// Defines a track. Tracks are numbered from 0, and those that are otherwise alike are shown in that order.
    pub fn begin_track(&mut self, number: usize, info: TrackInfo) -> TrackBuilder {
        let TrackInfo { name, kind, device, system_id } = info;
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

    /// Encodes the events that `track` holds. Each track needs this after its last event.
    #[inline(never)]
    pub fn end_chunk(&mut self, track: &mut TrackBuilder) {
        track.encode(&mut self.columns, &mut self.pending, self.ids.slot);
        self.flush_if_full();
    }

    /// Adds the whole frames that `write_frames` gives. Its arguments are the way to the file, and the process's number.
    pub fn add_frames(&mut self, write_frames: impl FnOnce(&mut dyn Write, u32) -> io::Result<()>) {
        self.flush();
        // The sink keeps a failure to write for `Sink::finish`, so none comes back here.
        let _ = write_frames(&mut WholeFrames(self.sink), self.ids.slot);
    }

    /// Writes all pending frames, and returns what [`Sink::resume_process`] needs.
    pub fn pause(mut self) -> Arc<ProcessIds<K>> {
        self.flush();
        self.ids
    }

    /// Ends the process. One that did not end cleanly gets no end frame.
    pub fn finish(mut self, has_ended_cleanly: bool) {
        if has_ended_cleanly {
            frame::append(&mut self.pending, FrameKind::End, self.ids.slot, &[], &[]);
        }
        self.flush();
    }
}
