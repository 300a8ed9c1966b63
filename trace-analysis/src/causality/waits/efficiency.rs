//! The POP project's figures of parallel efficiency.

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::{Contents, Process, Run, Track};

use super::replay::Replayed;
use super::time_shares::TrackNumber;
use crate::base::periods::Periods;
use crate::base::recorded::first_recorded_track;
use crate::base::scope::Window;
use crate::base::sums::{between, total};
use crate::base::thread_life::{is_main_thread, serial_life};
use crate::base::{Scope, uses_mpi};
use crate::training::{Times, Trainer};

/// How well the workers were used. A worker is a rank's main thread, a thread of an OpenMP team, or a training job's device.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    /// How many workers there are.
    pub workers: usize,
    /// From the first return of `MPI_Init` to the last call of `MPI_Finalize`. Without those, from the workers' first
    /// event to their last.
    pub elapsed_ns: u64,
    /// The mean of the workers' useful times over the largest. Time is useful outside MPI and OpenMP's waits.
    pub load_balance: f64,
    /// The largest useful time over the elapsed time.
    pub communication: f64,
    /// The product of `load_balance` and `communication`.
    pub parallel: f64,
}

pub struct Worker {
    pub rank: u32,
    pub useful_ns: u64,
    pub track: TrackNumber,
    /// A trainer's figures for the elapsed time.
    pub training: Option<Times>,
}

/// The workers in a scope.
pub struct Workers {
    /// By rank.
    pub all: Vec<Worker>,
    /// When the elapsed time begins.
    pub from: RunNs,
    /// See [`Efficiency::elapsed_ns`].
    pub elapsed_ns: u64,
    /// The time amid the elapsed time that is no part of it, since no worker was being recorded.
    pub skipped_ns: u64,
    /// Whether every thread is a worker, for as long as it lives.
    pub are_all_threads: bool,
}

impl Workers {
    pub fn find(run: &Run, scope: &Scope, replayed: &Replayed) -> Self {
        let run_uses_mpi = run.processes().iter().any(uses_mpi);
        let mut all = Vec::new();
        let mut from = RunNs::MAX;
        let mut to = 0;
        for (number, state) in (0..).zip(&replayed.tracks.states) {
            let (process, track) = run.track(state.index);
            let lifetime = replayed.lifetimes[state.index.process];
            // In an MPI job, other processes are only scripts and helpers.
            let takes_part = scope.ranks.contains(state.rank)
                && uses_mpi(process) == run_uses_mpi
                && process.extent().is_some()
                && !process.is_only_watched();
            let is_first_worker = match lifetime.start {
                Some(start) => start.track == number,
                None => state.index.track == first_recorded_track(process),
            };
            if !takes_part || !(is_first_worker || state.is_team_worker) {
                continue;
            }
            let mut useful_ns = state.useful_ns;
            // The process's own times will not do: PyTorch's profiler has a track that outlasts all the work.
            if let Some((first, last)) = track.extent() {
                let [first, last] = [first, last].map(|time| process.run_from_local(time));
                let mut start = lifetime.start.map_or(first, |start| start.time);
                let mut end = lifetime.end.or(state.now).unwrap_or(last);
                if let Some((birth, death)) = serial_life(process, track) {
                    let clipped =
                        |time: RunNs| time.min(scope.to.unwrap_or(RunNs::MAX)).max(scope.from.unwrap_or(0));
                    [start, end] = [birth, death].map(|time| process.run_from_local(time));
                    useful_ns +=
                        between(clipped(start), clipped(first)) + between(clipped(last), clipped(end));
                }
                from = from.min(start);
                to = to.max(end);
            }
            all.push(Worker { rank: state.rank, useful_ns, track: number, training: None });
        }
        let threads = Self::between(all, scope, from, to);
        let trainers = Self::trainers(run, scope, replayed);
        let trains =
            |thread: &Worker| trainers.all.binary_search_by_key(&thread.rank, |trainer| trainer.rank).is_ok();
        if !trainers.all.is_empty() && threads.all.iter().all(trains) {
            trainers
        } else if !run_uses_mpi && threads.leave_work_to_pools(run, replayed) {
            Self::all_threads(run, scope)
        } else {
            threads
        }
    }

    /// Whether the workers are main threads that hardly run, while other threads of their processes do.
    fn leave_work_to_pools(&self, run: &Run, replayed: &Replayed) -> bool {
        /// A pool's threads together run for more than the main thread's life divided by this.
        const POOL_DIVISOR: u64 = 2;
        let leaves_work = |worker: &Worker| {
            let state = replayed.tracks.get(worker.track);
            let (process, track) = run.track(state.index);
            let threads = process.tracks.iter().filter_map(|track| track.sampled.as_ref());
            let running_ns = total(threads.map(|thread| thread.summary.states.running_ns));
            let life_ns = track.sampled.as_ref().map_or(0, |thread| thread.summary.states.total_ns());
            !state.is_team_worker && hardly_runs(track) && running_ns > life_ns / POOL_DIVISOR
        };
        !self.all.is_empty() && self.all.iter().all(leaves_work)
    }

