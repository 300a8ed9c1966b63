//! What each worker's own events and states say of its time, whatever the other workers did.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Process, Track, TrackIndex};
use trace_core::{Category, Role, RunNs};

use crate::base::readers::{OwnProcess, Pass};
use crate::base::scope::Window;
use crate::base::spans::Ending;
use crate::base::sums::add;
use crate::base::thread_waits::{for_each_wait, may_have_thread_waits};
use crate::profiles::{ThreadTime, time_of_thread};

/// A thread's waits for other threads.
#[derive(Default, Serialize, Deserialize)]
pub struct ThreadWaits {
    /// For OpenMP's locks.
    pub openmp_ns: u64,
    /// For work.
    pub idle_ns: u64,
    /// For anything but work.
    pub locks_ns: u64,
    /// The part of `locks_ns` that is in barriers.
    pub barrier_ns: u64,
    /// The part of `locks_ns` that is in a wait which never ended.
    pub unfinished_lock_ns: u64,
    /// The time in any wait that never ended.
    pub unfinished_ns: u64,
}

impl ThreadWaits {
    fn of(track: &Track, window: Window) -> Self {
        let mut waits = Self::default();
        for_each_wait(
            track,
            |_| true,
            |wait| {
                let ns = window.clip(wait.end) - window.clip(wait.start);
                let name = track.names().get(wait.call);
                waits.unfinished_ns = if wait.ending == Ending::Unfinished { ns } else { 0 };
                if name.meaning.role == Role::Barrier {
                    add(&mut waits.barrier_ns, ns);
                }
                if name.category == Category::OpenMp {
                    add(&mut waits.openmp_ns, ns);
                }
                if name.category == Category::Idle {
                    add(&mut waits.idle_ns, ns);
                } else {
                    add(&mut waits.locks_ns, ns);
                    waits.unfinished_lock_ns = waits.unfinished_ns;
                }
            },
        );
        waits
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct WorkerTime {
    pub by_kind: ThreadTime,
    pub waits: ThreadWaits,
    /// `None` if the worker's states are unknown.
    pub without_processor_ns: Option<u64>,
}

/// Measures some workers from `from` to `to`.
#[derive(Serialize, Deserialize)]
pub struct WorkerPass {
    /// In the order of their processes.
    pub workers: Vec<TrackIndex>,
    pub from: RunNs,
    pub to: RunNs,
    /// Whether the workers are a training job's, of which only the states are wanted.
    pub are_trainers: bool,
}

impl WorkerPass {
    fn time_of(&self, process: &Process, track: &Track) -> WorkerTime {
        let window = Window { from: process.local_from_run(self.from), to: process.local_from_run(self.to) };
        let states = track.sampled.as_ref().map(|thread| thread.state_times(window.from, window.to));
        let mut time = WorkerTime {
            without_processor_ns: states.map(|states| states.preempted_ns),
            ..WorkerTime::default()
        };
        if !self.are_trainers {
            time.by_kind = time_of_thread(process, track, window);
            if may_have_thread_waits(process) {
                time.waits = ThreadWaits::of(track, window);
            }
        }
        time
    }
}

impl Pass for WorkerPass {
    const NAME: &str = "workers";
    type Sums = Vec<WorkerTime>;

    fn read(&self, processes: &[OwnProcess]) -> Vec<WorkerTime> {
        let time_of = |worker: &TrackIndex| {
            let process = processes.get(worker.process.checked_sub(processes.first()?.index)?)?.process;
            Some(self.time_of(process, &process.tracks[worker.track]))
        };
        self.workers.par_iter().filter_map(time_of).collect()
    }

    fn merge(all: &mut Vec<WorkerTime>, later: Vec<WorkerTime>) {
        all.extend(later);
    }
}
