//! Recording single waits, and the course of the critical path, during a replay. Only the overlay needs those.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::TrackIndex;

use super::kind::WaitKind;
use super::time_shares::TrackNumber;
use crate::base::sums::between;

/// One wait of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waited {
    /// The thread that waited.
    pub track: TrackIndex,
    /// When the call began in which the thread waited.
    pub call: RunNs,
    /// When the wait began.
    pub from: RunNs,
    /// When the wait ended.
    pub to: RunNs,
    /// The kind of the wait.
    pub kind: WaitKind,
    /// The thread or stream that ended the wait.
    pub awaited: TrackIndex,
}

impl Waited {
    pub(super) fn ns(&self) -> u64 {
        between(self.from, self.to)
    }
}

/// The critical path's move from one track to another.
pub struct Hop {
    earlier: Route,
    /// How many hops the route has, with this one.
    count: usize,
    pub time: RunNs,
    /// The track that the path leaves.
    pub from: TrackNumber,
}

/// The hops by which the critical path reaches some moment, as a linked list. Routes share what they have in common.
#[derive(Clone, Default)]
pub struct Route {
    last: Option<Rc<Hop>>,
}

impl Route {
    pub fn hops_backwards(&self) -> impl Iterator<Item = &Hop> {
        std::iter::successors(self.last.as_deref(), |hop| hop.earlier.last.as_deref())
    }
}

/// A long chain must not be dropped by recursion.
impl Drop for Route {
    fn drop(&mut self) {
        while let Some(mut hop) = self.last.take().and_then(Rc::into_inner) {
            self.last = hop.earlier.last.take();
        }
    }
}

/// Keeps the longest waits that touch some time, and the first hops in it.
pub struct Recorder {
    pub within: Range<RunNs>,
    /// The limit for waits, and for hops.
    max_count: usize,
    pub waits: Vec<Waited>,
    /// Shorter waits have been left out.
    pub min_wait_ns: u64,
}

impl Recorder {
    pub fn new(within: Range<RunNs>, max_count: usize) -> Self {
        Self { within, max_count, waits: Vec::new(), min_wait_ns: 0 }
    }

    pub fn add_wait(&mut self, wait: Waited) {
        if wait.from < self.within.end && wait.to > self.within.start && wait.ns() >= self.min_wait_ns {
            self.waits.push(wait);
        }
        while self.waits.len() > self.max_count {
            self.min_wait_ns = self.min_wait_ns.saturating_mul(2).max(1);
            self.waits.retain(|wait| wait.ns() >= self.min_wait_ns);
        }
    }

    /// Whether a route takes no more hops after this one.
    pub fn is_final(&self, hop: &Hop) -> bool {
        hop.time >= self.within.end || hop.count >= self.max_count
    }

    /// The route that follows `route` on the track `from` until `time`, and then leaves that track.
    pub fn with_hop(&self, route: &Route, from: TrackNumber, time: RunNs) -> Route {
        if route.last.as_ref().is_some_and(|hop| self.is_final(hop)) {
            return route.clone();
        }
        let earlier = if time > self.within.start { route.clone() } else { Route::default() };
        let count = earlier.last.as_ref().map_or(1, |hop| hop.count + 1);
        Route { last: Some(Rc::new(Hop { earlier, count, time, from })) }
    }
}
