//! Threads and streams as the replay moves them on, and whom their waits are charged to.
//!
//! Two lanes were last in step at some moment. If one now waits for the other, the other has since spent
//! that much more time. The wait is shared among the call paths on which it spent more than the waiter did.
//! What it spent in waits of its own has been shared out already, and is passed on to those causes.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use trace_core::read::{Run, TrackIndex};
use trace_core::{Detail, RunNs};

use super::ledger::{History, Items, Key, Trail, Trails, between, combine, scaled};
use super::overlay::{Notes, Route, Waited};
use super::{Instance, WaitKind};
use crate::paths::{Node, ROOT};
use crate::profile::add;
use crate::recent::Recent;
use crate::scope::Ranks;
use crate::steps::{Atlas, Role};

/// One wait is shared among this many causes at most.
const CAUSES: usize = 16;

/// A moment on a lane that others may wait for.
#[derive(Clone, Default)]
pub struct Point {
    pub lane: u32,
    pub time: RunNs,
    /// The call that begins there, or the work that begins or ends.
    pub node: Node,
    pub trail: Trail,
    pub route: Route,
}

pub struct Lane {
    pub index: TrackIndex,
    pub rank: u32,
    /// How far its time is accounted for, once it has begun.
    pub now: Option<RunNs>,
    /// The start of the call that it is in.
    pub call: Option<Point>,
    /// That call's latest detail.
    pub posted: Option<Detail>,
    /// Whether it has done anything that another lane could wait for.
    pub meets: bool,
    /// Its time in the program's own work, while its process was counting that.
    pub useful_ns: u64,
    /// Whether it joins teams that other threads start, and so has nothing to do outside them.
    pub is_worker: bool,
    history: History,
    trail: Trail,
    route: Route,
    /// What it has done since `trail`.
    lately: Items,
}

/// A wait, or the part of one that has one reason.
pub struct Wait<'a> {
    pub kind: WaitKind,
    pub lane: u32,
    /// The path that is charged with it.
    pub node: Node,
    pub from: RunNs,
    /// What ended it.
    pub cause: &'a Point,
}

/// The waits so far.
#[derive(Default)]
pub struct Charges {
    /// By kind, the waiting path, and the causing rank and path.
    pub lost: FxHashMap<(WaitKind, Node, u32, Node), u64>,
    /// By kind and causing rank, the wait with the largest part that is due to it.
    pub worst: FxHashMap<(WaitKind, u32), Instance>,
    /// By rank.
    pub waited: FxHashMap<u32, u64>,
}

pub struct Lanes<'a> {
    pub atlas: Atlas,
    pub all: Vec<Lane>,
    pub charges: Charges,
    /// The single waits, if they are wanted.
    pub notes: Option<Notes>,
    /// The ranks whose waits count.
    ranks: &'a Ranks,
    trails: Trails,
    /// When one of two lanes last stopped waiting for the other.
    met: Recent<[u32; 2], RunNs>,
}

impl<'a> Lanes<'a> {
    pub fn new(run: &Run, ranks: &'a Ranks, notes: Option<Notes>) -> Self {
        let count = run.track_indexes().filter(|&index| !run.track(index).1.chunks().is_empty()).count();
        let lane = |index| {
            let (now, call, useful_ns, is_worker, trail, lately) = Default::default();
            let history = History::new(count);
            let rank = run.track(index).0.meta.rank;
            Lane {
                index,
                rank,
                now,
                call,
                posted: None,
                meets: false,
                useful_ns,
                is_worker,
                history,
                trail,
                route: Route::default(),
                lately,
            }
        };
        let (atlas, charges, trails, met) = Default::default();
        Self { atlas, all: run.track_indexes().map(lane).collect(), charges, notes, ranks, trails, met }
    }

    pub fn at(&mut self, lane: u32) -> &mut Lane {
        &mut self.all[lane as usize]
    }

    /// Moves a lane on to `until`, through time that went to `items`.
    fn pass(&mut self, lane: u32, until: RunNs, items: Items) {
        let lane = self.at(lane);
        let from = lane.now.unwrap_or(until);
        lane.now = Some(from.max(until));
        if !items.is_empty() {
            lane.history.add(from, until, items);
        }
    }

    /// Moves a thread on to `until`, through its own work. What is in no region leads up to `next`.
    pub fn work(&mut self, lane: u32, until: RunNs, spent: &[(Node, u64)], next: Node, is_counting: bool) {
        let is_worker = self.at(lane).is_worker;
        let mut items = Items::with_capacity(spent.len());
        for &(node, ns) in spent {
            let facts = self.atlas.facts(node);
            if is_counting && facts.role != Role::Runtime && !(is_worker && facts.team == ROOT) {
                self.at(lane).useful_ns += ns;
            }
            items.push(((lane, if node == ROOT { self.atlas.before(next) } else { node }), ns));
        }
        self.at(lane).lately.extend(&items);
        self.pass(lane, until, items);
    }

    /// Moves a lane on to `until`, on one path, and returns how far that is.
    pub fn stay(&mut self, lane: u32, until: RunNs, node: Node) -> u64 {
        let ns = between(self.at(lane).now.unwrap_or(until), until);
        let item = (ns > 0).then_some(((lane, node), ns));
        self.at(lane).lately.extend(item);
        self.pass(lane, until, Vec::from_iter(item));
        ns
    }

    /// Where a lane stands.
    pub fn point(&mut self, lane: u32, node: Node) -> Point {
        let own = &mut self.all[lane as usize];
        self.trails.extend(&mut own.trail, std::mem::take(&mut own.lately));
        Point { lane, time: own.now.unwrap_or(0), node, trail: own.trail.clone(), route: own.route.clone() }
    }

