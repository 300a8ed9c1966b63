//! Threads and streams as the replay moves them on, and whom their waits are charged to.
//!
//! Two tracks were last in step at some moment. If one now waits for the other, the other has since spent that much
//! more time. The wait is shared among the call paths on which it spent more than the waiter did. What it spent in
//! waits of its own has been shared out already, and is passed on to those causes.

use std::cmp::Reverse;

use trace_core::RunNs;
use trace_core::read::{Run, TrackIndex};

use super::charges::{ChargeKey, Charges, Instance, MOST_PAIRED_RANKS};
use super::history::History;
use super::kind::WaitKind;
use super::recorder::{Recorder, Route, Waited};
use super::time_shares::{TimeShare, TrackNumber, TrackPath, combine, keep_largest, scale_to_sum};
use super::trail::{Trail, Trails};
use crate::base::Ranks;
use crate::base::bounded_map::BoundedMap;
use crate::base::sums::{add, between, total};
use crate::base::sync_events::{PathRoles, PathTime};
use crate::base::trie::{Node, ROOT};

/// One wait is shared among this many causes at most.
const MAX_CAUSES: usize = 16;
/// When two tracks' histories are compared, this stands in each for the track itself.
const OWN_TRACK: TrackNumber = TrackNumber::MAX;

/// A moment on a track that others may wait for.
#[derive(Clone, Default)]
pub struct SyncPoint {
    pub track: TrackNumber,
    pub time: RunNs,
    /// The call that begins there, or the work that begins or ends.
    pub path: Node,
    /// The time on the chain of work that leads there.
    pub trail: Trail,
    /// The course of that chain. It is empty unless the replay has a [`Recorder`].
    pub route: Route,
}

/// Polls that have found nothing so far.
#[derive(Clone, Copy)]
pub struct Polling {
    /// When the first began.
    pub since: RunNs,
    /// When the last ended.
    pub until: RunNs,
    /// The thread's useful time before the first.
    pub useful_ns: u64,
}

/// What a thread has sent.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    pub messages: u64,
    pub bytes: u64,
}

/// Where one thread or stream stands in the replay.
pub struct TrackState {
    pub index: TrackIndex,
    pub rank: u32,
    /// How far the track's time is accounted for, once it has begun.
    pub now: Option<RunNs>,
    /// Whether any of the track's events has been replayed.
    pub has_played: bool,
    /// The thread's latest mark, with its work from `now` until then.
    pub marked: Option<(RunNs, Vec<PathTime>)>,
    /// The start of the call that the thread is in.
    pub call: Option<SyncPoint>,
    /// Whether the track has done anything that another could wait for.
    pub meets_others: bool,
    /// The thread's time in the program's own work, between the start and the end of MPI.
    pub useful_ns: u64,
    /// The thread's waits since the start of MPI, by kind.
    pub waited_ns: [u64; WaitKind::COUNT],
    /// The thread's time in a call that never returned.
    pub unfinished_ns: u64,
    /// The run of polls that have found nothing, with no work between them, that the thread's latest calls are.
    pub polling: Option<Polling>,
    pub sent: Sent,
    /// The thread's time in outermost parallel regions that have ended, and when it entered the latest.
    pub in_teams_ns: u64,
    pub forked_at: RunNs,
    /// Whether the thread joins teams that other threads start, and so has nothing to do outside them.
    pub is_team_worker: bool,
    history: History,
    trail: Trail,
    route: Route,
    /// What the track has done since the end of `trail`.
    since_trail: Vec<TimeShare>,
}

impl TrackState {
    fn new(index: TrackIndex, rank: u32, history: History) -> Self {
        Self {
            index,
            rank,
            now: None,
            has_played: false,
            marked: None,
            call: None,
            meets_others: false,
            useful_ns: 0,
            waited_ns: [0; WaitKind::COUNT],
            unfinished_ns: 0,
            polling: None,
            sent: Sent::default(),
            in_teams_ns: 0,
            forked_at: 0,
            is_team_worker: false,
            history,
            trail: Trail::default(),
            route: Route::default(),
            since_trail: Vec::new(),
        }
    }

