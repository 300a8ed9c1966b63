//! Many files as one run, on one time axis.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{panic, thread};

use serde::{Deserialize, Serialize};

use super::axis::{Axis, Clock};
use super::cache::PassCache;
use super::clocks;
use super::discover::{Pick, RunFile, RunFiles};
use super::error::Error;
use super::group_members;
use super::join;
use super::kept;
use super::load::FileLoader;
use super::membership::{self, Member};
use super::problem::{Problem, ProblemKind, ProblemLog};
use super::process::Process;
use super::track::Track;
use crate::{RunNs, TIME_LIMIT};

/// How many threads load the files of a large run. A job's thousand files take many small reads.
const LOADING_THREADS: usize = 8;
/// A run with no more files than this is loaded on the calling thread.
const FEW_FILES: usize = 16;

/// How to open a run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which run to open, where a directory holds several.
    pub pick: Pick,
    /// A directory in which to keep the indexes built for traces that have none, and the results of long passes.
    pub cache: Option<PathBuf>,
}

/// rtrace's folder in the user's cache, if the user has a cache.
pub fn user_cache_dir() -> Option<PathBuf> {
    let cache = match std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from) {
        Some(dir) if dir.is_absolute() => dir,
        _ => std::env::home_dir()?.join(".cache"),
    };
    Some(cache.join("rtrace"))
}

/// Where a track is in a [`Run`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrackIndex {
    /// The index in [`Run::processes`].
    pub process: usize,
    /// The index in [`Process::tracks`].
    pub track: usize,
}

/// A trace that was made from a file of another format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// The `.rtrace` file that the importer wrote.
    pub trace: PathBuf,
    /// The file that the importer read, which is the one that users know.
    pub source: PathBuf,
}

/// The processes of one job.
pub struct Run {
    processes: Vec<Process>,
    files: Vec<PathBuf>,
    pass_cache: Option<PassCache>,
    clocks: Vec<Clock>,
    duration: RunNs,
    /// See [`Run::kept_stretches`].
    pub(super) kept: Vec<Range<RunNs>>,
    problems: Arc<ProblemLog>,
    missing_ranks: Vec<Problem>,
    imports: Vec<Import>,
    /// A value that keeps the run's files in existence, such as a temporary directory.
    _file_keeper: Option<Box<dyn Send + Sync>>,
}

/// What `work` makes of each file, in the order of `files`.
fn map_on_threads<R: Send>(files: &[RunFile], work: impl Fn(&RunFile) -> R + Sync) -> Vec<R> {
    let map_share = |share: &[RunFile]| -> Vec<R> { share.iter().map(&work).collect() };
    if files.len() <= FEW_FILES {
        return map_share(files);
    }
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for share in files.chunks(files.len().div_ceil(LOADING_THREADS)) {
            let spawned = thread::Builder::new().spawn_scoped(scope, move || map_share(share));
            workers.push((share, spawned));
        }
        let mut results = Vec::new();
        for (share, spawned) in workers {
            match spawned {
                Ok(worker) => {
                    results.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
                }
                // The system refused the thread.
                Err(_) => results.extend(map_share(share)),
            }
        }
        results
    })
}

/// The processes in all of `files`. An unreadable file that the user did not name becomes a problem.
fn load_files(
    files: &[RunFile],
    options: &Options,
    problems: &Arc<ProblemLog>,
) -> Result<Vec<Process>, Error> {
    let cache_dir = options.cache.as_deref();
    let results =
        map_on_threads(files, |file| FileLoader { path: &file.path, cache_dir, problems }.load_processes());
    let mut processes = Vec::new();
    let mut first_error = None;
    for (file, result) in files.iter().zip(results) {
        match result {
            Ok(loaded) => processes.extend(loaded),
            Err(error) if file.is_named => return Err(error),
            Err(error) => {
                problems.add(Problem::unreadable_file(&file.path, &error));
                first_error.get_or_insert(error);
            }
        }
    }
    match first_error {
        Some(error) if processes.is_empty() => Err(error),
        _ => Ok(processes),
    }
}

