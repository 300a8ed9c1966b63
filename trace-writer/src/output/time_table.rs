//! The time table's file. It is rewritten now and then, so that a killed job leaves one too.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use trace_core::format::time_table::{SUFFIX, TimeTable, TimeTableRow};
use trace_core::{LocalNs, TrackId, TrackKind, meta};

use super::names;
use super::totals::{Extent, Figures};
use crate::sys::{files, memory};

/// Threads that end after this many others share one part of the table, which bounds its memory.
const SEPARATE_THREADS: usize = 1024;
/// More than a row takes on its way to becoming text.
const BYTES_PER_ROW: usize = 2048;
/// The file is stale once it is older than the run's age divided by this, within the two limits below.
const STALENESS_DIVISOR: u32 = 10;
const SHORTEST_LIFE: Duration = Duration::from_millis(100);
const LONGEST_LIFE: Duration = Duration::from_secs(60);

/// One track's part of the time table.
pub struct TrackFigures {
    pub track: meta::Track,
    pub figures: Figures,
}

/// How far a process has got when its table is written.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// Regions that are still open count up to this time.
    pub now: LocalNs,
    /// The process's exit status, once it is known.
    pub status: Option<u32>,
    /// Whether this is the final table, with all that the process did.
    pub is_finished: bool,
}

pub struct TimeTableFile {
    pub path: PathBuf,
    pub process: meta::Process,
    ended_threads: Vec<TrackFigures>,
    created: Instant,
    last_written: Instant,
}

impl TimeTableFile {
    /// Creates an empty table in `dir`. No file is replaced.
    pub fn create(dir: &Path, stem: &str, process: &meta::Process) -> io::Result<Self> {
        let (_, path) = files::create_new(dir, stem, SUFFIX)?;
        let now = Instant::now();
        let mut file = Self {
            path,
            process: process.clone(),
            ended_threads: Vec::new(),
            created: now,
            last_written: now,
        };
        if let Err(cause) = file.write(&[], Progress::default()) {
            let _ = fs::remove_file(&file.path);
            return Err(cause);
        }
        Ok(file)
    }

    /// Keeps the figures of a thread that has ended.
    pub fn add_ended(&mut self, thread: TrackFigures) {
        if self.ended_threads.len() == SEPARATE_THREADS {
            let name = "other threads that ended".into();
            let track =
                meta::Track { id: TrackId(u32::MAX), kind: TrackKind::Thread, device: 0, system_id: 0, name };
            self.ended_threads.push(TrackFigures { track, figures: Figures::default() });
        }
        match self.ended_threads.get_mut(SEPARATE_THREADS) {
            Some(others) => others.figures.absorb(&thread.figures),
            None => self.ended_threads.push(thread),
        }
    }

    /// Whether the file is due to be rewritten.
    pub fn is_stale(&self) -> bool {
        let life = (self.created.elapsed() / STALENESS_DIVISOR).clamp(SHORTEST_LIFE, LONGEST_LIFE);
        self.last_written.elapsed() >= life
    }

    /// Whether there is the memory to write the table, if the running tracks have so many rows.
    pub fn is_affordable(&self, running_rows: usize) -> bool {
        let ended_rows: usize = self.ended_threads.iter().map(|thread| thread.figures.totals.len()).sum();
        memory::has_room_for((ended_rows + running_rows) * BYTES_PER_ROW)
    }

    /// Replaces the table with that of the ended threads and the `running` tracks, whole or not at all.
    pub fn write(&mut self, running: &[TrackFigures], progress: Progress) -> io::Result<()> {
        self.last_written = Instant::now();
        let text = self.table(running, progress).to_string();
        files::check_size_limit(text.len() as u64)?;
        let partial = self.path.with_added_extension("partial");
        let written = File::create_new(&partial)?.write_all(text.as_bytes());
        let replaced = written.and_then(|()| fs::rename(&partial, &self.path));
        if replaced.is_err() {
            let _ = fs::remove_file(&partial);
        }
        replaced
    }

    fn table(&self, running: &[TrackFigures], progress: Progress) -> TimeTable {
        let mut parts: Vec<&TrackFigures> = self.ended_threads.iter().chain(running).collect();
        parts.sort_by_key(|part| part.track.id);

        let extents = parts.iter().filter_map(|part| part.figures.extent);
        let extent: Option<Extent> = extents.reduce(|all, next| all.joined_with(Some(next)));
        let mut horizon = extent.map_or(0, |extent| extent.last);
        if running.iter().any(|part| part.figures.has_open_regions()) {
            horizon = horizon.max(progress.now);
        }
        TimeTable {
            process: self.process.clone(),
            duration_ns: extent.map_or(0, |extent| horizon - extent.first),
            notes: notes_on_losses(&parts),
            threads: parts.iter().map(|part| (part.track.clone(), rows_of(&part.figures, horizon))).collect(),
            status: progress.status,
            finished: progress.is_finished,
        }
    }
}

/// A track's rows, by name, with its open regions counted up to `horizon`.
fn rows_of(figures: &Figures, horizon: LocalNs) -> Vec<TimeTableRow> {
    let mut rows = Vec::new();
    for (id, totals) in figures.totals_until(horizon) {
        if let Some(name) = names::get(id) {
            rows.push(TimeTableRow { name: name.text.clone(), category: name.category, totals });
        }
    }
    rows.sort_by(|left, right| left.name.cmp(&right.name));
    rows
}

fn notes_on_losses(parts: &[&TrackFigures]) -> Vec<meta::Note> {
    let mut notes = Vec::new();
    let repairs: u64 = parts.iter().map(|part| part.figures.repairs).sum();
    if repairs > 0 {
        let text = format!("leaves that were stray or missing, and were repaired: {repairs}");
        notes.push(meta::Note { flags: 0, text });
    }
    let dropped: u64 = parts.iter().map(|part| part.figures.dropped).sum();
    if dropped > 0 {
        let text = format!("events that were dropped: {dropped}");
        notes.push(meta::Note { flags: meta::Note::INCOMPLETE, text });
    }
    notes
}
