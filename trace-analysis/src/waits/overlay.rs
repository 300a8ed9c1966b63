//! The single waits and the course of the critical path, for a timeline to show.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::{Run, TrackIndex};

use super::lanes::Point;
use super::ledger::between;
use super::{WaitKind, replay};
use crate::scope::Scope;

/// One wait of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waited {
    /// The thread.
    pub track: TrackIndex,
    /// When the call that it is in began.
    pub call: RunNs,
    /// When it began.
    pub from: RunNs,
    /// When it ended.
    pub to: RunNs,
    /// Its kind.
    pub kind: WaitKind,
    /// The thread or stream that ended it.
    pub awaited: TrackIndex,
}

/// A stretch of the critical path that is on one track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Leg {
    pub track: TrackIndex,
    pub from: RunNs,
    pub to: RunNs,
}

/// What [`overlay`] finds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlay {
    /// By track, and then by time.
    pub waits: Vec<Waited>,
    /// Waits shorter than this are left out.
    pub least_ns: u64,
    /// Each begins where the one before it ends.
    pub path: Vec<Leg>,
    /// Whether the path stops early, since it has too many legs.
    pub is_cut: bool,
}

/// A change from one lane to another.
struct Hop {
    earlier: Route,
    count: usize,
    time: RunNs,
    lanes: [u32; 2],
}

/// The hops by which the critical path reaches some moment. Routes share what they have in common.
#[derive(Clone, Default)]
pub struct Route(Option<Rc<Hop>>);

/// A long chain must not be dropped by recursion.
impl Drop for Route {
    fn drop(&mut self) {
        while let Some(mut hop) = self.0.take().and_then(Rc::into_inner) {
            self.0 = hop.earlier.0.take();
        }
    }
}

pub struct Notes {
    within: Range<RunNs>,
    most: usize,
    found: Overlay,
}

impl Notes {
    pub fn add(&mut self, wait: Waited) {
        let (Overlay { waits, least_ns, .. }, length) =
            (&mut self.found, |wait: &Waited| between(wait.from, wait.to));
        if wait.from < self.within.end && wait.to > self.within.start && length(&wait) >= *least_ns {
            waits.push(wait);
        }
        while waits.len() > self.most {
            *least_ns = least_ns.saturating_mul(2).max(1);
            waits.retain(|wait| length(wait) >= *least_ns);
        }
    }

    fn is_last(&self, hop: &Hop) -> bool {
        hop.time >= self.within.end || hop.count >= self.most
    }

    /// The route that goes from `point` on to `lane`.
    pub fn hop(&self, point: &Point, lane: u32) -> Route {
        if point.lane == lane || point.route.0.as_ref().is_some_and(|hop| self.is_last(hop)) {
            return point.route.clone();
        }
        let earlier = if point.time > self.within.start { point.route.clone() } else { Route::default() };
        let count = earlier.0.as_ref().map_or(1, |hop| hop.count + 1);
        Route(Some(Rc::new(Hop { earlier, count, time: point.time, lanes: [point.lane, lane] })))
    }
}

/// The waits of the whole run that touch `within`, and its critical path there. It has at most `most` of each:
/// the longest waits, and the first legs.
pub fn overlay(run: &Run, within: Range<RunNs>, most: usize) -> Overlay {
    let (scope, notes) = (Scope::default(), Notes { within, most, found: Overlay::default() });
    let replay::Replayed { lanes, last, .. } = replay::replay(run, &scope, Some(notes));
    let (Some(mut notes), Some(last)) = (lanes.notes, last) else { return Overlay::default() };
    let track = |lane: u32| lanes.all[lane as usize].index;
    let (mut path, mut lane, mut to) = (Vec::new(), last.lane, last.time);
    let mut hops = std::iter::successors(last.route.0.as_deref(), |hop| hop.earlier.0.as_deref()).peekable();
    if let Some(hop) = hops.next_if(|hop| notes.is_last(hop)) {
        (lane, to, notes.found.is_cut) = (hop.lanes[0], hop.time, hop.time < notes.within.end);
    }
    for hop in hops {
        path.push(Leg { track: track(lane), from: hop.time.min(to), to });
        (lane, to) = (hop.lanes[0], hop.time.min(to));
    }
    let (process, first) = run.track(track(lane));
    let start = first.extent().map_or(to, |(start, _)| process.run_from_local(start));
    path.push(Leg { track: track(lane), from: start.max(notes.within.start), to });
    path.retain(|leg| leg.from < leg.to && leg.to > notes.within.start);
    path.reverse();
    notes.found.waits.sort_unstable_by_key(|wait| (wait.track, wait.from));
    Overlay { path, ..notes.found }
}
