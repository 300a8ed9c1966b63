//! Joining the processes in a sampler's own file to their traces.
//!
//! The sampler is another process than the ones that it watches, so it writes a file of its own, with *provisional*
//! samples of them all. `rtrace record` folds those into the traces at the end. Until then, or if it is killed, they
//! are joined here as the run opens. Folding starts from the same join, so both give the same run.

mod helpers;
mod partners;
mod pauses;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;

use super::load::problem_of_unfinished;
use super::problem::{Problem, ProblemLog};
use super::process::{Fate, Process};
use crate::samples::Helpers;
use partners::Partners;

/// Gives the provisional samples among `processes` to the processes that they are of. Those that have no trace
/// remain as processes of their own, unless they are only helpers.
pub(super) fn join_samples(processes: &mut Vec<Process>, problems: &Arc<ProblemLog>) {
    let provisional: Vec<Process> =
        processes.extract_if(.., |process| process.has_provisional_samples()).collect();
    if provisional.is_empty() {
        return;
    }
    let mut joiner = Joiner { partners: Partners::among(processes), processes, problems };
    let mut files = Vec::new();
    let mut provisional = provisional.into_iter().peekable();
    while let Some(first) = provisional.next() {
        let mut of_one_file = vec![first];
        while let Some(next) = provisional.next_if(|next| next.path() == of_one_file[0].path()) {
            of_one_file.push(next);
        }
        files.push(joiner.join_file(of_one_file));
    }
    joiner.show_some_process(&mut files);
    joiner.count_helpers(files);
}

/// What became of the processes that one sampler has watched.
struct JoinedFile {
    shown: Vec<Shown>,
    helpers: Vec<Process>,
    /// The helpers that the sampler itself has only counted.
    counted: Vec<Helpers>,
    is_sampler_running: bool,
}

/// A sampled process that is no helper.
#[derive(Clone, Copy)]
struct Shown {
    /// The process's index in the run.
    index: usize,
    /// Whether the process had samples before the join, and so has its counts of helpers too.
    was_sampled: bool,
}

struct Joiner<'a> {
    processes: &'a mut Vec<Process>,
    partners: Partners,
    problems: &'a Arc<ProblemLog>,
}

impl Joiner<'_> {
    /// Joins the processes that one sampler has watched.
    fn join_file(&mut self, mut sampled: Vec<Process>) -> JoinedFile {
        let is_sampler_running = is_locked(sampled[0].path());
        let counted: Vec<Helpers> =
            sampled.iter_mut().flat_map(|process| process.helpers.drain(..)).collect();
        let partners = self.partners.of(&sampled, self.processes);
        // A trace that folding has made does not count, so that a half-folded run has the same helpers.
        let has_own_trace = |(process, partner): (&Process, &Option<usize>)| {
            partner.is_some_and(|index| !is_made_from(&self.processes[index], process))
        };
        let has_trace: Vec<bool> = sampled.iter().zip(&partners).map(has_own_trace).collect();
        let is_helper = helpers::find(&sampled, &has_trace);

        let mut file = JoinedFile { shown: Vec::new(), helpers: Vec::new(), counted, is_sampler_running };
        for ((process, partner), is_helper) in sampled.into_iter().zip(partners).zip(is_helper) {
            match partner {
                None if is_helper => file.helpers.push(process),
                // Two samplers may have watched one process, or its samples may be folded in already.
                Some(index) if self.processes[index].samples.is_some() => {
                    file.shown.push(Shown { index, was_sampled: true });
                }
                _ => file.shown.push(self.join_process(process, partner, is_sampler_running)),
            }
        }
        file
    }

    /// If the whole run has only helpers, its ranks stand for it, or else the earliest, which the user has started.
    fn show_some_process(&mut self, files: &mut [JoinedFile]) {
        if !self.processes.is_empty() {
            return;
        }
        for file in files.iter_mut() {
            for rank in file.helpers.extract_if(.., |helper| helpers::is_rank(helper)) {
                file.shown.push(self.join_process(rank, None, file.is_sampler_running));
            }
        }
        if !self.processes.is_empty() {
            return;
        }
        let mut helpers = Vec::new();
        for (file_index, file) in files.iter().enumerate() {
            for (index, helper) in file.helpers.iter().enumerate() {
                helpers.push((helper.meta.started_unix_ns, file_index, index));
            }
        }
        if let Some((_, file_index, index)) = helpers.into_iter().min() {
            let file = &mut files[file_index];
            let shown = self.join_process(file.helpers.remove(index), None, file.is_sampler_running);
            file.shown.push(shown);
        }
    }

    /// Gives the counts of each file's helpers to the file's first process, or to the run's if the file has only helpers.
    fn count_helpers(&mut self, files: Vec<JoinedFile>) {
        let order = |shown: &&Shown| {
            let meta = &self.processes[shown.index].meta;
            (meta.rank, meta.started_unix_ns, meta.pid)
        };
        let first_of_run = files.iter().flat_map(|file| &file.shown).min_by_key(order);
        let holders: Vec<Option<Shown>> =
            files.iter().map(|file| file.shown.iter().min_by_key(order).or(first_of_run).copied()).collect();
        for (file, holder) in files.into_iter().zip(holders) {
            if let Some(Shown { index, was_sampled: false }) = holder {
                let mut counts = std::mem::take(&mut self.processes[index].helpers);
                counts.extend(file.counted);
                counts.extend(file.helpers.iter().map(helpers::count));
                self.processes[index].helpers = helpers::sum_by_program(counts);
            }
        }
    }

    /// Gives the samples of `sampled` to its partner, or adds it as a process of its own.
    fn join_process(
        &mut self,
        mut sampled: Process,
        partner: Option<usize>,
        is_sampler_running: bool,
    ) -> Shown {
        let has_lost_sampler = !sampled.finished && !is_sampler_running;
        let samples = sampled.take_samples();
        let index = partner.unwrap_or_else(|| self.add_without_trace(sampled, is_sampler_running));
        let process = &mut self.processes[index];
        if let Some(mut samples) = samples.and_then(|all| pauses::without_pauses(all, process, self.problems))
        {
            // If the process has died too, that is reported, and they have probably died together.
            if has_lost_sampler && (process.finished || process.running) {
                samples.process.ends_early = true;
                self.problems.add(Problem::in_file(process.note_of_stopped_sampler().into(), process.path()));
            }
            process.attach_samples(samples);
        }
        Shown { index, was_sampled: false }
    }

    fn add_without_trace(&mut self, mut process: Process, is_sampler_running: bool) -> usize {
        if !process.finished {
            process.running = is_sampler_running;
            process.fate = if is_sampler_running { None } else { Some(Fate::Died) };
            self.problems.add(problem_of_unfinished(&process));
        }
        let index = self.processes.len();
        self.partners.add(&process, index);
        self.processes.push(process);
        index
    }
}

/// Whether folding has made `trace` for `sampled`, which had no trace of its own.
fn is_made_from(trace: &Process, sampled: &Process) -> bool {
    trace.meta == sampled.meta && trace.extent().is_none()
}

/// Whether a sampler still holds its lock on the file.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
