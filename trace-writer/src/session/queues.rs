//! The tracks that no thread owns: device queues, asynchronous work, and a thread's further stacks.
//!
//! Any thread may submit events to one, under a lock. The events go through a ring like a thread's, so they
//! survive a kill in the same way. A side track is only listed here, and its thread fills its ring without the lock.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use trace_core::format::ring::{self, Slot, Slots};
use trace_core::{Detail, Event, LocalNs, NameId, meta};

use super::track_key::TrackKey;
use crate::buffer::ring::RingProducer;
use crate::buffer::slots::slots_of;
use crate::buffer::{Pipeline, Scratch, Track};
use crate::config::{Config, Mode};
use crate::output::{Output, names};

/// Programs may make streams without end, so only so many of the latest keep a ring.
const MAX_QUEUES_WITH_RINGS: usize = 64;

struct Queue {
    track: Arc<Track>,
    /// There is no ring before the first event, or while the queue is parked.
    ring: Option<RingProducer>,
}

/// An asynchronous region that has begun and not ended.
struct AsyncRegion {
    name: NameId,
    start: LocalNs,
    attributes: Vec<Detail>,
}

pub struct Queues {
    config: &'static Config,
    by_key: HashMap<TrackKey, Queue>,
    /// The queues that have a ring, from the one that has had it longest.
    with_rings: VecDeque<TrackKey>,
    /// The side tracks whose threads are alive.
    open_side_tracks: Vec<Arc<Track>>,
    /// The side tracks that have ended, if the time table needs them.
    closed_side_tracks: Vec<Arc<Track>>,
    /// What the filter says of each name that has been met.
    is_admitted: HashMap<NameId, bool>,
    /// Indexed by the handle that `begin_async` gave.
    async_regions: BTreeMap<u64, AsyncRegion>,
    last_handle: u64,
    scratch: Scratch,
}

impl Queues {
    pub(super) fn new(config: &'static Config) -> Self {
        Self {
            config,
            by_key: HashMap::new(),
            with_rings: VecDeque::new(),
            open_side_tracks: Vec::new(),
            closed_side_tracks: Vec::new(),
            is_admitted: HashMap::new(),
            async_regions: BTreeMap::new(),
            last_handle: 0,
            scratch: Scratch::default(),
        }
    }

    pub(super) fn tracks_with_rings(&self) -> impl Iterator<Item = Arc<Track>> {
        let queues = self.with_rings.iter().filter_map(|key| self.by_key.get(key));
        queues.map(|queue| &queue.track).chain(&self.open_side_tracks).cloned()
    }

    pub(super) fn all_tracks(&self) -> impl Iterator<Item = Arc<Track>> {
        let side_tracks = self.open_side_tracks.iter().chain(&self.closed_side_tracks);
        self.by_key.values().map(|queue| &queue.track).chain(side_tracks).cloned()
    }

    /// Defines a track whose ring the calling thread is to fill, and has the writer thread drain it.
    pub fn open_side_track(&mut self, output: &Output, key: TrackKey) -> Arc<Track> {
        let track = define_track(output, self.config, key);
        // A track with no given name would take its thread's as it closes.
        track.rename(output, name_of_track(key));
        self.open_side_tracks.push(track.clone());
        track
    }

    pub fn note_side_track_closed(&mut self, track: &Arc<Track>) {
        self.open_side_tracks.retain(|other| !Arc::ptr_eq(other, track));
        if self.config.mode().has(Mode::Time) {
            self.closed_side_tracks.push(track.clone());
        }
    }

    fn admits(&mut self, id: NameId) -> bool {
        let ask_filter = || names::get(id).is_none_or(|name| self.config.filter.admits(&name.text));
        *self.is_admitted.entry(id).or_insert_with(ask_filter)
    }

    /// The queue with this key. A new one's track is defined in the trace.
    fn queue(&mut self, output: &Output, key: TrackKey) -> &mut Queue {
        self.by_key
            .entry(key)
            .or_insert_with(|| Queue { track: define_track(output, self.config, key), ring: None })
    }

    /// Records one event, with those that describe it, unless the filter leaves it out.
    pub fn submit(&mut self, pipeline: &Pipeline, key: TrackKey, slots: &[Slot]) {
        if let Some(region) = region_of_first_event(slots)
            && !self.admits(region)
        {
            return;
        }
        if self.queue(&pipeline.output, key).ring.is_none() {
            self.give_ring(pipeline, key);
        }
        if let Some(Queue { track, ring: Some(ring) }) = self.by_key.get_mut(&key) {
            track.push(pipeline, &mut self.scratch, ring, slots);
        }
    }

