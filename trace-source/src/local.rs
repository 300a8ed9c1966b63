//! Answering from files on this machine.

use std::fs::DirEntry;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use trace_analysis::base::{Liveness, liveness};
use trace_analysis::comms::fit_clocks;
use trace_convert::{Progress, is_named_like_a_trace};
use trace_core::LocalNs;
use trace_core::read::{Cancel, Options, Pick, Process, Run};

use crate::failure::Failure;
use crate::location::expand_home;
use crate::open::{ClockFit, RunFiles};
use crate::point_cache::PointCache;
use crate::query::{Answer, Query};
use crate::request::{AnyAnswer, AnyRequest, Context};
use crate::samples::SampleCache;

/// Fitting the clocks reads every message. A run with more records than this may first be shown without.
const MAX_RECORDS_FOR_QUICK_FIT: u64 = 20_000_000;
/// One analysis, or all queries together, take at most this many cores, since a login node's are shared.
const MAX_CORES: usize = 16;
/// How often to look for the first file of a job that has not started.
const FIRST_FILE_POLL: Duration = Duration::from_millis(500);

/// How long opening a run may take.
#[derive(Clone, Copy, Default)]
pub struct Timing<'a> {
    /// Whether a long run may open with its clocks not yet fitted.
    pub may_be_rough: bool,
    /// If given, opening waits for the first trace to appear, until this flag is set.
    pub wait_for_files: Option<&'a Cancel>,
}

/// A run that is open on this machine.
pub struct Local {
    pub run: Arc<Run>,
    /// Whether the run's clocks have yet to be fitted.
    pub is_rough: bool,
    paths: Vec<PathBuf>,
    options: Options,
    points: PointCache,
    samples: SampleCache,
}

impl Local {
    /// How many queries are answered at once. Two at least, so that building one track's index does not hold up
    /// all the others.
    pub fn width() -> usize {
        cores().max(2)
    }

