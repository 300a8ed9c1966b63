//! Which thread ended another's wait for a lock, for work or for its end. The critical path crosses to it there.
//!
//! They are found before the replay, so that it can stop the awaited thread's time at just that moment.

use std::collections::{BTreeMap, VecDeque};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::read::Process;
use trace_core::{LocalNs, Role};

use crate::base::readers::{OwnProcess, Pass};
use crate::base::thread_waits::{ThreadWait, for_each_wait, for_each_wait_or_entry, may_have_thread_waits};

/// A wait for a lock, which may have changed hands meanwhile.
struct LockWait {
    wait: ThreadWait,
    waiter: usize,
    /// The thread that held the lock when the wait began. OpenMP does not say.
    first_holder: Option<usize>,
    /// The lock's latest entry before the wait's end, with its thread. Only OpenMP records those that did not wait.
    last_entry: Option<(LocalNs, usize)>,
}

impl LockWait {
    fn last_holder(&self) -> Option<usize> {
        let is_later = |&(time, _): &(LocalNs, usize)| time > self.wait.start || self.first_holder.is_none();
        self.last_entry.filter(is_later).map(|(_, thread)| thread).or(self.first_holder)
    }
}

/// The start of a thread. The main thread is taken to have started each other one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Birth {
    pub time: LocalNs,
    pub thread: usize,
    pub parent: Option<usize>,
}

/// One process's handovers. A thread is an index in [`Process::tracks`].
#[derive(Default, Serialize, Deserialize)]
pub struct Handovers {
    /// By a waiter and the end of its wait, the thread that it waited for.
    awaited: FxHashMap<(usize, LocalNs), usize>,
    /// By each thread that takes part, the times at which the path may cross to it, in order.
    pub marks: BTreeMap<usize, Vec<LocalNs>>,
    /// The births of those threads that are still to be replayed, in order.
    births: VecDeque<Birth>,
}

/// Finds each process's handovers.
#[derive(Serialize, Deserialize)]
pub struct HandoverPass {
    /// Whether any process has events of its own. Beside those, the others are only scripts and tools.
    pub has_recorded_processes: bool,
}

impl Pass for HandoverPass {
    const NAME: &str = "handovers";
    type Sums = Vec<Handovers>;

    fn read(&self, processes: &[OwnProcess]) -> Vec<Handovers> {
        let of_process = |own: &OwnProcess| {
            let takes_part = !self.has_recorded_processes || !own.process.is_only_watched();
            if takes_part { Handovers::of(own.process) } else { Handovers::default() }
        };
        processes.par_iter().map(of_process).collect()
    }

    fn merge(all: &mut Vec<Handovers>, later: Vec<Handovers>) {
        all.extend(later);
    }
}

impl Handovers {
    fn of(process: &Process) -> Self {
        let mut handovers = Self::default();
        if !may_have_thread_waits(process) {
            return handovers;
        }
        let mut by_system_id = FxHashMap::<u64, Vec<usize>>::default();
        for (index, track) in process.tracks.iter().enumerate().filter(|(_, track)| track.is_nested()) {
            by_system_id.entry(track.meta.system_id).or_default().push(index);
        }
        // The system may have reused an id, so it is of the last such thread that has begun.
        let thread_at = |system_id: u64, time: LocalNs| {
            let has_begun =
                |&index: &usize| process.tracks[index].lifetime().is_some_and(|(start, _)| start <= time);
            by_system_id.get(&system_id).filter(|_| system_id != 0)?.iter().copied().rfind(has_begun)
        };

        let mut lock_waits = Vec::new();
        for (waiter, track) in process.tracks.iter().enumerate() {
            for_each_wait(
                track,
                |_| true,
                |wait| {
                    let awaited = thread_at(wait.awaited_thread, wait.end);
                    if track.names().get(wait.call).meaning.role == Role::Lock {
                        lock_waits.push(LockWait { wait, waiter, first_holder: awaited, last_entry: None });
                    } else if let Some(awaited) = awaited {
                        handovers.add(waiter, wait.end, awaited);
                    }
                },
            );
        }
        find_last_entries(process, &mut lock_waits);
        for lock_wait in lock_waits {
            if let Some(holder) = lock_wait.last_holder() {
                handovers.add(lock_wait.waiter, lock_wait.wait.end, holder);
            }
        }
        handovers.add_births(process, thread_at(process.meta.pid.into(), LocalNs::MAX));
        for times in handovers.marks.values_mut() {
            times.sort_unstable();
        }
        handovers
    }

    fn add(&mut self, waiter: usize, end: LocalNs, awaited: usize) {
        if waiter != awaited {
            self.awaited.insert((waiter, end), awaited);
            self.marks.entry(waiter).or_default();
            self.marks.entry(awaited).or_default().push(end);
        }
    }

    fn add_births(&mut self, process: &Process, main: Option<usize>) {
        let mut births = Vec::new();
        for &thread in self.marks.keys() {
            let parent = main.filter(|&main| main != thread);
            // Where the program has events of its own, the run is taken to begin with them.
            if (parent.is_some() || process.is_only_watched())
                && let Some((time, _)) = process.tracks[thread].lifetime()
            {
                births.push(Birth { time, thread, parent });
            }
        }
        births.sort_unstable();
        for birth in &births {
            if let Some(parent) = birth.parent {
                self.marks.entry(parent).or_default().push(birth.time);
            }
        }
        self.births = births.into();
    }

    /// The thread that ended a wait of `waiter` at `end`.
    pub fn awaited(&self, waiter: usize, end: LocalNs) -> Option<usize> {
        self.awaited.get(&(waiter, end)).copied()
    }

    /// Takes the next birth, if `is_due` accepts it.
    #[inline]
    pub fn take_birth(&mut self, is_due: impl FnOnce(&Birth) -> bool) -> Option<Birth> {
        self.births.pop_front_if(|birth| is_due(birth))
    }
}

fn find_last_entries(process: &Process, waits: &mut [LockWait]) {
    if waits.is_empty() {
        return;
    }
    let order_of = |wait: &ThreadWait| (wait.object.0, wait.end);
    waits.sort_unstable_by_key(|lock_wait| order_of(&lock_wait.wait));
    for (thread, track) in process.tracks.iter().enumerate() {
        for_each_wait_or_entry(
            track,
            |_| true,
            |entry| {
                // Each wait ends in an entry, so an entry matters only to the first wait that ends after it.
                let index = waits.partition_point(|lock_wait| order_of(&lock_wait.wait) <= order_of(&entry));
                if let Some(next) = waits.get_mut(index).filter(|next| next.wait.object == entry.object) {
                    next.last_entry = next.last_entry.max(Some((entry.end, thread)));
                }
            },
        );
    }
}
