//! Deciding which peer reads which ranks. Each peer surveys some files, and the first makes the plan.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::problem::Problem;
use trace_core::read::{Member, Options, Pick, Process, Run, RunFiles, is_sampler_file, missing_ranks};

use crate::base::peers::{Failure, Peers, broadcast, guarded, reduce};
use crate::base::scope::{Scope, Window};
use crate::base::sums::total;
use crate::base::uses_mpi;

/// What opening a file shows of one of its processes.
#[derive(Serialize, Deserialize)]
pub struct ProcessInfo {
    /// The process's rank.
    pub rank: u32,
    /// Whether the process left a time table in place of events.
    pub is_table: bool,
    /// Whether the process used MPI.
    pub uses_mpi: bool,
    /// Whether the flight recorder has let go of some of the process.
    has_let_go: bool,
    /// An index among the run's files.
    file: usize,
    /// How many events and samples the process has.
    records: u64,
    /// The id of the process's run. A sampler does not know it for a process that has no trace.
    run_id: Option<String>,
    member: Member,
}

impl ProcessInfo {
    fn of(process: &Process, file: usize) -> Self {
        let threads = process.tracks.iter().filter_map(|track| track.sampled.as_ref());
        let samples = total(threads.map(|thread| thread.summary.samples));
        Self {
            rank: process.meta.rank,
            is_table: process.table_ns.is_some(),
            uses_mpi: uses_mpi(process),
            has_let_go: process.tracks.iter().any(|track| track.has_let_go()),
            file,
            records: process.records().saturating_add(samples),
            run_id: if process.is_only_watched() { None } else { Some(process.meta.run.clone()) },
            member: Member::of(process),
        }
    }
}

/// What the caller does for the first peer before the work is shared out.
pub struct Hooks<'a> {
    /// Fails if the run's processes do not suit the caller's request.
    pub check_processes: &'a dyn Fn(&[ProcessInfo]) -> Result<(), Failure>,
    /// Opens the whole run, with its clocks fitted. It is called only where the time is limited.
    pub open_whole: &'a dyn Fn() -> Result<Run, Failure>,
}

/// What tells a traced process from the others of its run.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessIdentity {
    rank: u32,
    pid: u32,
    started_unix_ns: u64,
}

impl ProcessIdentity {
    pub fn of(process: &Process) -> Self {
        Self { rank: process.meta.rank, pid: process.meta.pid, started_unix_ns: process.meta.started_unix_ns }
    }
}

/// One file of the run.
#[derive(Serialize, Deserialize)]
struct TraceFile {
    /// Unlike a `PathBuf`, an `OsString` can be serialised whatever its bytes are.
    path: OsString,
    /// Whether the user named the file, and not only its directory.
    is_named: bool,
}

/// What one peer reads.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub ranks: RangeInclusive<u32>,
    /// The files that hold those ranks. A merged file holds others too, and so do the files beside a sampler's.
    pub paths: Vec<OsString>,
}

/// What the first peer tells all others.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// By peer. Where there are more peers than ranks, some have nothing to do.
    pub assignments: Vec<Option<Assignment>>,
    /// If the scope or the flight recorder limits the time: the window of each process that has any time in it.
    pub windows: Option<BTreeMap<ProcessIdentity, Window>>,
    /// Whether any process of the whole run used MPI.
    pub uses_mpi: bool,
}

impl Plan {
    /// Agrees on a plan with the other peers. The first peer adds to `problems` what it finds wrong with the run.
    pub fn agree(
        peers: &dyn Peers,
        paths: Result<&[PathBuf], Failure>,
        options: &Options,
        scope: &Scope,
        hooks: &Hooks,
        problems: &mut Vec<Problem>,
    ) -> Result<Self, Failure> {
        let files = broadcast(peers, || find_files(paths?, options, problems))?;
        let own_survey = guarded(peers, || Ok(Survey::of_own_files(peers, &files)));
        let survey = reduce(peers, own_survey, Survey::append);
        broadcast(peers, || {
            let mut survey = survey?;
            survey.check_failures(&files)?;
            let joined_files = survey.files_to_join(&files);
            if !joined_files.is_empty() {
                survey = survey.with_samples_joined(&files, &joined_files)?;
            }
            (hooks.check_processes)(&survey.processes)?;
            problems.extend(survey.problems);
            problems.extend(
                options
                    .pick
                    .mixed_runs(survey.processes.iter().filter_map(|process| process.run_id.as_deref())),
            );
            problems.extend(missing_ranks(survey.processes.iter().map(|process| &process.member)));
            let limits_time = scope.has_window() || survey.processes.iter().any(|process| process.has_let_go);
            let windows = if limits_time { Some(find_windows(scope, hooks, problems)?) } else { None };
            let uses_mpi = survey.processes.iter().any(|process| process.uses_mpi);
            let assignments = assign(survey.processes, &files, &joined_files, scope, peers.count());
            Ok(Self { assignments, windows, uses_mpi })
        })
    }
}

fn find_files(
    paths: &[PathBuf],
    options: &Options,
    problems: &mut Vec<Problem>,
) -> Result<Vec<TraceFile>, Failure> {
    let found = RunFiles::find(paths, &options.pick).map_err(Failure::other)?;
    problems.extend(found.problems);
    let files =
        found.files.into_iter().map(|file| TraceFile { path: file.path.into(), is_named: file.is_named });
    Ok(files.collect())
}

/// Puts the scope's times on each process's clock. That takes the whole run: a clock's fit follows from the
/// messages of all ranks.
fn find_windows(
    scope: &Scope,
    hooks: &Hooks,
    problems: &mut Vec<Problem>,
) -> Result<BTreeMap<ProcessIdentity, Window>, Failure> {
    let run = (hooks.open_whole)()?;
    problems.extend(run.problems());
    let selected = scope.select(&run);
    Ok(selected.iter().map(|scoped| (ProcessIdentity::of(scoped.process), scoped.window)).collect())
}

