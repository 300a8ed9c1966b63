//! Which member a part of one of NCCL's or gloo's collectives waited for, and why that member was late.
//!
//! A part runs on a stream, or beside a thread, and does nothing by itself that could make it late. So the two members'
//! chains of work are compared, which lead back through kernels and launches to their hosts.

use rustc_hash::FxHashMap;
use trace_core::read::TrackIndex;
use trace_core::{LocalNs, RunNs};

use super::kind::WaitKind;
use super::time_shares::{TimeShare, TrackNumber};
use super::tracks::{SyncPoint, Tracks, Wait};
use crate::base::sums::{add, total};
use crate::base::trie::{Node, ROOT};
use crate::comms::groups::{GroupCollectives, Part};

/// One member's part: its track, and its start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PartId {
    pub track: TrackIndex,
    pub start: LocalNs,
}

impl PartId {
    fn of(part: &Part) -> Self {
        Self { track: part.track, start: part.span.start }
    }
}

/// The member that one part waits for.
#[derive(Clone, Copy)]
struct Awaited {
    part: PartId,
    comes_at: RunNs,
    /// See [`Part::counted_from`].
    counted_from: RunNs,
}

/// A part that others wait for.
#[derive(Default)]
struct Arrival {
    /// The part's start, once that has been replayed.
    point: Option<SyncPoint>,
    /// How many parts have still to take that point.
    waiters: usize,
}

/// The waits in the run's collectives that are still to be replayed.
#[derive(Default)]
pub struct GroupWaits {
    /// By the part that waits.
    awaited: FxHashMap<PartId, Awaited>,
    arrivals: FxHashMap<PartId, Arrival>,
}

impl GroupWaits {
    pub fn new(collectives: &GroupCollectives) -> Self {
        let mut waits = Self::default();
        for collective in &collectives.all {
            for part in &collective.parts {
                let Some(last) = collective.awaited_by(part) else { continue };
                // A kernel that does several collectives waits for the last member of any.
                let new =
                    Awaited { part: PartId::of(last), comes_at: last.start, counted_from: part.counted_from };
                let awaited = waits.awaited.entry(PartId::of(part)).or_insert(new);
                let counted_from = awaited.counted_from.min(new.counted_from);
                *awaited =
                    Awaited { counted_from, ..if new.comes_at > awaited.comes_at { new } else { *awaited } };
            }
        }
        for awaited in waits.awaited.values() {
            waits.arrivals.entry(awaited.part).or_default().waiters += 1;
        }
        waits
    }

    /// Some work begins at `point`. Returns whether it is a part that waits.
    pub fn arrive(&mut self, id: PartId, point: &SyncPoint) -> bool {
        if let Some(arrival) = self.arrivals.get_mut(&id) {
            arrival.point = Some(point.clone());
        }
        self.awaited.contains_key(&id)
    }

    /// Charges the wait of the part that began at `begun` and ends at `end`, and moves its track on through that wait.
    /// The tracks `beside` it may have had work meanwhile.
    pub fn wait(
        &mut self,
        tracks: &mut Tracks,
        id: PartId,
        begun: &SyncPoint,
        end: RunNs,
        beside: &[TrackNumber],
    ) {
        let Some(Awaited { part: last, comes_at, counted_from }) = self.awaited.remove(&id) else { return };
        // Where the clocks put the last member's start just after this end, that start has not been replayed.
        let mut cause = self
            .take_arrival(last)
            .unwrap_or_else(|| tracks.point_at(tracks.number_of(last.track), comes_at));
        cause.time = cause.time.min(end);
        if cause.time <= begun.time {
            return;
        }
        let mut done_meanwhile = Vec::new();
        for &track in beside {
            let state = tracks.get(track);
            let time = state.call.as_ref().map_or(cause.time, |call| call.time.min(cause.time));
            done_meanwhile.extend(
                tracks.history_before(&SyncPoint { track, time, ..SyncPoint::default() }, begun.time),
            );
        }
        let from = counted_from.clamp(begun.time, cause.time);
        tracks.stay(begun.track, from, begun.path);
        let wait =
            Wait { kind: WaitKind::Collective, track: begun.track, path: begun.path, from, cause: &cause };
        tracks.get_mut(begun.track).call = Some(begun.clone());
        tracks.wait(&wait, extra_work(&cause, begun, done_meanwhile));
        tracks.get_mut(begun.track).call = None;
    }

    fn take_arrival(&mut self, id: PartId) -> Option<SyncPoint> {
        let arrival = self.arrivals.get_mut(&id)?;
        arrival.waiters -= 1;
        if arrival.waiters == 0 { self.arrivals.remove(&id)?.point } else { arrival.point.clone() }
    }
}

/// What the chain that leads to `late` has more of than the one that leads to `early`, since the two parted.
/// What the early member has `done_meanwhile` is no extra work of the late one's either.
fn extra_work(late: &SyncPoint, early: &SyncPoint, done_meanwhile: Vec<TimeShare>) -> Vec<TimeShare> {
    let [mut extra, usual] = late.trail.shares_apart_from(&early.trail);
    let start_of = |point: &SyncPoint, shares: &[TimeShare]| {
        point.time.saturating_sub_unsigned(total(shares.iter().map(|share| share.ns)))
    };
    // Chains that have never met begin with their recordings, and the late one's may begin later.
    let later_start_ns = start_of(late, &extra).saturating_sub(start_of(early, &usual)).max(0) as u64;
    let mut usual_ns = FxHashMap::<Node, u64>::default();
    for share in usual.into_iter().chain(done_meanwhile) {
        add(usual_ns.entry(share.on.path).or_default(), share.ns);
    }
    for share in &mut extra {
        if let Some(left_ns) = usual_ns.get_mut(&share.on.path) {
            let common_ns = share.ns.min(*left_ns);
            *left_ns -= common_ns;
            share.ns -= common_ns;
        }
    }
    extra.push(TimeShare::new(late.track, ROOT, later_start_ns));
    extra
}