    /// The workers of a training job.
    fn trainers(run: &Run, scope: &Scope, replayed: &Replayed) -> Self {
        let process_of = |trainer: &Trainer| &run.processes()[trainer.track.process];
        let processes = replayed.training_processes.iter().flatten().filter(|process| process.are_workers);
        let mut trainers: Vec<&Trainer> = processes.flat_map(|process| &process.trainers).collect();
        trainers.retain(|trainer| scope.ranks.contains(process_of(trainer).meta.rank));
        let from =
            trainers.iter().map(|trainer| process_of(trainer).run_from_local(trainer.extent.start)).min();
        let to = trainers.iter().map(|trainer| process_of(trainer).run_from_local(trainer.extent.end)).max();
        let mut workers = Self::between(Vec::new(), scope, from.unwrap_or(0), to.unwrap_or(0));
        let window_of = |trainer: &Trainer| {
            let from = process_of(trainer).local_from_run(workers.from);
            Window { from, to: from.saturating_add(workers.elapsed_ns) }
        };
        let windows: Vec<Window> = trainers.iter().map(|trainer| window_of(trainer)).collect();
        let unrecorded = trainers.iter().zip(&windows).map(|(trainer, &window)| {
            let from_start = |time| time - window.from;
            Periods::from_iter(
                trainer.unrecorded.within(window).map(|gap| from_start(gap.start)..from_start(gap.end)),
            )
        });
        workers.skipped_ns =
            unrecorded.reduce(|a, b| a.intersection(&b)).unwrap_or_default().ns_in(Window::ALL);
        workers.elapsed_ns -= workers.skipped_ns;
        for (trainer, window) in trainers.into_iter().zip(windows) {
            let process = process_of(trainer);
            let mut times = trainer.times_in(window);
            times.elapsed_ns -= workers.skipped_ns;
            times.unrecorded_ns -= workers.skipped_ns;
            let track = replayed.tracks.number_of(trainer.track);
            workers.all.push(Worker {
                rank: process.meta.rank,
                useful_ns: times.compute_ns,
                track,
                training: Some(times),
            });
        }
        workers
    }

    /// Whether the workers are a training job's trainers.
    pub fn are_trainers(&self) -> bool {
        self.all.first().is_some_and(|worker| worker.training.is_some())
    }

    /// The workers of a run that has no events of its own, or leaves its work to pools: every thread that did more than sleep.
    pub fn all_threads(run: &Run, scope: &Scope) -> Self {
        let mut all = Vec::new();
        for (number, index) in (0..).zip(run.track_indexes()) {
            let (process, track) = run.track(index);
            if scope.ranks.contains(process.meta.rank)
                && track.is_nested()
                && !only_waits_for_others(process, track)
            {
                all.push(Worker { rank: process.meta.rank, useful_ns: 0, track: number, training: None });
            }
        }
        Self { are_all_threads: true, ..Self::between(all, scope, 0, run.duration()) }
    }

    /// The elapsed time of `scope`'s ranks.
    pub fn elapsed(&self, scope: &Scope) -> Scope {
        let to = self.from.saturating_add_unsigned(self.elapsed_ns.saturating_add(self.skipped_ns));
        Scope { ranks: scope.ranks.clone(), from: Some(self.from), to: Some(to) }
    }

    fn between(all: Vec<Worker>, scope: &Scope, from: RunNs, to: RunNs) -> Self {
        let from = from.max(scope.from.unwrap_or(0));
        Self {
            all,
            from,
            elapsed_ns: between(from, to.min(scope.to.unwrap_or(RunNs::MAX))),
            skipped_ns: 0,
            are_all_threads: false,
        }
    }

    /// How many ranks have workers.
    pub fn rank_count(&self) -> usize {
        self.all.chunk_by(|a, b| a.rank == b.rank).count()
    }

    /// The figures, if there are several workers and they did anything useful.
    pub fn efficiency(&self) -> Option<Efficiency> {
        let workers = self.all.len();
        let max_useful_ns = self.all.iter().map(|worker| worker.useful_ns).max()?;
        if workers < 2 || max_useful_ns == 0 {
            return None;
        }
        let mean_useful_ns =
            self.all.iter().map(|worker| worker.useful_ns as f64).sum::<f64>() / workers as f64;
        let load_balance = mean_useful_ns / max_useful_ns as f64;
        // Useful time is on each host's own clock, which may run a little fast.
        let communication = (max_useful_ns as f64 / self.elapsed_ns as f64).min(1.0);
        let parallel = load_balance * communication;
        Some(Efficiency { workers, elapsed_ns: self.elapsed_ns, load_balance, communication, parallel })
    }
}

/// Whether a thread is dormant, or is a main thread that leaves the work to others and joins them.
fn only_waits_for_others(process: &Process, track: &Track) -> bool {
    let only_joins = track.contents() == Contents::IdleWaits;
    // The regions of a main thread that hardly runs only mark the phases of the others' work.
    let only_directs = process.has_own_events() && is_main_thread(process, track);
    process.is_dormant(track) || (hardly_runs(track) && (only_joins || only_directs))
}

/// Whether a thread is known to run for less than a tenth of its life.
fn hardly_runs(track: &Track) -> bool {
    let states = track.sampled.as_ref().map(|thread| thread.summary.states);
    states.is_some_and(|states| states.running_ns < states.total_ns() / 10)
}
