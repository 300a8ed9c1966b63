//! One file's frames, sorted into processes and tracks.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Error;
use super::clocks::Axis;
use super::error::Problems;
use super::names::Names;
use super::recover::{self, Rings};
use super::scan::{self, Listed, Listing};
use super::source::{FrameRef, Source};
use super::track::{Chunk, Shared, Track};
use crate::frame::FrameKind;
use crate::meta::{self, Definition};
use crate::times::TimeTable;
use crate::zoom::TileKey;
use crate::{LocalNs, MAX_TRACKS, Malformed, NameId, RunNs, TrackId, TrackKind, text};

/// One recorded process.
pub struct Process {
    /// Who it was.
    pub meta: meta::Process,
    /// Its threads from the main one on, then its other tracks by device and stream.
    pub tracks: Vec<Track>,
    /// The communicators that its messages refer to.
    pub communicators: Vec<meta::Communicator>,
    /// Readings of its clock beside others.
    pub clock_syncs: Vec<meta::ClockSync>,
    /// Whether it ended cleanly.
    pub finished: bool,
    /// Whether it is known to be writing still.
    pub running: bool,
    /// If it left a time table in place of events, the time from its first event to its last.
    pub table_ns: Option<u64>,
    /// Its number within its file.
    pub(crate) slot: u32,
    /// Its clock's index in [`super::Run::clocks`].
    pub clock: usize,
    pub(crate) axis: Axis,
    pub(super) shared: Arc<Shared>,
}

impl Process {
    /// The names that its events refer to.
    pub fn names(&self) -> &Names {
        &self.shared.names
    }

    /// The file that holds it.
    pub fn path(&self) -> &Path {
        &self.shared.path
    }

    /// The times of its first and last event, if it has any.
    pub fn extent(&self) -> Option<(LocalNs, LocalNs)> {
        let first = self.tracks.iter().filter_map(Track::extent).map(|(start, _)| start).min()?;
        Some((first, self.shared.horizon))
    }

    /// How many records its chunks hold.
    pub fn records(&self) -> u64 {
        self.tracks.iter().map(Track::records).sum()
    }

    /// A time in its file, on the run's axis.
    pub fn run_from_local(&self, time: LocalNs) -> RunNs {
        self.axis.run_from_local(time)
    }

    /// The nearest time in its file to one on the run's axis.
    pub fn local_from_run(&self, time: RunNs) -> LocalNs {
        self.axis.local_from_run(time)
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        match self.meta.pid {
            0 if self.meta.is_imported() => format!("rank {}", self.meta.rank),
            pid => format!("rank {} (pid {pid})", self.meta.rank),
        }
    }
}

/// A process while its frames are being sorted.
#[derive(Default)]
struct Parts {
    meta: meta::Process,
    names: Vec<meta::Name>,
    tracks: BTreeMap<TrackId, meta::Track>,
    chunks: BTreeMap<TrackId, Vec<Chunk>>,
    tiles: HashMap<TrackId, HashMap<TileKey, FrameRef>>,
    communicators: Vec<meta::Communicator>,
    clock_syncs: Vec<meta::ClockSync>,
    notes: Vec<meta::Note>,
    totals: BTreeMap<TrackId, BTreeMap<NameId, meta::Totals>>,
    finished: bool,
}

impl Parts {
    fn absorb(&mut self, kind: FrameKind, Listed { frame, head }: Listed) -> Result<(), Malformed> {
        match kind {
            FrameKind::Process => self.meta = Definition::parse(&head)?,
            FrameKind::Name => self.names.push(Definition::parse(&head)?),
            FrameKind::Communicator => self.communicators.push(Definition::parse(&head)?),
            FrameKind::ClockSync => self.clock_syncs.push(Definition::parse(&head)?),
            FrameKind::Note => self.notes.push(Definition::parse(&head)?),
            FrameKind::Track => {
                let track = meta::Track::parse(&head)?;
                self.tracks.insert(track.id, track);
            }
            FrameKind::Totals => {
                let totals = meta::Totals::parse(&head)?;
                self.totals.entry(totals.track).or_default().insert(totals.name, totals);
            }
            FrameKind::Chunk => {
                let chunk = Chunk::new(frame, &head)?;
                self.chunks.entry(TrackId(chunk.head.track.get())).or_default().push(chunk);
            }
            FrameKind::Tile => {
                let (track, key) = TileKey::parse(&head)?;
                self.tiles.entry(track).or_default().insert(key, frame);
            }
            FrameKind::End => self.finished = true,
            FrameKind::Directory => {}
        }
        Ok(())
    }

