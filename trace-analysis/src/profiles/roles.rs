//! The time in each group of roles, by rank and over time.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::codec::Visitor;
use trace_core::read::{Cancel, Cancelled, Process, Run, Track};
use trace_core::{LocalNs, NameId, Open, Role, RunNs, TrackKind};

use super::outside::life_in;
use crate::base::chunks::ChunkTask;
use crate::base::details::{Interval, for_each_detail};
use crate::base::scope::{ScopedProcess, Window};
use crate::base::sums::{add, between, scaled, total};
use crate::base::{RoleGroup, Scope};

/// A time for each [`RoleGroup`], at that group's index.
pub type NsByRole = [u64; RoleGroup::ALL.len()];

/// The exact time of some tracks. A thread's goes to its innermost call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoleSums {
    /// The time of each rank that has any.
    pub by_rank: BTreeMap<u32, NsByRole>,
    /// The time of all ranks in each bin.
    pub by_bin: Vec<NsByRole>,
}

/// What [`role_times`] finds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoleTimes {
    /// When each bin begins, and then when the last ends.
    pub edges: Vec<RunNs>,
    /// The whole lives of the threads that are not dormant.
    pub threads: RoleSums,
    /// The work on the devices' streams. Pieces that overlap all count.
    pub devices: RoleSums,
}

/// The time of `scope` by role, for each rank and for each of so many equal bins.
pub fn role_times(run: &Run, scope: &Scope, bins: usize) -> Result<RoleTimes, Cancelled> {
    let time = scope.within_one_stretch(run).time_in(run);
    let length_ns = between(time.start, time.end);
    let bins = (bins as u64).clamp(1, length_ns.max(1));
    let edges = Vec::from_iter((0..=bins).map(|bin| time.start + scaled(length_ns, bin, bins) as RunNs));
    let processes = scope.select(run);
    let sums_of = |kind| {
        let sums_of_process = |scoped| RoleSums::of(scoped, kind, &edges);
        processes.par_iter().map(sums_of_process).reduce(|| RoleSums::empty(&edges), RoleSums::merge)
    };
    let (threads, devices) =
        Cancel::whole_or_cancelled(|| (sums_of(TrackKind::Thread), sums_of(TrackKind::Device)))?;
    Ok(RoleTimes { edges, threads, devices })
}

impl RoleSums {
    fn empty(edges: &[RunNs]) -> Self {
        Self { by_rank: BTreeMap::new(), by_bin: vec![NsByRole::default(); edges.len() - 1] }
    }

    /// The time of one process's tracks of one kind.
    fn of(scoped: &ScopedProcess, kind: TrackKind, edges: &[RunNs]) -> Self {
        let ScopedProcess { process, window } = *scoped;
        let is_wanted = |track: &&Track| track.meta.kind == kind && !process.is_dormant(track);
        let tracks = Vec::from_iter(process.tracks.iter().filter(is_wanted));
        if tracks.is_empty() {
            return Self::empty(edges);
        }
        let local_edges = Vec::from_iter(edges.iter().map(|&edge| process.local_from_run(edge)));
        let groups = Vec::from_iter(process.names().all().iter().map(|name| RoleGroup::of(name.meaning)));
        let new_bins = || Bins::new(&local_edges);
        let add_chunk = |mut bins, task: &ChunkTask| {
            if kind == TrackKind::Thread {
                add_calls(&mut bins, task, &groups);
            } else {
                add_intervals(&mut bins, task, &groups);
            }
            bins
        };
        let tasks = Vec::from_iter(tracks.iter().flat_map(|track| ChunkTask::list(track, window)));
        let mut bins = tasks.par_iter().fold(new_bins, add_chunk).reduce(new_bins, Bins::merge);
        if kind == TrackKind::Thread {
            bins.add_time_outside_calls(process, &tracks, window);
        }

        let mut of_rank = NsByRole::default();
        for bin in &bins.ns {
            add_all(&mut of_rank, bin);
        }
        let mut by_rank = BTreeMap::new();
        if total(of_rank) > 0 {
            by_rank.insert(process.meta.rank, of_rank);
        }
        Self { by_rank, by_bin: bins.ns }
    }

    fn merge(mut self, other: Self) -> Self {
        for (rank, more) in &other.by_rank {
            add_all(self.by_rank.entry(*rank).or_default(), more);
        }
        for (bin, more) in self.by_bin.iter_mut().zip(&other.by_bin) {
            add_all(bin, more);
        }
        self
    }
}