/// Cuts the ranks in scope into `peer_count` ranges with about as many records each.
fn assign(
    mut processes: Vec<ProcessInfo>,
    files: &[TraceFile],
    joined_files: &BTreeSet<usize>,
    scope: &Scope,
    peer_count: usize,
) -> Vec<Option<Assignment>> {
    processes.retain(|process| scope.ranks.contains(process.rank));
    processes.sort_by_key(|process| (process.rank, process.file));
    let weight_of = |processes: &[ProcessInfo]| -> u128 {
        processes.iter().map(|process| u128::from(process.records) + 1).sum()
    };
    let total_weight = weight_of(&processes);
    let mut weight_before = 0;
    let mut processes_by_peer: Vec<Vec<&ProcessInfo>> = vec![Vec::new(); peer_count];
    for of_one_rank in processes.chunk_by(|a, b| a.rank == b.rank) {
        let weight = weight_of(of_one_rank);
        let peer = (weight_before + weight / 2) * peer_count as u128 / total_weight;
        weight_before += weight;
        processes_by_peer[peer as usize].extend(of_one_rank);
    }
    processes_by_peer.iter().map(|own| assignment_of(own, files, joined_files)).collect()
}

/// What a peer reads for these processes, which are by rank.
fn assignment_of(
    processes: &[&ProcessInfo],
    files: &[TraceFile],
    joined_files: &BTreeSet<usize>,
) -> Option<Assignment> {
    let ranks = processes.first()?.rank..=processes.last()?.rank;
    let mut own_files: BTreeSet<usize> = processes.iter().map(|process| process.file).collect();
    own_files.extend(joined_files);
    Some(Assignment { ranks, paths: own_files.into_iter().map(|file| files[file].path.clone()).collect() })
}

/// A file that does not open.
#[derive(Serialize, Deserialize)]
struct FailedFile {
    file: usize,
    failure: Failure,
    problem: Problem,
}

/// What the heads of some files show.
#[derive(Default, Serialize, Deserialize)]
struct Survey {
    processes: Vec<ProcessInfo>,
    failed_files: Vec<FailedFile>,
    problems: Vec<Problem>,
}

impl Survey {
    /// Surveys this peer's equal part of `files`.
    fn of_own_files(peers: &dyn Peers, files: &[TraceFile]) -> Self {
        let first = files.len() * peers.index() / peers.count();
        let end = files.len() * (peers.index() + 1) / peers.count();
        let survey_file = |index: usize| Self::of_file(index, Path::new(&files[index].path));
        let surveys: Vec<Self> = (first..end).into_par_iter().map(survey_file).collect();
        let mut all = Self::default();
        for survey in surveys {
            all.append(survey);
        }
        all
    }

    fn of_file(file: usize, path: &Path) -> Self {
        let run = match Run::read_native(&[path], &Options::default()) {
            Ok(run) => run,
            Err(error) => {
                let problem = Problem::unreadable_file(path, &error);
                return Self {
                    processes: Vec::new(),
                    problems: vec![problem.clone()],
                    failed_files: vec![FailedFile { file, failure: Failure::other(error), problem }],
                };
            }
        };
        Self {
            processes: run.processes().iter().map(|process| ProcessInfo::of(process, file)).collect(),
            failed_files: Vec::new(),
            problems: run.problems_of_files(),
        }
    }

    /// The files that must be opened together: all that can be read if one is a sampler's own, and otherwise none.
    ///
    /// A killed job leaves such files. Which of their processes are ranks, and which are helpers, shows only beside
    /// all the traces.
    fn files_to_join(&self, files: &[TraceFile]) -> BTreeSet<usize> {
        let readable: BTreeSet<usize> = self.processes.iter().map(|process| process.file).collect();
        let has_sampler_file = readable.iter().any(|&file| is_sampler_file(Path::new(&files[file].path)));
        if has_sampler_file { readable } else { BTreeSet::new() }
    }

    /// Surveys the readable files again as one run, so that each sampled process is joined to its trace.
    fn with_samples_joined(self, files: &[TraceFile], readable: &BTreeSet<usize>) -> Result<Self, Failure> {
        let path_of = |file: usize| Path::new(&files[file].path);
        let paths: Vec<&Path> = readable.iter().map(|&file| path_of(file)).collect();
        let indexes: BTreeMap<&Path, usize> = paths.iter().copied().zip(readable.iter().copied()).collect();
        // The caller reports mixed runs itself.
        let options = Options { pick: Pick::All, cache: None };
        let run = Run::read_native(&paths, &options).map_err(Failure::other)?;

        let describe = |process: &Process| Some(ProcessInfo::of(process, *indexes.get(process.path())?));
        let mut problems = run.problems_of_files();
        for failed in &self.failed_files {
            problems.push(failed.problem.clone());
        }
        Ok(Self { processes: run.processes().iter().filter_map(describe).collect(), problems, ..self })
    }

    fn append(&mut self, later: Self) {
        self.processes.extend(later.processes);
        self.failed_files.extend(later.failed_files);
        self.problems.extend(later.problems);
    }

    /// Fails as [`Run::read_native`] does: if a file that the user named does not open, or if none does.
    fn check_failures(&self, files: &[TraceFile]) -> Result<(), Failure> {
        for failed in &self.failed_files {
            if files[failed.file].is_named || self.processes.is_empty() {
                return Err(failed.failure.clone());
            }
        }
        Ok(())
    }
}