    /// Moves on to `until`, through time that went to `shares`.
    #[inline]
    fn advance(&mut self, until: RunNs, shares: &[TimeShare]) {
        let from = self.now.unwrap_or(until);
        self.now = Some(from.max(until));
        if !shares.is_empty() {
            self.history.add(from, until, shares);
        }
    }
}

/// A wait, or the part of one that has one reason.
pub struct Wait<'a> {
    pub kind: WaitKind,
    pub track: TrackNumber,
    /// The path that waits.
    pub path: Node,
    pub from: RunNs,
    /// What ended the wait.
    pub cause: &'a SyncPoint,
}

/// All the run's threads and streams.
pub struct Tracks<'a> {
    pub roles: PathRoles,
    /// By track number.
    pub states: Vec<TrackState>,
    pub charges: Charges,
    pub recorder: Option<Recorder>,
    /// The ranks whose waits count.
    ranks: &'a Ranks,
    trails: Trails,
    /// By two tracks, the lower first: when one of them last stopped waiting for the other.
    last_met: BoundedMap<[TrackNumber; 2], RunNs>,
    /// Room for the shares of the period or the wait at hand, and for those that it is compared with.
    scratch: [Vec<TimeShare>; 2],
}

impl<'a> Tracks<'a> {
    pub fn new(run: &Run, ranks: &'a Ranks, recorder: Option<Recorder>) -> Self {
        let all_tracks = run.processes().iter().flat_map(|process| &process.tracks);
        let active_count = all_tracks.filter(|track| !track.chunks().is_empty()).count();
        let new_state = |index: TrackIndex| {
            TrackState::new(index, run.processes()[index.process].meta.rank, History::new(active_count))
        };
        Self {
            roles: PathRoles::default(),
            states: run.track_indexes().map(new_state).collect(),
            charges: Charges::default(),
            recorder,
            ranks,
            trails: Trails::default(),
            last_met: BoundedMap::default(),
            scratch: Default::default(),
        }
    }

    pub fn number_of(&self, index: TrackIndex) -> TrackNumber {
        self.states.partition_point(|state| state.index < index) as TrackNumber
    }

    #[inline]
    pub fn get(&self, track: TrackNumber) -> &TrackState {
        &self.states[track as usize]
    }

    #[inline]
    pub fn get_mut(&mut self, track: TrackNumber) -> &mut TrackState {
        &mut self.states[track as usize]
    }

    /// Moves a thread on to `until`, through its own work. What is in no region leads up to the path `next`.
    pub fn work(
        &mut self,
        track: TrackNumber,
        until: RunNs,
        spent: &[PathTime],
        next: Node,
        counts_as_useful: bool,
    ) {
        let state = &mut self.states[track as usize];
        let [shares, _] = &mut self.scratch;
        shares.clear();
        for &PathTime { path, ns } in spent {
            let facts = self.roles.facts(path);
            let is_idle = state.is_team_worker && facts.team == ROOT;
            if counts_as_useful && !is_idle {
                state.useful_ns += ns;
            }
            let path = if path == ROOT { self.roles.lead_up_to(next) } else { path };
            shares.push(TimeShare::new(track, path, ns));
        }
        state.marked = None;
        state.since_trail.extend_from_slice(shares);
        state.advance(until, shares);
    }

    /// Moves a track on to `until`, on one path.
    pub fn stay(&mut self, track: TrackNumber, until: RunNs, path: Node) {
        let state = self.get_mut(track);
        let ns = between(state.now.unwrap_or(until), until);
        let share = TimeShare::new(track, path, ns);
        state.since_trail.extend_from_slice(share.as_list());
        state.advance(until, share.as_list());
    }

    /// Where a track stands, as a point on `path`.
    pub fn point(&mut self, track: TrackNumber, path: Node) -> SyncPoint {
        let state = &mut self.states[track as usize];
        self.trails.extend(&mut state.trail, &state.since_trail);
        state.since_trail.clear();
        SyncPoint {
            track,
            time: state.now.unwrap_or(0),
            path,
            trail: state.trail.clone(),
            route: state.route.clone(),
        }
    }

