//! The time that threads lost on each lock, and apart from that, the time in which they waited for work.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Cancelled, Run, Track};
use trace_core::{Category, NameId, Span};

use crate::base::scope::ScopedProcess;
use crate::base::sums::add;
use crate::base::thread_waits::{for_each_wait, may_have_thread_waits};
use crate::base::{Ending, Scope};

/// What [`locks`] finds. Each list is by time from the most, then by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockProfile {
    /// The mutexes, read-write locks, barriers, and OpenMP's locks and critical sections.
    pub contended: Vec<LockWaits>,
    /// The condition variables, semaphores and joins. A thread that waits for those has no work.
    pub idle: Vec<LockWaits>,
}

/// The waits for all objects that have one name. Sums saturate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockWaits {
    /// The object's symbol, or where it was first waited for.
    pub name: String,
    /// The functions that waited.
    pub calls: BTreeSet<String>,
    /// The ranks whose threads waited.
    pub ranks: BTreeSet<u32>,
    /// How many threads waited.
    pub threads: u64,
    /// How many waits there were.
    pub waits: u64,
    /// How many of those never end.
    pub unfinished: u64,
    /// The time in the waits.
    pub wait_ns: u64,
    /// The longest wait.
    pub max_ns: u64,
    /// The parts of `wait_ns` by the name of the thread that held the object or woke the waiter, where that is known.
    pub ns_by_holder: BTreeMap<String, u64>,
}

impl LockWaits {
    /// The thread that was waited for longest, with that time.
    pub fn main_holder(&self) -> Option<(&str, u64)> {
        let (name, &ns) = self.ns_by_holder.iter().min_by_key(|&(_, &ns)| Reverse(ns))?;
        Some((name, ns))
    }

    fn merge(&mut self, other: Self) {
        self.calls.extend(other.calls);
        self.ranks.extend(other.ranks);
        add(&mut self.threads, other.threads);
        add(&mut self.waits, other.waits);
        add(&mut self.unfinished, other.unfinished);
        add(&mut self.wait_ns, other.wait_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        for (holder, ns) in other.ns_by_holder {
            add(self.ns_by_holder.entry(holder).or_default(), ns);
        }
    }
}

/// The waits that touch `scope`, with their times clipped to its window.
pub fn locks(run: &Run, scope: &Scope) -> Result<LockProfile, Cancelled> {
    Cancel::whole_or_cancelled(|| LockSums::of(&scope.select(run)).into_profile())
}

/// The waits of some processes, in a form that can be merged with those of others.
#[derive(Default, Serialize, Deserialize)]
pub struct LockSums {
    /// By whether the waits are for work, and by the object's name.
    rows: BTreeMap<(bool, String), LockWaits>,
}

/// One thread's waits in one call, for one object that one thread held.
#[derive(Default)]
struct Tally {
    waits: u64,
    unfinished: u64,
    wait_ns: u64,
    max_ns: u64,
}

impl LockSums {
    pub fn of(processes: &[ScopedProcess]) -> Self {
        let waiting = processes.iter().filter(|scoped| may_have_thread_waits(scoped.process));
        let threads: Vec<_> = waiting
            .flat_map(|scoped| scoped.process.tracks.iter().map(move |track| (scoped, track)))
            .collect();
        let merged = |mut sums: Self, other| {
            sums.merge(other);
            sums
        };
        threads
            .into_par_iter()
            .map(|(scoped, track)| Self::of_thread(scoped, track))
            .reduce(Self::default, merged)
    }

    fn of_thread(&ScopedProcess { process, window }: &ScopedProcess, track: &Track) -> Self {
        let mut tallies = FxHashMap::<(NameId, NameId, u64), Tally>::default();
        // A wait that lasts into the window has its name in an earlier chunk.
        let last_chunk = track.chunks_in(window.from, window.to).last();
        for_each_wait(
            track,
            |chunk| Some(chunk) <= last_chunk,
            |wait| {
                let span =
                    Span { depth: 0, start: wait.start, end: wait.end, name: wait.call, finished: true };
                if window.touches(&span) {
                    let tally = tallies.entry((wait.call, wait.object, wait.awaited_thread)).or_default();
                    tally.waits += 1;
                    tally.unfinished += u64::from(wait.ending == Ending::Unfinished && !process.finished);
                    add(&mut tally.wait_ns, window.overlap_ns(&span));
                    tally.max_ns = tally.max_ns.max(window.overlap_ns(&span));
                }
            },
        );

        let mut sums = Self::default();
        for ((call, object, holder), Tally { waits, unfinished, wait_ns, max_ns }) in tallies {
            let call = process.names().get(call);
            let key = (call.category == Category::Idle, process.names().get(object).text.clone());
            let holders = (holder != 0).then(|| (process.thread_name(holder), wait_ns));
            let row = sums.rows.entry(key).or_insert(LockWaits { threads: 1, ..LockWaits::default() });
            row.merge(LockWaits {
                calls: [call.text.clone()].into(),
                ranks: [process.meta.rank].into(),
                waits,
                unfinished,
                wait_ns,
                max_ns,
                ns_by_holder: holders.into_iter().collect(),
                ..LockWaits::default()
            });
        }
        sums
    }

    pub fn merge(&mut self, other: Self) {
        for (key, more) in other.rows {
            self.rows.entry(key).or_default().merge(more);
        }
    }

    pub fn into_profile(self) -> LockProfile {
        let mut profile = LockProfile::default();
        for ((is_idle, name), waits) in self.rows {
            let list = if is_idle { &mut profile.idle } else { &mut profile.contended };
            list.push(LockWaits { name, ..waits });
        }
        profile.contended.sort_by_key(|row| Reverse(row.wait_ns));
        profile.idle.sort_by_key(|row| Reverse(row.wait_ns));
        profile
    }
}