    fn into_process(
        mut self,
        slot: u32,
        indexed: bool,
        file: &Opening,
        cache: Option<(PathBuf, u64)>,
    ) -> Process {
        let shared = Arc::new(Shared {
            path: file.path.into(),
            names: Names::new(self.names),
            horizon: self.chunks.values().flatten().map(|chunk| chunk.head.end.get()).max().unwrap_or(0),
            problems: file.problems.clone(),
            cache,
        });
        for (&id, chunks) in &self.chunks {
            let kind = if chunks[0].head.is_unordered() { TrackKind::Async } else { TrackKind::Thread };
            let name = format!("track {}", id.0);
            self.tracks.entry(id).or_insert(meta::Track { id, kind, device: 0, system_id: 0, name });
        }
        let mut tracks = Vec::new();
        for (id, meta) in self.tracks {
            let mut track = Track::new(meta, self.chunks.remove(&id).unwrap_or_default(), shared.clone());
            track.totals = self.totals.remove(&id).unwrap_or_default().into_values().collect();
            if indexed {
                track.tiles.get_or_init(|| self.tiles.remove(&id).unwrap_or_default());
            }
            tracks.push(track);
        }
        // Thread ids count up from the process's own, and wrap.
        let pid = u64::from(self.meta.pid);
        let age = |track: &Track| track.meta.system_id.wrapping_sub(if track.is_nested() { pid } else { 0 });
        tracks.sort_by_key(|track| (track.meta.kind, track.meta.device, age(track)));
        for note in self.notes {
            file.problem(&note.text, note.flags & meta::Note::INCOMPLETE != 0);
        }
        Process {
            meta: self.meta,
            tracks,
            communicators: self.communicators,
            clock_syncs: self.clock_syncs,
            finished: self.finished,
            running: false,
            table_ns: None,
            slot,
            clock: 0,
            axis: Axis::default(),
            shared,
        }
    }
}

/// Parses a frame's head as opening would, and gives its chunk if it is one.
pub fn parse(kind: FrameKind, listed: &Listed) -> Result<Option<Chunk>, Malformed> {
    let mut parts = Parts::default();
    parts.absorb(kind, listed.clone())?;
    Ok(parts.chunks.into_values().flatten().next())
}

/// A file with all that its writer left behind.
pub struct Loaded {
    pub processes: Vec<Process>,
    pub rings: Rings,
    /// The frames made from the rings, which the file does not hold yet.
    pub recovered: Arc<Source>,
    /// Where the file's last whole frame ends.
    pub end: u64,
    pub indexed: bool,
    pub damaged: bool,
    /// Whether the file ends before its rings begin.
    pub has_gap: bool,
    pub damage_in_rings: Option<String>,
}

/// A file that is being opened.
pub struct Opening<'a> {
    pub path: &'a Path,
    pub cache: Option<&'a Path>,
    pub problems: &'a Arc<Problems>,
}

