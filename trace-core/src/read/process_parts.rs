//! Gathers the frames of one process, and assembles a [`Process`] from them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::axis::Axis;
use super::chunk::Chunk;
use super::names::Names;
use super::problem::{Problem, ProblemLog};
use super::process::Process;
use super::samples::SampleParts;
use super::scan::ListedFrame;
use super::source::FrameRef;
use super::track::{IndexCache, ProcessContext, Track};
use crate::files::FileTotals;
use crate::format::Definition;
use crate::format::frame::FrameKind;
use crate::format::tile_key::TileKey;
use crate::format::time_table::TimeTable;
use crate::let_go::TrackSums;
use crate::model::meta;
use crate::text::mix;
use crate::{LocalNs, Malformed, NameId, TIME_LIMIT, TrackId, TrackKind};

/// What the frames of one process have said so far.
#[derive(Default)]
pub(super) struct ProcessParts {
    pub meta: meta::Process,
    names: Vec<meta::Name>,
    pub tracks: BTreeMap<TrackId, meta::Track>,
    pub chunks: BTreeMap<TrackId, Vec<Chunk>>,
    tiles: HashMap<TrackId, HashMap<TileKey, FrameRef>>,
    sum_frames: HashMap<TrackId, Vec<FrameRef>>,
    communicators: Vec<meta::Communicator>,
    devices: BTreeMap<u32, meta::Device>,
    clock_syncs: Vec<meta::ClockSync>,
    notes: Vec<meta::Note>,
    totals: BTreeMap<TrackId, BTreeMap<NameId, meta::Totals>>,
    file_totals: Vec<FileTotals>,
    samples: SampleParts,
    pub exit: Option<meta::Exit>,
    alive: Option<meta::Alive>,
    /// The last time at which a sign of life found a region open.
    open_until: LocalNs,
    pub finished: bool,
    fingerprint: u64,
}

/// What a process needs to know of the file that holds it.
pub(super) struct ProcessOrigin<'a> {
    pub path: &'a Path,
    pub number_in_file: u32,
    /// Whether the file has a directory, and so has all of its tiles.
    pub is_indexed: bool,
    pub index_cache: Option<IndexCache>,
    pub problems: &'a Arc<ProblemLog>,
}

fn check_time(time: LocalNs) -> Result<(), Malformed> {
    if time < TIME_LIMIT { Ok(()) } else { Err(Malformed("its time is impossible")) }
}

impl ProcessParts {
    /// The parts of a process that left a time table: totals, and no events.
    pub fn from_time_table(table: TimeTable) -> Self {
        let mut parts = Self {
            meta: table.process,
            notes: table.notes,
            exit: table.status.map(|status| meta::Exit { time: 0, signal: 0, status }),
            finished: table.finished,
            ..Self::default()
        };
        for (track, rows) in table.threads {
            for row in rows {
                let name = NameId(parts.names.len() as u32 + 1);
                parts.names.push(meta::Name::classified(name, row.name, row.category));
                parts.add_totals(meta::Totals { track: track.id, name, ..row.totals });
            }
            parts.tracks.insert(track.id, track);
        }
        parts
    }

    /// Takes in what the head of one frame says.
    pub fn add_frame(&mut self, kind: FrameKind, listed: ListedFrame) -> Result<(), Malformed> {
        // The index adds nothing to the events.
        if !matches!(kind, FrameKind::Tile | FrameKind::Directory) {
            self.fingerprint = mix(self.fingerprint ^ u64::from(listed.frame.header.crc()));
        }
        if kind.is_of_sampler() {
            return self.samples.add_frame(kind, listed);
        }
        let ListedFrame { frame, head } = listed;
        match kind {
            FrameKind::Process => self.meta = Definition::parse(&head)?,
            FrameKind::Name => self.names.push(Definition::parse(&head)?),
            FrameKind::Communicator => self.communicators.push(Definition::parse(&head)?),
            FrameKind::LargeCommunicator => self.communicators.push(meta::Communicator::parse_large(&head)?),
            FrameKind::ClockSync => self.clock_syncs.push(Definition::parse(&head)?),
            FrameKind::Note => self.notes.push(Definition::parse(&head)?),
            FrameKind::FileTotals => self.file_totals.push(Definition::parse(&head)?),
            FrameKind::Totals => self.add_totals(Definition::parse(&head)?),
            FrameKind::Alive => self.add_sign_of_life(Definition::parse(&head)?)?,
            FrameKind::Track => {
                let track = meta::Track::parse(&head)?;
                self.tracks.insert(track.id, track);
            }
            FrameKind::Device => {
                let device = meta::Device::parse(&head)?;
                self.devices.insert(device.id, device);
            }
            FrameKind::Chunk => {
                let chunk = Chunk::new(frame, &head)?;
                let track = TrackId(chunk.head.track.get());
                // Where tracks are many, most have one chunk.
                self.chunks.entry(track).or_insert_with(|| Vec::with_capacity(1)).push(chunk);
            }
            FrameKind::TrackSums => {
                self.sum_frames.entry(TrackSums::parse_head(&head)?).or_default().push(frame)
            }
            FrameKind::Tile => {
                let (track, key) = TileKey::parse(&head)?;
                self.tiles.entry(track).or_default().insert(key, frame);
            }
            FrameKind::Exit => {
                let exit = meta::Exit::parse(&head)?;
                check_time(exit.time)?;
                self.exit = Some(exit);
            }
            FrameKind::End => self.finished = true,
            // A directory only repeats other frames.
            _ => {}
        }
        Ok(())
    }

