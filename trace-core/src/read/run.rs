//! Many files as one run, on one time axis.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::clocks::{self, Clock};
use super::discover::{Files, Pick};
use super::error::Problems;
use super::file::{Opening, Process};
use super::roster::{self, Member};
use super::{Error, Problem, Track, table};
use crate::{RunNs, TIME_LIMIT};
use serde::{Deserialize, Serialize};

/// How to open a run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which run, where a directory holds several.
    pub pick: Pick,
    /// A directory in which to keep the indexes built for traces that have none.
    pub cache: Option<PathBuf>,
}

/// rtrace's folder in the user's cache, if they have one.
pub fn user_cache_dir() -> Option<PathBuf> {
    let xdg = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(xdg.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("rtrace"))
}

/// Where a track is in a [`Run`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrackIndex {
    /// The index in [`Run::processes`].
    pub process: usize,
    /// The index in [`Process::tracks`].
    pub track: usize,
}

/// The processes of one job.
pub struct Run {
    processes: Vec<Process>,
    clocks: Vec<Clock>,
    duration: RunNs,
    problems: Arc<Problems>,
    missing_ranks: Vec<Problem>,
    /// For each file that was imported, what its problems start with, and what they should start with.
    sources: Vec<[String; 2]>,
    /// What its files last as long as.
    _keeper: Option<Box<dyn Send + Sync>>,
}

/// What `work` makes of each file, in their order. A job's thousand files take many small reads.
fn on_some_threads<T: Sync, R: Send>(files: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const THREADS: usize = 8;
    const FEW: usize = 16;
    let of_share = |share: &[T]| Vec::from_iter(share.iter().map(&work));
    if files.len() <= FEW {
        return of_share(files);
    }
    std::thread::scope(|scope| {
        let start = |share| (share, std::thread::Builder::new().spawn_scoped(scope, move || of_share(share)));
        let threads = Vec::from_iter(files.chunks(files.len().div_ceil(THREADS)).map(start));
        let finish = |(share, thread): (_, std::io::Result<std::thread::ScopedJoinHandle<_>>)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => of_share(share),
        };
        threads.into_iter().flat_map(finish).collect()
    })
}

impl Run {
    /// Opens files and directories as one run.
    ///
    /// A named file that is no trace is an error. One found in a directory is only a problem,
    /// provided that some other file opens.
    pub fn open(paths: &[impl AsRef<Path>], options: &Options) -> Result<Self, Error> {
        let problems = Arc::new(Problems::default());
        let Files { files, problems: found } = Files::of(paths, &options.pick)?;
        found.into_iter().for_each(|problem| problems.add(problem.text, problem.incomplete));
        let (mut processes, mut errors) = (Vec::new(), Vec::new());
        let load = |(path, _): &(PathBuf, bool)| {
            let opening = Opening { path, cache: options.cache.as_deref(), problems: &problems };
            table::read(path).and_then(|table| match table {
                Some(table) => Ok(vec![opening.process_of(table)]),
                None => Ok(opening.load()?.processes),
            })
        };
        for ((_, is_named), loaded) in files.iter().zip(on_some_threads(&files, load)) {
            match loaded {
                Ok(loaded) => processes.extend(loaded),
                Err(error) if *is_named => return Err(error),
                Err(error) => errors.push(error),
            }
        }
        if processes.is_empty() && !errors.is_empty() {
            return Err(errors.swap_remove(0));
        }
        errors.iter().for_each(|error| problems.add(error.to_string(), true));
        roster::drop_copies(&mut processes, &problems);
        processes.sort_by_key(|process| (process.meta.rank, process.meta.started_unix_ns, process.meta.pid));
        if let Some(text) = options.pick.warning(processes.iter().map(|process| process.meta.run.as_str())) {
            problems.add(text, false);
        }
        let mut run = Self {
            clocks: clocks::by_dates(&mut processes),
            duration: 0,
            missing_ranks: roster::missing_ranks(&Vec::from_iter(processes.iter().map(Member::of))),
            processes,
            problems,
            sources: Vec::new(),
            _keeper: None,
        };
        run.lay_out();
        Ok(run)
    }

