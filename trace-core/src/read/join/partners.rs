//! Finding the trace of a process that the sampler has watched: by its clock, its process id and its time.
//!
//! The id alone is not enough. A process keeps its id through `exec`, the system uses an id again, and processes in
//! separate PID namespaces may have one id at one time.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::LocalNs;
use crate::read::file_names::{tag_in_name, tag_of_recorder};
use crate::read::process::Process;

/// The processes that provisional samples may be of.
pub(super) struct Partners {
    /// The indexes of the processes with each clock and process id.
    indexes_by_pid: HashMap<(u64, u32), Vec<usize>>,
}

fn key_of(process: &Process) -> (u64, u32) {
    (crate::text::stable_hash(process.meta.clock.as_bytes()), process.meta.pid)
}

impl Partners {
    pub fn among(processes: &[Process]) -> Self {
        let mut partners = Self { indexes_by_pid: HashMap::new() };
        for (index, process) in processes.iter().enumerate() {
            partners.add(process, index);
        }
        partners
    }

    pub fn add(&mut self, process: &Process, index: usize) {
        self.indexes_by_pid.entry(key_of(process)).or_default().push(index);
    }

    /// For each process of one sampler, the index of its partner among `processes`. No two have the same partner.
    pub fn of(&self, sampled: &[Process], processes: &[Process]) -> Vec<Option<usize>> {
        // The latest process chooses first, since one that has lost its end frame seems to last for ever.
        let mut order: Vec<usize> = (0..sampled.len()).collect();
        order.sort_by_key(|&number| Reverse(sampled[number].meta.started));
        let mut partners = vec![None; sampled.len()];
        let mut taken = HashSet::new();
        for must_have_same_rank in [true, false] {
            for &number in &order {
                let process = &sampled[number];
                let Some(candidates) = self.indexes_by_pid.get(&key_of(process)) else { continue };
                let life = Life::of(process);
                let is_candidate = |index: &usize| {
                    let other = &processes[*index];
                    let has_right_rank = !must_have_same_rank || other.meta.rank == process.meta.rank;
                    has_right_rank && !taken.contains(index) && is_same_process(process, life, other)
                };
                if partners[number].is_none() {
                    let candidates = candidates.iter().copied().filter(is_candidate);
                    partners[number] = candidates.min_by_key(|&index| processes[index].meta.started);
                    taken.extend(partners[number]);
                }
            }
        }
        partners
    }
}

/// The time from a process's start to the last that is known of it.
#[derive(Clone, Copy)]
struct Life {
    start: LocalNs,
    end: LocalNs,
}

impl Life {
    fn of(process: &Process) -> Self {
        let started = process.meta.started;
        let (first, last) = process.lifetime().unwrap_or((started, started));
        Self { start: first.min(started), end: last.max(started) }
    }

    fn contains(self, time: LocalNs) -> bool {
        time == self.start || (self.start..self.end).contains(&time)
    }

    fn middle(self) -> LocalNs {
        self.start.midpoint(self.end)
    }
}

/// Whether `other`, which has the clock and the id of `sampled`, is that process.
fn is_same_process(sampled: &Process, life: Life, other: &Process) -> bool {
    let started = other.meta.started;
    if other.is_only_sampled() {
        // Two samplers see one process start and end at slightly different times.
        let other_life = Life::of(other);
        return life.contains(other_life.middle()) || other_life.contains(life.middle());
    }
    // The sampler may have been killed before the process began its trace, or may be behind.
    let may_have_lived_on = !sampled.finished && life.start <= started && is_of_same_recorder(sampled, other);
    // A rank that starts its own sampler may have recorded events in its libraries' constructors before that.
    let was_recording_before = started < life.start && life.start < Life::of(other).end;
    life.contains(started) || may_have_lived_on || was_recording_before
}

fn is_of_same_recorder(sampled: &Process, other: &Process) -> bool {
    let is_under_it = |tag| tag_of_recorder(other.path()) == Some(tag);
    other.meta.run == sampled.meta.run || tag_in_name(sampled.path()).is_some_and(is_under_it)
}