    /// Where the track of `point` stands at `time`, if it stays on that point's path.
    pub fn point_after(&mut self, point: &SyncPoint, time: RunNs) -> SyncPoint {
        let mut later = SyncPoint { time, ..point.clone() };
        let stay = TimeShare::new(point.track, point.path, between(point.time, time));
        self.trails.extend(&mut later.trail, stay.as_list());
        later
    }

    /// Where a thread stands at `time`, which no event of it that is still to be replayed comes before.
    pub fn point_at(&mut self, track: TrackNumber, time: RunNs) -> SyncPoint {
        if let Some(call) = self.get(track).call.clone() {
            return self.point_after(&call, time);
        }
        let mut point = self.point(track, ROOT);
        let state = &self.states[track as usize];
        point.time = state.now.unwrap_or(time);
        if let Some((marked_at, spent)) = &state.marked {
            let shares = spent.iter().map(|spent| TimeShare::new(track, spent.path, spent.ns));
            self.trails.extend(&mut point.trail, &Vec::from_iter(shares));
            point.time = *marked_at;
        }
        self.point_after(&point, time)
    }

    /// Has the critical path reach `track` from `point`, and take the time until `until` on `path`.
    pub fn follow(&mut self, track: TrackNumber, point: &SyncPoint, until: RunNs, path: Node) {
        let state = &mut self.states[track as usize];
        if let Some(recorder) = &self.recorder {
            state.route = if point.track == track {
                point.route.clone()
            } else {
                recorder.with_hop(&point.route, point.track, point.time)
            };
        }
        state.trail = point.trail.clone();
        state.since_trail.clear();
        state
            .since_trail
            .extend_from_slice(TimeShare::new(track, path, between(point.time, until)).as_list());
        state.now = state.now.max(Some(until));
    }

    /// Has the critical path come from `point` to a thread that has just done the work `spent`. The time that is left
    /// leads up to `next`.
    pub fn take_over(&mut self, track: TrackNumber, point: &SyncPoint, spent: &[PathTime], next: Node) {
        let now = self.get(track).now.unwrap_or(point.time);
        let in_regions = spent.iter().filter(|spent| spent.path != ROOT);
        let mut shares: Vec<TimeShare> =
            in_regions.map(|spent| TimeShare::new(track, spent.path, spent.ns)).collect();
        let work_ns = total(shares.iter().map(|share| share.ns)).min(between(point.time, now));
        scale_to_sum(&mut shares, work_ns);
        let lead_up = self.roles.lead_up_to(next);
        self.follow(track, point, now.saturating_sub_unsigned(work_ns), lead_up);
        self.get_mut(track).since_trail.extend(shares);
    }

    /// What the track of `point` did from `since` until that point.
    pub fn history_before(&self, point: &SyncPoint, since: RunNs) -> Vec<TimeShare> {
        let mut shares = Vec::new();
        self.get(point.track).history.during(since, point.time, &mut shares);
        shares
    }

    /// Has a thread, which is in a call, wait for `cause` if that is still to come. The two are known to have been in
    /// step at `in_step_at`.
    pub fn wait_for(&mut self, kind: WaitKind, track: TrackNumber, cause: &SyncPoint, in_step_at: RunNs) {
        let TrackState { now: Some(from), call: Some(SyncPoint { path, .. }), .. } = *self.get(track) else {
            return;
        };
        if cause.time <= from || cause.track == track {
            return;
        }
        let pair = [track.min(cause.track), track.max(cause.track)];
        let last_in_step = std::mem::replace(self.last_met.get_or_default(pair), cause.time).max(in_step_at);

        let wait = Wait { kind, track, path, from, cause };
        let causes = self.extra_work(&wait, last_in_step.min(from));
        self.wait(&wait, causes);
    }