    /// Where the lane of `point` stands at `time`, if it stays on that point's path.
    pub fn beyond(&mut self, point: &Point, time: RunNs) -> Point {
        let (mut later, ns) = (Point { time, ..point.clone() }, between(point.time, time));
        self.trails
            .extend(&mut later.trail, Vec::from_iter((ns > 0).then_some(((point.lane, point.node), ns))));
        later
    }

    /// Has the critical path reach `lane` from `point`, and take the time until `until` on `node`.
    pub fn follow(&mut self, lane: u32, point: &Point, until: RunNs, node: Node) {
        let (own, ns) = (&mut self.all[lane as usize], between(point.time, until));
        if let Some(notes) = &self.notes {
            own.route = notes.hop(point, lane);
        }
        (own.trail, own.lately) =
            (point.trail.clone(), Vec::from_iter((ns > 0).then_some(((lane, node), ns))));
        own.now = own.now.max(Some(until));
    }

    /// Has a thread, which is in a call, wait for `cause` if that is still to come. The two are known to
    /// have been in step at `together`.
    pub fn wait_for(&mut self, kind: WaitKind, lane: u32, cause: &Point, together: RunNs) {
        let Lane { now: Some(from), call: Some(Point { node, .. }), .. } = *self.at(lane) else { return };
        if cause.time <= from || cause.lane == lane {
            return;
        }
        let pair = [lane.min(cause.lane), lane.max(cause.lane)];
        let since = self.met.get(&pair).map_or(together, |&met| met.max(together)).min(from);
        self.met.insert(pair, cause.time);
        let own = self.all[lane as usize].history.during(since, from);
        let excess = self.excess(cause, since, lane, own);
        self.wait(&Wait { kind, lane, node, from, cause }, excess);
    }

    /// Moves a thread on through a wait, which `causes` share.
    pub fn wait(&mut self, wait: &Wait, causes: Items) {
        let shares = self.charge(wait, causes);
        let own = &self.all[wait.lane as usize];
        if let Some((notes, call)) = self.notes.as_mut().zip(own.call.as_ref()) {
            let (&Wait { kind, from, .. }, to) = (wait, wait.cause.time);
            let awaited = self.all[wait.cause.lane as usize].index;
            notes.add(Waited { track: own.index, call: call.time, from, to, kind, awaited });
        }
        self.pass(wait.lane, wait.cause.time, shares);
        self.follow(wait.lane, wait.cause, wait.cause.time, wait.node);
    }

    /// What the lane of `cause` did since `since`, less what `waiter` did of the same.
    fn excess(&self, cause: &Point, since: RunNs, waiter: u32, mut own: Items) -> Items {
        // A lane's own work is alike in both, and a third's is alike if it is the same third.
        let common = |of: u32, (lane, node): Key| match lane == of {
            true => (u32::MAX, self.atlas.facts(node).twin),
            false => (lane, node),
        };
        own.iter_mut().for_each(|item| item.0 = common(waiter, item.0));
        combine(&mut own);
        let mut items = self.during(cause, since);
        for (key, ns) in &mut items {
            if let Ok(index) = own.binary_search_by_key(&common(cause.lane, *key), |item| item.0) {
                let both = own[index].1.min(*ns);
                (own[index].1, *ns) = (own[index].1 - both, *ns - both);
            }
        }
        items
    }

    /// What a lane did from `since` until `point`.
    pub fn during(&self, point: &Point, since: RunNs) -> Items {
        self.all[point.lane as usize].history.during(since, point.time)
    }

    /// Shares a wait among `causes`, in proportion, and returns the shares.
    pub fn charge(&mut self, &Wait { kind, lane, node, from, cause }: &Wait, mut causes: Items) -> Items {
        causes.retain(|&(_, ns)| ns > 0);
        causes.sort_unstable_by_key(|&(key, ns)| (Reverse(ns), key));
        causes.truncate(CAUSES);
        if causes.is_empty() {
            causes.push(((cause.lane, self.atlas.before(cause.node)), 1));
        }
        let length = between(from, cause.time);
        let (mut left, mut weights) =
            (length, causes.iter().fold(0_u64, |sum, item| sum.saturating_add(item.1)));
        for (_, ns) in causes.iter_mut().rev() {
            let share = scaled(left, *ns, weights);
            (left, weights, *ns) = (left - share, weights.saturating_sub(*ns), share);
        }
        let rank = self.at(lane).rank;
        if !self.ranks.contains(rank) {
            return causes;
        }
        add(self.charges.waited.entry(rank).or_default(), length);
        let rank_of = |lane: u32| self.all[lane as usize].rank;
        for &((causer, path), ns) in causes.iter().filter(|item| item.1 > 0) {
            let cause_rank = rank_of(causer);
            add(self.charges.lost.entry((kind, node, cause_rank, path)).or_default(), ns);
            let lost_ns =
                causes.iter().filter(|item| rank_of(item.0.0) == cause_rank).map(|item| item.1).sum();
            let worst = self.charges.worst.entry((kind, cause_rank)).or_default();
            if lost_ns > worst.lost_ns {
                let [track, awaited] = [lane, cause.lane].map(|lane| self.all[lane as usize].index);
                *worst = Instance {
                    lost_ns,
                    rank,
                    awaited_rank: rank_of(cause.lane),
                    track,
                    awaited,
                    from,
                    to: cause.time,
                };
            }
        }
        causes
    }
}