    pub fn open(
        paths: &[PathBuf],
        options: &Options,
        timing: Timing,
        progress: &Progress,
    ) -> Result<Self, Failure> {
        loop {
            let paths: Vec<PathBuf> = paths.iter().map(|path| expand_home(path)).collect();
            let may_wait = timing.wait_for_files.is_some_and(|cancel| !cancel.is_set());
            let is_awaited = may_wait && paths.iter().all(|path| has_no_trace_yet(path));
            match open_by_dates(&paths, options, progress) {
                Ok(run) => {
                    let is_rough = timing.may_be_rough && is_slow_to_fit(&run);
                    return Self::new(run, is_rough, paths, options.clone());
                }
                Err(_) if is_awaited => std::thread::sleep(FIRST_FILE_POLL),
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Fits the clocks of `run`, unless it is to stay rough.
    fn new(mut run: Run, is_rough: bool, paths: Vec<PathBuf>, options: Options) -> Result<Self, Failure> {
        if !is_rough {
            fit_clocks(&mut run)?;
        }
        let samples = SampleCache::new(&run);
        Ok(Self { run: Arc::new(run), is_rough, paths, options, points: PointCache::default(), samples })
    }

    /// Opens the newest run at `path`, with this run's cache.
    pub fn open_other(&self, path: &Path) -> Result<Self, Failure> {
        let options = Options { pick: Pick::Newest, ..self.options.clone() };
        Self::open(&[path.into()], &options, Timing::default(), &Progress::default())
    }

    /// The run as it is now, with its clocks fitted, unless nothing has changed.
    pub fn reopen(&self, cancel: &Cancel) -> Result<Option<Self>, Failure> {
        in_background(cancel, || {
            let run = open_by_dates(&self.paths, &self.options, &Progress::default())?;
            if !self.is_rough && growth_of(&run) == growth_of(&self.run) {
                return Ok(None);
            }
            Self::new(run, false, self.paths.clone(), self.options.clone()).map(Some)
        })
    }

    pub fn answer(&self, query: &Query) -> Result<Answer, Failure> {
        catch_panic(|| self.answer_unguarded(query))
    }

    /// Answers a query on this thread, and lets a panic through.
    pub fn answer_unguarded(&self, query: &Query) -> Result<Answer, Failure> {
        if !query.is_valid(&self.run) {
            return Err(Failure::refused("that is not in this run"));
        }
        Ok(query.answer(&self.run, &self.points, &self.samples)?)
    }

    pub fn ask(&self, request: &AnyRequest, cancel: &Cancel) -> Result<AnyAnswer, Failure> {
        in_background(cancel, || self.ask_unguarded(request))
    }

    /// Runs an analysis on this thread's pool, and lets a panic through.
    pub fn ask_unguarded(&self, request: &AnyRequest) -> Result<AnyAnswer, Failure> {
        request.answer(&Context {
            run: &self.run,
            options: &self.options,
            points: &self.points,
            samples: &self.samples,
        })
    }
}

fn open_by_dates(paths: &[PathBuf], options: &Options, progress: &Progress) -> Result<Run, Failure> {
    catch_panic(|| {
        let files = RunFiles::import(paths, options, progress).map_err(Failure::refused)?;
        files.open(ClockFit::ByDates).map_err(Failure::refused)
    })
}

fn is_slow_to_fit(run: &Run) -> bool {
    let records: u64 = run.processes().iter().map(records_of).sum();
    run.clocks().len() > 1 && records > MAX_RECORDS_FOR_QUICK_FIT
}

fn records_of(process: &Process) -> u64 {
    process.tracks.iter().map(|track| track.records()).sum()
}

/// Whether `path` does not exist, or is a directory in which no process has written anything.
fn has_no_trace_yet(path: &Path) -> bool {
    // A process writes its first frames just after it has made its file.
    let is_trace = |entry: DirEntry| {
        is_named_like_a_trace(&entry.path()) && entry.metadata().is_ok_and(|metadata| metadata.len() > 0)
    };
    match path.read_dir() {
        Ok(entries) => !entries.flatten().any(is_trace),
        Err(_) => !path.exists(),
    }
}

/// What changes about a process while it is being recorded.
#[derive(PartialEq)]
struct Growth<'a> {
    path: &'a Path,
    liveness: Liveness,
    records: u64,
    lifetime: Option<(LocalNs, LocalNs)>,
}

fn growth_of(run: &Run) -> Vec<Growth<'_>> {
    let growth = run.processes().iter().map(|process| Growth {
        path: process.path(),
        liveness: liveness(process),
        records: records_of(process),
        lifetime: process.lifetime(),
    });
    growth.collect()
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CORES)
}

/// Turns a panic into a failure, since a fault of ours must not take the window with it.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result,
        Err(_) => Err(Failure::refused("rtrace failed to read this; please report it")),
    }
}

/// Runs `work` on threads of its own, which heed `cancel` and give way to the threads that make the picture.
fn in_background<T: Send>(
    cancel: &Cancel,
    work: impl FnOnce() -> Result<T, Failure> + Send,
) -> Result<T, Failure> {
    let heeded = cancel.clone();
    let builder = rayon::ThreadPoolBuilder::new().num_threads(cores()).start_handler(move |_| {
        heeded.heed();
        lower_thread_priority();
    });
    let result = catch_panic(|| match builder.build() {
        Ok(pool) => pool.install(work),
        Err(cause) => Err(Failure::Refused(format!("cannot start a thread: {cause}"))),
    });
    // Cancelled work may have failed in another way first.
    if cancel.is_set() {
        return Err(Failure::Cancelled);
    }
    result
}

/// Does nothing outside Linux, where a priority belongs to the whole process.
fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    {
        const LOWEST_PRIORITY: i32 = 19;
        let _ = rustix::process::setpriority_process(None, LOWEST_PRIORITY);
    }
}