/// When a process ends on the run's axis, if it has any event, sample or time table.
fn end_of(process: &Process) -> Option<RunNs> {
    if let Some(table_ns) = process.table_ns {
        return Some(table_ns.min(TIME_LIMIT - 1) as RunNs);
    }
    let (_, end) = process.lifetime()?;
    Some(process.run_from_local(end))
}

impl Run {
    /// Reads `.rtrace` files, time tables and directories of them as one run, with its clocks aligned only by dates.
    /// Commands use `trace_source::open`, which also imports other formats and fits the clocks.
    ///
    /// A named file that is no trace is an error. Such a file in a directory is only a problem,
    /// provided that some other file opens.
    pub fn read_native(paths: &[impl AsRef<Path>], options: &Options) -> Result<Self, Error> {
        let found = RunFiles::find(paths, &options.pick)?;
        let problems = Arc::new(ProblemLog::default());
        problems.add_all(found.problems);

        let mut processes = load_files(&found.files, options, &problems)?;
        // A sampler's file has no process until the sampler has seen one.
        if let ([], [first, ..]) = (processes.as_slice(), found.files.as_slice()) {
            return Err(Error::Empty(first.path.clone()));
        }
        let mut files = Vec::from_iter(processes.iter().map(|process| process.path().to_owned()));
        files.dedup();
        let fingerprint = processes.iter().map(|process| process.fingerprint).fold(0, u64::wrapping_add);
        membership::drop_copies(&mut processes, &problems);
        join::join_samples(&mut processes, &problems);
        processes.sort_by_key(|process| (process.meta.rank, process.meta.started_unix_ns, process.meta.pid));
        group_members::complete(&mut processes);
        // A sampler gives its recorder's id to a process with no trace, though its job may have an id of its own.
        let traced = processes.iter().filter(|process| !process.is_only_watched());
        let run_ids = traced.map(|process| process.meta.run.as_str());
        if let Some(problem) = options.pick.mixed_runs(run_ids) {
            problems.add(problem);
        }
        let members: Vec<Member> = processes.iter().map(Member::of).collect();
        let clocks = clocks::align_by_dates(&mut processes);

        let mut run = Self::from_parts(processes, clocks, 0, problems);
        run.files = files;
        run.pass_cache =
            options.cache.as_ref().and_then(|dir| PassCache::of(dir, &run.processes, fingerprint));
        run.missing_ranks = membership::missing_ranks(&members);
        run.place_processes_in_time();
        Ok(run)
    }

    /// A run that takes its processes' axes and its duration as they are given.
    pub(super) fn from_parts(
        processes: Vec<Process>,
        clocks: Vec<Clock>,
        duration: RunNs,
        problems: Arc<ProblemLog>,
    ) -> Self {
        Self {
            processes,
            files: Vec::new(),
            pass_cache: None,
            clocks,
            duration,
            kept: Vec::new(),
            problems,
            missing_ranks: Vec::new(),
            imports: Vec::new(),
            _file_keeper: None,
        }
    }

    /// Tells the run which of its files are imports, so that [`Run::problems`] names their sources instead.
    ///
    /// The run also takes on the importer's `problems`, and holds `file_keeper` for as long as it lives.
    pub fn adopt_imports(
        &mut self,
        imports: Vec<Import>,
        problems: Vec<Problem>,
        file_keeper: Box<dyn Send + Sync>,
    ) {
        self.imports = imports;
        self.problems.add_all(problems);
        self._file_keeper = Some(file_keeper);
    }

    /// The files that the run was read from, with any that only add samples to its processes.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Where to keep the results of passes over the run, if anywhere. A run in which damage has been met has no such place: each
    /// command is to meet it again, and say so.
    pub fn pass_cache(&self) -> Option<&PassCache> {
        let is_damage = |problem: &Problem| {
            matches!(problem.kind, ProblemKind::UnreadableChunk { .. } | ProblemKind::DamagedFrame { .. })
        };
        self.pass_cache.as_ref().filter(|_| !self.problems.list().iter().any(is_damage))
    }

    /// The run's distinct clocks. The first is the clock of the first process.
    pub fn clocks(&self) -> &[Clock] {
        &self.clocks
    }