    /// Gives a ring to a queue that has none, unless recording has stopped.
    fn give_ring(&mut self, pipeline: &Pipeline, key: TrackKey) {
        if self.with_rings.len() == MAX_QUEUES_WITH_RINGS {
            self.park_oldest(pipeline);
        }
        let Some(ring) = pipeline.take_first_ring() else { return };
        let queue = self.queue(&pipeline.output, key);
        queue.ring = Some(queue.track.give_ring(ring));
        self.with_rings.push_back(key);
    }

    fn park_oldest(&mut self, pipeline: &Pipeline) {
        let Some(key) = self.with_rings.pop_front() else { return };
        if let Some(oldest) = self.by_key.get_mut(&key)
            && let Some(ring) = oldest.ring.take()
        {
            oldest.ring = oldest.track.park(pipeline, &mut self.scratch, ring);
        }
    }

    /// Begins an asynchronous region at `start`, and returns its handle, or 0 if the filter leaves it out.
    pub fn begin_async(&mut self, name: NameId, start: LocalNs) -> u64 {
        if !self.admits(name) {
            return 0;
        }
        self.last_handle += 1;
        self.async_regions.insert(self.last_handle, AsyncRegion { name, start, attributes: Vec::new() });
        self.last_handle
    }

    /// Gives attributes to the asynchronous region with this handle. Each replaces an earlier one with its key.
    pub fn attach_to_async(&mut self, handle: u64, attributes: &[Detail]) {
        let Some(region) = self.async_regions.get_mut(&handle) else { return };
        for attribute in attributes {
            if let Some(key) = key_of(attribute) {
                region.attributes.retain(|earlier| key_of(earlier) != Some(key));
            }
            region.attributes.push(*attribute);
        }
    }

    /// Records the asynchronous region with this handle, which lasted until `end`, on the track `key`.
    pub fn end_async(&mut self, pipeline: &Pipeline, key: TrackKey, handle: u64, end: LocalNs) {
        let Some(AsyncRegion { name, start, attributes }) = self.async_regions.remove(&handle) else {
            return;
        };
        let interval = Detail::Interval { name, duration_ns: end.saturating_sub(start), lane: 0, link: 0 };
        self.submit(pipeline, key, &slots_of(start, &[&[interval], &attributes[..]].concat()));
    }

    /// Forgets the asynchronous regions that never ended, and counts them by name.
    pub(super) fn take_unended_async(&mut self) -> BTreeMap<NameId, u64> {
        let mut counts = BTreeMap::new();
        for region in std::mem::take(&mut self.async_regions).into_values() {
            *counts.entry(region.name).or_default() += 1;
        }
        counts
    }

    /// Records, by region, calls that never ended and have no open span.
    pub(super) fn record_unfinished(
        &mut self,
        output: &Output,
        key: TrackKey,
        counts: BTreeMap<NameId, u64>,
    ) {
        for (name, unfinished) in counts {
            let totals = meta::Totals { name, unfinished, ..Default::default() };
            self.queue(output, key).track.add_totals(output, totals);
        }
    }
}

fn key_of(attribute: &Detail) -> Option<NameId> {
    match *attribute {
        Detail::AttributeInt { key, .. }
        | Detail::AttributeFloat { key, .. }
        | Detail::AttributeText { key, .. } => Some(key),
        _ => None,
    }
}

fn name_of_track(key: TrackKey) -> String {
    names::get(key.name).map(|name| name.text.clone()).unwrap_or_default()
}

fn define_track(output: &Output, config: &Config, key: TrackKey) -> Arc<Track> {
    let meta = meta::Track {
        id: output.new_track_id(),
        kind: key.kind(),
        device: key.device,
        system_id: key.system_id,
        name: name_of_track(key),
    };
    Arc::new(Track::define(output, meta, config.mode().has(Mode::Time)))
}

/// The region that the first event in `slots` enters, leaves or is an interval of.
fn region_of_first_event(slots: &[Slot]) -> Option<NameId> {
    let (_, event) = ring::take_event(Slots::new(0, slots, &[]), &mut 0);
    match event? {
        Event::Enter(name) | Event::Leave(name) | Event::Detail(Detail::Interval { name, .. }) => Some(name),
        Event::Detail(_) => None,
    }
}
