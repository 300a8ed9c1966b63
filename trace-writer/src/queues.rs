//! The tracks that no thread owns: device queues, asynchronous work, and a thread's further stacks.
//!
//! Any thread may submit events to one, under a lock. They go through a ring like a thread's, so they
//! survive a kill in the same way.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use trace_core::ring::{self, Slot};
use trace_core::{Detail, Event, NameId, TrackKind, meta};

use crate::config::Mode;
use crate::names;
use crate::session::Session;
use crate::sys::time;
use crate::track::{Scratch, Track};
use crate::work::{Place, slots_of};

/// Programs may make streams without end, so only the latest of them keep a ring.
const WITH_RINGS: usize = 64;

#[derive(Default)]
pub struct Queues {
    all: HashMap<Place, Arc<Track>>,
    /// Those that have a ring, from the one that has had it longest.
    active: VecDeque<Arc<Track>>,
    /// What the filter says of each name that has been met.
    admitted: HashMap<NameId, bool>,
    /// The asynchronous regions that have begun, by handle, with their names and starts.
    begun: BTreeMap<u64, (NameId, u64)>,
    last_handle: u64,
    scratch: Scratch,
}

impl Queues {
    pub fn active(&self) -> impl Iterator<Item = Arc<Track>> {
        self.active.iter().cloned()
    }

    pub fn all(&self) -> impl Iterator<Item = Arc<Track>> {
        self.all.values().cloned()
    }

    fn admits(&mut self, session: &Session, name: NameId) -> bool {
        let ask = || names::get(name).is_none_or(|name| session.config.filter.admits(&name.text));
        *self.admitted.entry(name).or_insert_with(ask)
    }

    fn track(&mut self, session: &Session, place: Place) -> Arc<Track> {
        let define = || {
            let Place { device, system_id, .. } = place;
            let name = names::get(place.name).map(|name| name.text.clone()).unwrap_or_default();
            let meta =
                meta::Track { id: session.new_track_id(), kind: place.kind(), device, system_id, name };
            session.define(&meta);
            Arc::new(Track::new(meta, None, session.config.mode().has(Mode::Time)))
        };
        self.all.entry(place).or_insert_with(define).clone()
    }

    /// Records one event, with those that describe it, unless the filter leaves it out.
    pub fn submit(&mut self, session: &Session, place: Place, slots: &[Slot]) {
        let first = ring::take_event(ring::Slots::new(0, slots, &[]), &mut 0).1;
        if let Some(Event::Enter(name) | Event::Leave(name) | Event::Detail(Detail::Interval { name, .. })) =
            first
            && !self.admits(session, name)
        {
            return;
        }
        let track = self.track(session, place);
        if !track.has_ring() {
            if self.active.len() == WITH_RINGS {
                self.active
                    .pop_front()
                    .into_iter()
                    .for_each(|oldest| oldest.park(session, &mut self.scratch));
            }
            let Some(ring) = session.take_ring() else { return };
            track.give_ring(ring);
            self.active.push_back(track.clone());
        }
        track.push(session, &mut self.scratch, slots);
    }

    /// Begins an asynchronous region, and returns its handle, or 0 if the filter leaves it out.
    pub fn begin(&mut self, session: &Session, name: NameId) -> u64 {
        if !self.admits(session, name) {
            return 0;
        }
        self.last_handle += 1;
        self.begun.insert(self.last_handle, (name, time::monotonic_ns()));
        self.last_handle
    }

    pub fn end(&mut self, session: &Session, place: Place, handle: u64, end: u64) {
        if let Some((name, start)) = self.begun.remove(&handle) {
            let interval =
                Detail::Interval { name, duration_ns: end.saturating_sub(start), lane: 0, link: 0 };
            self.submit(session, place, &slots_of(start, &[interval]));
        }
    }

    /// Counts the asynchronous regions that never ended.
    pub fn count_unended(&mut self, session: &Session, place: Place) {
        let mut counts: BTreeMap<NameId, u64> = BTreeMap::new();
        std::mem::take(&mut self.begun)
            .into_values()
            .for_each(|(name, _)| *counts.entry(name).or_default() += 1);
        for (name, unfinished) in counts {
            let totals = meta::Totals { name, unfinished, ..Default::default() };
            self.track(session, place).add_totals(session, totals);
        }
    }

    pub fn has_unended(&self) -> bool {
        !self.begun.is_empty()
    }
}

impl Place {
    pub(crate) fn kind(self) -> TrackKind {
        [TrackKind::Thread, TrackKind::Device].get(self.kind as usize).copied().unwrap_or(TrackKind::Async)
    }
}