    /// A run whose processes are on their axes already.
    pub(super) fn outlined(
        processes: Vec<Process>,
        clocks: Vec<Clock>,
        duration: RunNs,
        problems: Arc<Problems>,
    ) -> Self {
        Self {
            processes,
            clocks,
            duration,
            problems,
            missing_ranks: Vec::new(),
            sources: Vec::new(),
            _keeper: None,
        }
    }

    /// Has it speak of each imported file by the one that it was made from, adds the importer's problems, and
    /// keeps `keeper` for as long as it lives.
    pub fn adopt(
        &mut self,
        sources: Vec<(PathBuf, PathBuf)>,
        problems: Vec<Problem>,
        keeper: Box<dyn Send + Sync>,
    ) {
        self.sources = sources
            .into_iter()
            .map(|paths| <[_; 2]>::from(paths).map(|path| format!("{}: ", path.display())))
            .collect();
        problems.into_iter().for_each(|problem| self.problems.add(problem.text, problem.incomplete));
        self._keeper = Some(keeper);
    }

    /// Its distinct clocks. The first is that of its first process.
    pub fn clocks(&self) -> &[Clock] {
        &self.clocks
    }

    /// Replaces what is known of its clocks, which moves its processes in time.
    pub fn set_clocks(&mut self, clocks: Vec<Clock>) {
        assert_eq!(clocks.len(), self.clocks.len());
        self.clocks = clocks;
        self.lay_out();
    }

    /// Puts every process on its clock's axis, with the run's first event at 0.
    fn lay_out(&mut self) {
        let on_axis = |process: &Process, time| self.clocks[process.clock].axis.run_from_local(time);
        let starts = self.processes.iter().filter_map(|process| Some(on_axis(process, process.extent()?.0)));
        let start = starts.min().unwrap_or(0);
        self.clocks.iter_mut().for_each(|clock| clock.axis = clock.axis.shifted(start.saturating_neg()));
        self.processes.iter_mut().for_each(|process| process.axis = self.clocks[process.clock].axis.clone());
        let end = |process: &Process| {
            let table = process.table_ns.map(|ns| ns.min(TIME_LIMIT - 1) as RunNs);
            table.or_else(|| Some(process.run_from_local(process.extent()?.1)))
        };
        self.duration = self.processes.iter().filter_map(end).max().unwrap_or(0);
    }

    /// Its processes, by rank and then by age.
    pub fn processes(&self) -> &[Process] {
        &self.processes
    }

    /// One track, with its process.
    pub fn track(&self, index: TrackIndex) -> (&Process, &Track) {
        let process = &self.processes[index.process];
        (process, &process.tracks[index.track])
    }

    /// Whether it has such a track.
    pub fn has(&self, index: TrackIndex) -> bool {
        self.processes.get(index.process).is_some_and(|process| index.track < process.tracks.len())
    }

    /// Every track, in order.
    pub fn track_indexes(&self) -> impl Iterator<Item = TrackIndex> {
        let tracks_of = |(process, of): (usize, &Process)| {
            (0..of.tracks.len()).map(move |track| TrackIndex { process, track })
        };
        self.processes.iter().enumerate().flat_map(tracks_of)
    }

    /// The time from its first event to its last.
    pub fn duration(&self) -> RunNs {
        self.duration
    }

    /// Those of its problems that say which ranks have no trace.
    pub fn missing_ranks(&self) -> &[Problem] {
        &self.missing_ranks
    }

    /// Those of its problems that come from single files, and not from its clocks or its missing ranks.
    pub fn problems_of_files(&self) -> Vec<Problem> {
        self.problems.list()
    }

    /// What is wrong with it, as far as opening it and the queries so far have shown.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = self.problems_of_files();
        for Problem { text, .. } in &mut problems {
            if let Some([import, source]) = self.sources.iter().find(|[import, _]| text.starts_with(import)) {
                text.replace_range(..import.len(), source);
            }
        }
        // An outline has it already.
        let warning = clocks::warning(self).map(|text| Problem { text, incomplete: false });
        let warning = warning.filter(|warning| !problems.contains(warning));
        [self.missing_ranks.clone(), problems, Vec::from_iter(warning)].concat()
    }
}