    /// Replaces what is known of the run's clocks, which moves its processes in time.
    pub fn set_clocks(&mut self, clocks: Vec<Clock>) {
        assert_eq!(clocks.len(), self.clocks.len());
        self.clocks = clocks;
        self.place_processes_in_time();
    }

    /// Puts one process where it is in a larger run that this one is a share of: on the clock with this index and axis.
    pub fn place_as_in_whole(&mut self, process: usize, clock: usize, axis: Axis) {
        self.processes[process].clock = clock;
        self.processes[process].axis = axis;
    }

    /// Puts every process on its clock's axis, with the run's first event or state at 0.
    fn place_processes_in_time(&mut self) {
        let start_of = |process: &Process| {
            let (start, _) = process.lifetime()?;
            Some(self.clocks[process.clock].axis.run_from_local(start))
        };
        let start = self.processes.iter().filter_map(start_of).min().unwrap_or(0);
        for clock in &mut self.clocks {
            clock.axis = clock.axis.shifted(start.saturating_neg());
        }
        for process in &mut self.processes {
            process.axis = self.clocks[process.clock].axis.clone();
        }
        self.duration = self.processes.iter().filter_map(end_of).max().unwrap_or(0);
        self.kept = kept::kept_stretches(&self.processes, self.duration);
    }

    /// If the flight recorder has let anything go, the times in which no track lacks anything, in order. The last reaches the
    /// run's end. Any other run has none.
    pub fn kept_stretches(&self) -> &[Range<RunNs>] {
        &self.kept
    }

    /// The run's processes, by rank and then by age.
    pub fn processes(&self) -> &[Process] {
        &self.processes
    }

    /// One track, with its process.
    pub fn track(&self, index: TrackIndex) -> (&Process, &Track) {
        let process = &self.processes[index.process];
        (process, &process.tracks[index.track])
    }

    /// Whether the run has a track at `index`.
    pub fn has(&self, index: TrackIndex) -> bool {
        self.processes.get(index.process).is_some_and(|process| index.track < process.tracks.len())
    }

    /// The index of every track, in order.
    pub fn track_indexes(&self) -> impl Iterator<Item = TrackIndex> {
        (0..self.processes.len()).flat_map(|process| {
            let track_count = self.processes[process].tracks.len();
            (0..track_count).map(move |track| TrackIndex { process, track })
        })
    }

    /// The time from the run's first event or state to its last.
    pub fn duration(&self) -> RunNs {
        self.duration
    }

    /// The problems that say which ranks have no trace.
    pub fn missing_ranks(&self) -> &[Problem] {
        &self.missing_ranks
    }

    /// The problems that come from single files, and not from the run's clocks or its missing ranks.
    pub fn problems_of_files(&self) -> Vec<Problem> {
        self.problems.list()
    }

    /// What is wrong with the run, as far as opening it and the queries so far have shown.
    ///
    /// Missing ranks come first, then the problems of files, then those of the whole run.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = self.missing_ranks.clone();
        for problem in self.problems_of_files() {
            problems.push(self.placed_in_source(problem));
        }
        let of_run = [clocks::unaligned_clocks(&self.processes, &self.clocks), kept::problem_of(&self.kept)];
        for problem in of_run.into_iter().flatten() {
            // A run that was made from an outline has these already.
            if !problems.contains(&problem) {
                problems.push(problem);
            }
        }
        problems
    }

    /// A problem for each process that has dropped events.
    ///
    /// These are not among [`Run::problems`], since a run's summary tells of each track's drops with its other flaws.
    pub fn dropped_events(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for process in &self.processes {
            let dropped = process.tracks.iter().map(Track::dropped).fold(0, u64::saturating_add);
            if dropped > 0 {
                let problem = Problem::new(ProblemKind::DroppedEvents, process.problem_place());
                problems.push(self.placed_in_source(problem.with_count(dropped)));
            }
        }
        problems
    }

    /// Moves a problem of an imported trace to the file that the trace was made from.
    fn placed_in_source(&self, problem: Problem) -> Problem {
        let file = problem.place.file();
        match self.imports.iter().find(|import| file == Some(&import.trace)) {
            Some(import) => problem.moved_to_file(&import.source),
            None => problem,
        }
    }
}