    fn add_totals(&mut self, totals: meta::Totals) {
        self.totals.entry(totals.track).or_default().insert(totals.name, totals);
    }

    fn add_sign_of_life(&mut self, alive: meta::Alive) -> Result<(), Malformed> {
        check_time(alive.time)?;
        if alive.has_open_regions {
            self.open_until = self.open_until.max(alive.time);
        }
        if self.alive.is_none_or(|known| known.time <= alive.time) {
            self.alive = Some(alive);
        }
        Ok(())
    }

    /// How many tracks the frames so far have defined or filled, whichever is more.
    pub fn track_count(&self) -> usize {
        self.tracks.len().max(self.chunks.len()).max(self.samples.thread_count())
    }

    /// Whether the frames have defined neither a track nor any sampling.
    pub fn is_blank(&self) -> bool {
        self.tracks.is_empty() && self.chunks.is_empty() && !self.samples.is_sampled()
    }

    /// Whether a note says that the recording stopped or lost events.
    pub fn has_note_of_loss(&self) -> bool {
        self.notes.iter().any(|note| note.is_incomplete() && !note.is_about_device_work())
    }

    /// Assembles the process, and adds its notes to the run's problems.
    pub fn into_process(mut self, origin: ProcessOrigin) -> Process {
        let last_event = self.chunks.values().flatten().map(|chunk| chunk.head.end.get()).max();
        let context = Arc::new(ProcessContext {
            path: origin.path.into(),
            names: Names::new(std::mem::take(&mut self.names)),
            horizon: last_event.map_or(0, |last| last.max(self.open_until)),
            problems: origin.problems.clone(),
            index_cache: origin.index_cache,
        });
        self.define_undefined_tracks();
        let tracks = self.take_tracks(&context, origin.is_indexed);
        let lacks_device_work = self.notes.iter().any(meta::Note::is_about_device_work);
        for note in self.notes {
            origin.problems.add(Problem::in_file(note.into(), origin.path));
        }
        let mut process = Process {
            meta: self.meta,
            tracks,
            samples: None,
            helpers: std::mem::take(&mut self.samples.helpers),
            file_totals: self.file_totals,
            communicators: self.communicators,
            places: BTreeMap::new(),
            devices: self.devices,
            lacks_device_work,
            clock_syncs: self.clock_syncs,
            finished: self.finished,
            running: false,
            fate: None,
            exit: self.exit,
            alive: self.alive,
            table_ns: None,
            number_in_file: origin.number_in_file,
            fingerprint: self.fingerprint,
            clock: 0,
            axis: Axis::default(),
            lookups: Default::default(),
            context,
        };
        match self.samples.finish(origin.path, origin.problems) {
            Some(sampled) => process.attach_samples(sampled),
            None => process.sort_tracks(),
        }
        process
    }

    /// Makes up a definition for each track that has chunks, and whose own definition is lost.
    fn define_undefined_tracks(&mut self) {
        for (&id, chunks) in &self.chunks {
            let kind = if chunks[0].head.is_unordered() { TrackKind::Async } else { TrackKind::Thread };
            let name = format!("track {}", id.0);
            self.tracks.entry(id).or_insert(meta::Track { id, kind, device: 0, system_id: 0, name });
        }
    }

    /// Assembles the tracks that are defined.
    fn take_tracks(&mut self, context: &Arc<ProcessContext>, is_indexed: bool) -> Vec<Track> {
        let mut tracks = Vec::with_capacity(self.tracks.len());
        for (id, meta) in std::mem::take(&mut self.tracks) {
            let chunks = self.chunks.remove(&id).unwrap_or_default();
            let mut track = Track::new(meta, chunks, context.clone());
            track.totals = self.totals.remove(&id).unwrap_or_default().into_values().collect();
            track.sum_frames = self.sum_frames.remove(&id).unwrap_or_default();
            if is_indexed {
                track.tiles = self.tiles.remove(&id).unwrap_or_default().into();
            }
            tracks.push(track);
        }
        tracks
    }
}
