//! Answering from files on this machine.

use std::collections::HashMap;
use std::fs::DirEntry;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rayon::prelude::*;
use trace_analysis::{Points, Series};
use trace_convert::{Native, is_named_like_a_trace};
use trace_core::read::{Cancel, Options, Process, Run, TrackIndex};

use crate::{Answer, Failure, Outcome, Progress, Query, Study, lock};

/// Correcting the clocks reads every message. A run with more records than this is first shown without.
const QUICK_TO_ALIGN: u64 = 20_000_000;
/// A study, or all queries, take at most this many cores, since a login node's are shared.
const CORES: usize = 16;

pub struct Local {
    pub run: Arc<Run>,
    pub options: Options,
    /// Whether its clocks have yet to be corrected.
    pub is_rough: bool,
    paths: Vec<PathBuf>,
    points: Mutex<HashMap<TrackIndex, Arc<Points>>>,
}

/// No shell has read a path that is typed in the window, or sent to another machine.
pub fn from_home(path: &Path) -> PathBuf {
    let below = path.strip_prefix("~").ok().filter(|_| !Path::new("~").exists());
    below.zip(std::env::home_dir()).map_or(path.into(), |(below, home)| home.join(below))
}

/// What changes when a run grows.
fn extent_of(run: &Run) -> Vec<(PathBuf, bool, u64)> {
    let records = |process: &Process| process.tracks.iter().map(|track| track.records()).sum();
    run.processes()
        .iter()
        .map(|process| (process.path().into(), process.finished, records(process)))
        .collect()
}

/// A fault of ours must not take the window with it.
fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, Failure> {
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    result
        .unwrap_or_else(|_| Err("rtrace failed to read this; please report it".into()))
        .map_err(Failure::Refused)
}

/// Runs `work` on threads of its own, which give way to those that make the picture.
fn in_background<T: Send>(
    cancel: &Cancel,
    work: impl FnOnce() -> Result<T, String> + Send,
) -> Result<T, Failure> {
    let (cores, heeded) = (std::thread::available_parallelism().map_or(1, usize::from), cancel.clone());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores.min(CORES)).start_handler(move |_| {
        heeded.heed();
        // Elsewhere a priority is the whole process's.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(None, 19);
    });
    let result =
        guarded(|| pool.build().map_err(|cause| format!("cannot start a thread: {cause}"))?.install(work));
    if cancel.is_set() { Err(Failure::Cancelled) } else { result }
}

impl Local {
    /// How many queries are answered at once. Two at least, so that one track's index being built does not hold
    /// up all the others.
    pub fn width() -> usize {
        std::thread::available_parallelism().map_or(2, usize::from).clamp(2, CORES)
    }

    /// With `patience`, it waits for the first trace to appear.
    pub fn open_in_time(
        paths: &[PathBuf],
        options: &Options,
        hurry: bool,
        patience: Option<&Cancel>,
        progress: &Progress,
    ) -> Result<Self, Failure> {
        // A process writes its first frames just after it has made its file.
        let is_trace = |entry: DirEntry| {
            is_named_like_a_trace(&entry.path()) && entry.metadata().is_ok_and(|about| about.len() > 0)
        };
        let is_empty = |path: PathBuf| {
            path.read_dir().map_or(!path.exists(), |entries| !entries.flatten().any(is_trace))
        };
        loop {
            let is_awaited = patience.is_some_and(|cancel| !cancel.is_set())
                && paths.iter().map(|path| from_home(path)).all(is_empty);
            match Self::open(paths, options.clone(), hurry, progress) {
                Err(_) if is_awaited => std::thread::sleep(Duration::from_millis(500)),
                opened => return opened,
            }
        }
    }

    /// With `hurry`, a long run may open with its clocks uncorrected.
    fn open(paths: &[PathBuf], options: Options, hurry: bool, progress: &Progress) -> Result<Self, Failure> {
        let paths: Vec<PathBuf> = paths.iter().map(|path| from_home(path)).collect();
        let native =
            || Native::of(&paths, &options, progress)?.adopted_by(|paths| Run::open(paths, &options));
        let mut run = guarded(|| native().map_err(|error| error.to_string()))?;
        let records: u64 = extent_of(&run).iter().map(|process| process.2).sum();
        let is_rough = hurry && run.clocks().len() > 1 && records > QUICK_TO_ALIGN;
        if !is_rough {
            trace_analysis::align(&mut run);
        }
        Ok(Self { run: Arc::new(run), options, is_rough, paths, points: Mutex::default() })
    }

    /// The run as it is now, with its clocks corrected, unless nothing has changed.
    pub fn reopen(&self, cancel: &Cancel) -> Result<Option<Self>, Failure> {
        in_background(cancel, || {
            let open = |hurry| Self::open(&self.paths, self.options.clone(), hurry, &Progress::default());
            let mut now = open(!self.is_rough).map_err(|failure| failure.to_string())?;
            if !self.is_rough && extent_of(&now.run) == extent_of(&self.run) {
                return Ok(None);
            }
            if std::mem::take(&mut now.is_rough) {
                Arc::get_mut(&mut now.run).into_iter().for_each(trace_analysis::align);
            }
            Ok(Some(now))
        })
    }

    /// Those of a track, once [`Study::Series`] has found it to have any.
    pub fn points(&self, track: TrackIndex) -> Option<Arc<Points>> {
        lock(&self.points).get(&track).cloned()
    }

    /// Reads the series now, so that no query has to.
    fn sum_up(&self, series: &[Series], cancel: &Cancel) {
        let mut tracks = Vec::from_iter(series.iter().map(|one| one.id.track));
        tracks.dedup();
        tracks.retain(|&track| self.points(track).is_none());
        let found: Vec<_> = tracks
            .into_par_iter()
            .map(|track| (track, Arc::new(Points::of(self.run.track(track).1))))
            .collect();
        if !cancel.is_set() {
            lock(&self.points).extend(found);
        }
    }

    pub fn answer(&self, query: &Query) -> Result<Answer, Failure> {
        guarded(|| {
            query.is_valid(&self.run).then(|| query.answer(self)).ok_or("that is not in this run".into())
        })
    }

    pub fn study(&self, study: &Study, cancel: &Cancel) -> Result<Outcome, Failure> {
        in_background(cancel, || {
            let outcome = study.outcome(self)?;
            if let Outcome::Series(series) = &outcome {
                self.sum_up(series, cancel);
            }
            Ok(outcome)
        })
    }
}