    /// What the awaited track did since `since`, less what the waiting one did of the same.
    fn extra_work(&mut self, wait: &Wait, since: RunNs) -> Vec<TimeShare> {
        let [mut extra, mut waiters_work] = std::mem::take(&mut self.scratch);
        // A track's own work is alike in both, and a third's is alike if it is the same third.
        let comparable = |owner: TrackNumber, on: TrackPath| {
            if on.track == owner {
                TrackPath { track: OWN_TRACK, path: self.roles.facts(on.path).team_relative }
            } else {
                on
            }
        };
        self.get(wait.track).history.during(since, wait.from, &mut waiters_work);
        for share in &mut waiters_work {
            share.on = comparable(wait.track, share.on);
        }
        combine(&mut waiters_work);

        self.get(wait.cause.track).history.during(since, wait.cause.time, &mut extra);
        for share in &mut extra {
            let on = comparable(wait.cause.track, share.on);
            if let Ok(index) = waiters_work.binary_search_by_key(&on, |share| share.on) {
                let common_ns = waiters_work[index].ns.min(share.ns);
                waiters_work[index].ns -= common_ns;
                share.ns -= common_ns;
            }
        }
        self.scratch[1] = waiters_work;
        extra
    }

    /// Moves a thread on through a wait, which `causes` share.
    pub fn wait(&mut self, wait: &Wait, causes: Vec<TimeShare>) {
        let shares = self.charge(wait, causes);
        let state = &self.states[wait.track as usize];
        if let Some(recorder) = &mut self.recorder
            && let Some(call) = &state.call
        {
            recorder.add_wait(Waited {
                track: state.index,
                call: call.time,
                from: wait.from,
                to: wait.cause.time,
                kind: wait.kind,
                awaited: self.states[wait.cause.track as usize].index,
            });
        }
        let state = self.get_mut(wait.track);
        add(&mut state.waited_ns[wait.kind as usize], between(wait.from, wait.cause.time));
        state.advance(wait.cause.time, &shares);
        self.scratch[0] = shares;
        self.follow(wait.track, wait.cause, wait.cause.time, wait.path);
    }

    /// Shares a wait among the largest of `causes`, in proportion, and returns the shares.
    pub fn charge(&mut self, wait: &Wait, mut causes: Vec<TimeShare>) -> Vec<TimeShare> {
        causes.retain(|cause| cause.ns > 0);
        keep_largest(&mut causes, MAX_CAUSES);
        causes.sort_unstable_by_key(|cause| (Reverse(cause.ns), cause.on));
        if causes.is_empty() {
            causes.push(TimeShare::new(wait.cause.track, self.roles.lead_up_to(wait.cause.path), 1));
        }
        let wait_ns = between(wait.from, wait.cause.time);
        scale_to_sum(&mut causes, wait_ns);
        if self.ranks.contains(self.get(wait.track).rank) {
            self.add_charges(wait, wait_ns, &causes);
            if self.charges.has_too_many() {
                self.charges.join_small_causes(self.roles.small_paths());
            }
        }
        causes
    }

    fn add_charges(&mut self, wait: &Wait, wait_ns: u64, shares: &[TimeShare]) {
        let waiter = &self.states[wait.track as usize];
        let awaited = &self.states[wait.cause.track as usize];
        let rank_of = |share: &TimeShare| self.states[share.on.track as usize].rank;
        add(self.charges.waited_ns.entry(waiter.rank).or_default(), wait_ns);
        if let Some(by_awaited) = &mut self.charges.by_awaited
            && wait.kind.is_between_ranks()
        {
            by_awaited.add(awaited.rank, waiter.rank, wait_ns);
        }
        for share in shares.iter().filter(|share| share.ns > 0) {
            let cause_rank = rank_of(share);
            let key =
                ChargeKey { kind: wait.kind, waiting_path: wait.path, cause_rank, cause_path: share.on.path };
            add(self.charges.lost_ns.entry(key).or_default(), share.ns);
            if wait.kind.is_between_ranks() && waiter.rank.max(cause_rank) < MOST_PAIRED_RANKS {
                add(self.charges.ns_by_pair.entry([cause_rank, waiter.rank]).or_default(), share.ns);
            }

            let of_this_rank = shares.iter().filter(|other| rank_of(other) == cause_rank);
            let lost_ns = of_this_rank.map(|other| other.ns).sum();
            let worst = self.charges.worst.entry((wait.kind, cause_rank)).or_default();
            if lost_ns > worst.lost_ns {
                *worst = Instance {
                    lost_ns,
                    rank: waiter.rank,
                    awaited_rank: awaited.rank,
                    track: waiter.index,
                    awaited: awaited.index,
                    from: wait.from,
                    to: wait.cause.time,
                };
            }
        }
    }
}