fn add_all(sums: &mut NsByRole, more: &NsByRole) {
    for (sum, &ns) in sums.iter_mut().zip(more) {
        add(sum, ns);
    }
}

/// One process's time in each bin.
struct Bins<'a> {
    /// [`RoleTimes::edges`] on the process's clock.
    edges: &'a [LocalNs],
    ns: Vec<NsByRole>,
    /// The bin that was last added to, which is most likely the next.
    latest: usize,
}

impl<'a> Bins<'a> {
    fn new(edges: &'a [LocalNs]) -> Self {
        Self { edges, ns: vec![NsByRole::default(); edges.len() - 1], latest: 0 }
    }

    #[inline]
    fn add(&mut self, time: Range<LocalNs>, group: RoleGroup) {
        if self.edges[self.latest] <= time.start && time.end <= self.edges[self.latest + 1] {
            add(&mut self.ns[self.latest][group as usize], time.end.saturating_sub(time.start));
        } else {
            self.spread(time, group);
        }
    }

    /// Gives each bin its part of `time`.
    fn spread(&mut self, time: Range<LocalNs>, group: RoleGroup) {
        let first = self.edges[1..].partition_point(|&end| end <= time.start);
        for bin in first..self.ns.len() {
            if self.edges[bin] >= time.end {
                break;
            }
            let ns = time.end.min(self.edges[bin + 1]).saturating_sub(time.start.max(self.edges[bin]));
            add(&mut self.ns[bin][group as usize], ns);
            self.latest = bin;
        }
    }

    /// Adds what is left of the threads' lives, once all their calls have been added.
    fn add_time_outside_calls(&mut self, process: &Process, threads: &[&Track], window: Window) {
        let in_calls_ns = Vec::from_iter(self.ns.iter().map(|&bin| total(bin)));
        for thread in threads {
            self.add(life_in(process, thread, window), RoleGroup::Outside);
        }
        for (bin, in_calls_ns) in self.ns.iter_mut().zip(in_calls_ns) {
            let outside_ns = &mut bin[RoleGroup::Outside as usize];
            *outside_ns = outside_ns.saturating_sub(in_calls_ns);
        }
    }

    fn merge(mut self, other: Self) -> Self {
        for (bin, more) in self.ns.iter_mut().zip(&other.ns) {
            add_all(bin, more);
        }
        self
    }
}

/// Adds the work of one chunk of a stream. `groups` has the group of each of the process's names.
fn add_intervals(bins: &mut Bins, task: &ChunkTask, groups: &[RoleGroup]) {
    let names = task.track.names();
    for_each_detail(task.track, task.chunk, |start, detail, _| {
        if let Some(Interval { span, .. }) = Interval::of(start, detail)
            && names.get(span.name).meaning.role != Role::Bracket
        {
            bins.add(span.start..span.end, groups[names.slot(span.name)]);
        }
    });
}

/// Adds the calls of one chunk of a thread.
fn add_calls(bins: &mut Bins, task: &ChunkTask, groups: &[RoleGroup]) {
    let ChunkTask { track, chunk, window, .. } = *task;
    let Some(mut replay) = track.replay(chunk) else { return };
    let accounted = task.accounted_time();
    // What comes before the window only builds the stack.
    track.advance(chunk, &mut replay, window.from, &mut ());
    let mut counter = InnermostCalls { bins, track, groups, now: accounted.from };
    track.advance(chunk, &mut replay, window.to, &mut counter);
    counter.spend(replay.stack().last(), accounted.to);
}

/// Gives the time between a thread's events to the call that is innermost then.
struct InnermostCalls<'a, 'e> {
    bins: &'a mut Bins<'e>,
    track: &'a Track,
    groups: &'a [RoleGroup],
    /// How far the time has been counted.
    now: LocalNs,
}

impl InnermostCalls<'_, '_> {
    #[inline]
    fn spend(&mut self, innermost: Option<&Open>, until: LocalNs) {
        if let Some(call) = innermost {
            self.bins.add(self.now..until, self.groups[self.track.names().slot(call.name)]);
        }
        self.now = until;
    }
}

impl Visitor for InnermostCalls<'_, '_> {
    #[inline]
    fn enter(&mut self, time: LocalNs, _: NameId, stack: &[Open]) {
        self.spend(stack.last(), time);
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.spend(Some(&open), time);
    }
}