impl Opening<'_> {
    fn problem(&self, text: &str, incomplete: bool) {
        self.problems.add(format!("{}: {text}", self.path.display()), incomplete);
    }

    /// The process that left this table.
    pub fn process_of(&self, table: TimeTable) -> Process {
        let mut parts =
            Parts { meta: table.process, notes: table.notes, finished: table.finished, ..Parts::default() };
        for (track, rows) in table.threads {
            for row in rows {
                let id = NameId(parts.names.len() as u32 + 1);
                parts.names.push(meta::Name {
                    id,
                    category: row.category,
                    line: 0,
                    text: row.name,
                    file: String::new(),
                });
                parts
                    .totals
                    .entry(track.id)
                    .or_default()
                    .insert(id, meta::Totals { track: track.id, name: id, ..row.totals });
            }
            parts.tracks.insert(track.id, track);
        }
        let process =
            Process { table_ns: Some(table.duration_ns), ..parts.into_process(0, false, self, None) };
        if !process.finished {
            let fate = "is still running or did not finish cleanly, or the file is cut short; its last calls may be missing";
            self.problem(&format!("{} {fate}", process.label()), true);
        }
        process
    }

    pub fn load(&self) -> Result<Loaded, Error> {
        let source = Source::file(self.path);
        let header = scan::file_header(self.path, &source)?;
        // Before the scan, so that the writer cannot move events from them to where it has passed.
        let rings = Rings::find(self.path, header.file_id.get());
        let tail = rings.read();
        let listing = scan::list(&source, header.directory.get()).map_err(Error::io(self.path))?;
        let (end, indexed) = (listing.end, listing.indexed);
        let cut = header.directory != 0 && !indexed;
        if cut {
            self.problem("the file is cut short or damaged: its index is missing", true);
        }
        let damaged = cut || !listing.damaged.is_empty();
        let mut parts = BTreeMap::new();
        self.sort(listing, &mut parts)?;

        let first = parts.entry(0).or_default();
        let (mut frames, mut damage_in_rings, mut has_gap) = (Vec::new(), None, false);
        if let Some((path, tail)) = tail.filter(|_| !first.finished && !indexed) {
            let thread = |id| first.tracks.get(&id).map_or(TrackKind::Thread, |track| track.kind);
            if let Err(cause) =
                tail.and_then(|tail| recover::drain(tail, &first.chunks, thread, &mut frames, &mut has_gap))
            {
                let text = format!("its last events, in {}, cannot be read: {cause}", path.display());
                self.problem(damage_in_rings.insert(text), true);
            }
        }
        let recovered = Arc::new(Source::Memory(frames));
        self.sort(scan::walk(&recovered, Listing::default()).map_err(Error::io(self.path))?, &mut parts)?;

        let mut processes = Vec::new();
        for (slot, parts) in parts {
            let stopped = parts.notes.iter().any(|note| note.flags & meta::Note::INCOMPLETE != 0);
            let key = text::mix(header.file_id.get()) ^ u64::from(slot);
            let cache = self.cache.filter(|_| !matches!(rings, Rings::InUse(_))).map(|dir| (dir.into(), key));
            let mut process = parts.into_process(slot, indexed, self, cache);
            if !process.finished {
                process.running = matches!(rings, Rings::InUse(_));
                let fate = match &rings {
                    Rings::InUse(_) => "is still running; what it has recorded so far is here",
                    _ if stopped && !has_gap => {
                        "stopped recording early; what it recorded until then is here"
                    }
                    _ if indexed || matches!(rings, Rings::Left(_)) => {
                        "did not finish cleanly (a signal, a crash, _exit or exec); what it recorded until then is here"
                    }
                    _ => "did not finish cleanly, or the file is cut short; its last events may be missing",
                };
                self.problem(&format!("{} {fate}", process.label()), true);
            }
            processes.push(process);
        }
        Ok(Loaded { processes, rings, recovered, end, indexed, damaged, has_gap, damage_in_rings })
    }

    fn sort(&self, listing: Listing, parts: &mut BTreeMap<u32, Parts>) -> Result<(), Error> {
        for range in listing.damaged {
            self.problem(&scan::damage_in(&range), true);
        }
        for listed in listing.frames {
            let (header, offset) = (listed.frame.header, listed.frame.offset);
            match header.kind() {
                Ok(kind) if header.is_known() => {
                    let process = parts.entry(header.process()).or_default();
                    if let Err(cause) = process.absorb(kind, listed) {
                        self.problem(&format!("the frame at byte {offset} is damaged: {cause}"), true);
                    }
                    if process.tracks.len().max(process.chunks.len()) > MAX_TRACKS {
                        return Err(Error::TooManyTracks(self.path.into()));
                    }
                }
                _ if header.is_required() => {
                    return Err(Error::UnknownFrame { path: self.path.into(), offset });
                }
                _ => {}
            }
        }
        Ok(())
    }
}
