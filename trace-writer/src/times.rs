//! The time table's file. It is rewritten now and then, so that a killed job leaves one too.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use trace_core::times::{Row, SUFFIX, TimeTable};
use trace_core::{TrackId, TrackKind, meta};

use crate::names;
use crate::sys::files;
use crate::tally::Snapshot;

/// Threads that end after this many others share one part of the table, which bounds its memory.
const SEPARATE_THREADS: usize = 1024;

pub struct TimesFile {
    pub path: PathBuf,
    pub process: meta::Process,
    ended: Vec<(meta::Track, Snapshot)>,
    created: Instant,
    written: Instant,
}

impl TimesFile {
    /// Creates an empty table in `dir`. No file is replaced.
    pub fn create(dir: &Path, stem: &str, process: &meta::Process) -> io::Result<Self> {
        let (_, path) = files::create_new(dir, stem, SUFFIX)?;
        let now = Instant::now();
        let mut file = Self { path, process: process.clone(), ended: Vec::new(), created: now, written: now };
        file.write(&[], false).inspect_err(|_| drop(fs::remove_file(&file.path)))?;
        Ok(file)
    }

    pub fn add_ended(&mut self, (track, figures): (meta::Track, Snapshot)) {
        if self.ended.len() == SEPARATE_THREADS {
            let name = "other threads that ended".into();
            let rest =
                meta::Track { id: TrackId(u32::MAX), kind: TrackKind::Thread, device: 0, system_id: 0, name };
            self.ended.push((rest, Snapshot::default()));
        }
        match self.ended.get_mut(SEPARATE_THREADS) {
            Some((_, rest)) => rest.absorb(&figures),
            None => self.ended.push((track, figures)),
        }
    }

    /// Whether the file is older than a tenth of the run, up to a minute.
    pub fn is_stale(&self) -> bool {
        self.written.elapsed()
            >= (self.created.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_secs(60))
    }

    /// Replaces the table with that of the ended threads and the `running` ones, whole or not at all.
    pub fn write(&mut self, running: &[(meta::Track, Snapshot)], finished: bool) -> io::Result<()> {
        self.written = Instant::now();
        let text = self.table(running, finished).to_string();
        files::check_size_limit(text.len() as u64)?;
        let partial = self.path.with_added_extension("partial");
        let written = File::create_new(&partial)?.write_all(text.as_bytes());
        written
            .and_then(|()| fs::rename(&partial, &self.path))
            .inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    fn table(&self, running: &[(meta::Track, Snapshot)], finished: bool) -> TimeTable {
        let mut all: Vec<_> = self.ended.iter().chain(running).collect();
        all.sort_by_key(|(track, _)| track.id);
        let extents = || all.iter().filter_map(|(_, figures)| figures.extent);
        let (first, horizon) =
            (extents().map(|extent| extent.0).min(), extents().map(|extent| extent.1).max());
        let thread = |&(track, figures): &&(meta::Track, Snapshot)| {
            let row = |(name, totals)| {
                names::get(name).map(|name| Row { name: name.text.clone(), category: name.category, totals })
            };
            let mut rows: Vec<Row> =
                figures.totals_until(horizon.unwrap_or(0)).into_iter().filter_map(row).collect();
            rows.sort_by(|a, b| a.name.cmp(&b.name));
            (track.clone(), rows)
        };
        let sum = |figure: fn(&Snapshot) -> u64| all.iter().map(|(_, figures)| figure(figures)).sum::<u64>();
        let notes = [
            (sum(|figures| figures.repairs), 0, "leaves that were stray or missing, and were repaired"),
            (sum(|figures| figures.dropped), meta::Note::INCOMPLETE, "events that were dropped"),
        ];
        let notes = notes.into_iter().filter(|&(count, ..)| count > 0);
        TimeTable {
            process: self.process.clone(),
            duration_ns: horizon.zip(first).map_or(0, |(last, first)| last - first),
            notes: notes
                .map(|(count, flags, what)| meta::Note { flags, text: format!("{what}: {count}") })
                .collect(),
            threads: all.iter().map(thread).collect(),
            finished,
        }
    }
}
