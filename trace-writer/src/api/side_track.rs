//! A further stack of nested calls for one thread, on a track of its own.
//!
//! The thread holds the producer of the track's ring, so an event takes no lock and makes no system call.

use std::collections::HashMap;
use std::sync::Arc;

use trace_core::format::ring::Slot;
use trace_core::{Detail, Event, NameId, TrackKind};

use super::recorder::is_recorder;
use super::region::{Region, region};
use crate::buffer::ring::RingProducer;
use crate::buffer::slots::{slot_of_words, with_words};
use crate::buffer::{Scratch, Track};
use crate::output::names;
use crate::session::{self, Session, TrackKey, slow_path_flags};
use crate::sys::lock::lock;
use crate::sys::threads;
use crate::thread::guest::within_guest;
use crate::thread::process::start_session;

/// The most slots that one event takes.
const MAX_EVENT_SLOTS: usize = 1 + Detail::MAX_WORDS / 2;

/// A track beside the calling thread's own. Only that thread may use it, and dropping it ends the track.
pub struct SideTrack {
    name: Region,
    destination: Destination,
    /// How many regions are open on the track. A forked child starts with none.
    depth: usize,
}

enum Destination {
    /// The track has had no event, or recording has stopped.
    Nowhere,
    Ring(Box<OwnRing>),
    /// Another copy of the writer records for the process, and takes each event under its lock.
    Host(TrackKey),
}

struct OwnRing {
    session: &'static Session,
    track: Arc<Track>,
    producer: RingProducer,
    scratch: Scratch,
    /// What the filter says of each name that has been met.
    is_admitted: HashMap<NameId, bool>,
}

impl SideTrack {
    /// A track with this name, which is in the trace from its first event on.
    pub fn new(name: &[u8]) -> Self {
        Self { name: region(name), destination: Destination::Nowhere, depth: 0 }
    }

    /// Enters a region with these attributes, and says whether that was recorded and so needs a leave.
    pub fn enter(&mut self, region: Region, attributes: &[Detail]) -> bool {
        if !self.is_open() {
            self.open();
        }
        if let Destination::Ring(ring) = &mut self.destination
            && !ring.admits(region.0)
        {
            return false;
        }
        self.depth += 1;
        self.record(Event::Enter(region.0));
        for &attribute in attributes {
            self.record(Event::Detail(attribute));
        }
        true
    }

    /// Leaves the innermost region.
    pub fn leave(&mut self, region: Region) {
        if self.is_open() && self.depth > 0 {
            self.depth -= 1;
            self.record(Event::Leave(region.0));
        }
    }

    #[inline]
    fn is_open(&self) -> bool {
        match &self.destination {
            Destination::Nowhere => false,
            Destination::Ring(ring) => ring.is_of_this_process(),
            Destination::Host(_) => true,
        }
    }

    #[cold]
    fn open(&mut self) {
        self.depth = 0;
        within_guest(|guest| {
            let key = TrackKey::new(TrackKind::Thread, 0, threads::thread_id(), self.name.0);
            self.destination = if is_recorder() {
                let ring = start_session(guest).and_then(|session| OwnRing::new(session, key));
                ring.map_or(Destination::Nowhere, |ring| Destination::Ring(Box::new(ring)))
            } else {
                Destination::Host(key)
            };
        });
    }

    #[inline]
    fn record(&mut self, event: Event) {
        let mut slots = [Slot { ticks: 0, word: 0 }; MAX_EVENT_SLOTS];
        let len = with_words(event, |word, words| {
            slots[0].word = word;
            for (slot, pair) in slots[1..].iter_mut().zip(words.chunks(2)) {
                *slot = slot_of_words(pair);
            }
            1 + words.len().div_ceil(2)
        });
        match &mut self.destination {
            Destination::Nowhere => {}
            Destination::Ring(ring) => ring.append(&mut slots[..len]),
            Destination::Host(key) => key.submit(&slots[..len]),
        }
    }
}

impl Drop for SideTrack {
    fn drop(&mut self) {
        if let Destination::Ring(ring) = std::mem::replace(&mut self.destination, Destination::Nowhere)
            && ring.is_of_this_process()
        {
            within_guest(|_| ring.close());
        }
    }
}

impl OwnRing {
    fn new(session: &'static Session, key: TrackKey) -> Option<Self> {
        let recording = &session.recording;
        let free_ring = recording.pipeline.take_first_ring()?;
        let track = lock(&recording.queues).open_side_track(recording.output(), key);
        let producer = track.give_ring(free_ring);
        session.want_writer_thread();
        Some(Self { session, track, producer, scratch: Scratch::default(), is_admitted: HashMap::new() })
    }

    /// Whether the ring is this process's. A forked child inherits the mapping of its parent's.
    #[inline]
    fn is_of_this_process(&self) -> bool {
        session::current().is_some_and(|current| std::ptr::eq(current, self.session))
    }

    #[inline]
    fn admits(&mut self, name: NameId) -> bool {
        if !slow_path_flags::is_filtering() {
            return true;
        }
        if let Some(&is_admitted) = self.is_admitted.get(&name) {
            return is_admitted;
        }
        let ask_filter = |_: &_| {
            let is_admitted = !names::is_excluded(name, &self.session.recording.config.filter);
            self.is_admitted.insert(name, is_admitted);
            is_admitted
        };
        within_guest(ask_filter).unwrap_or(false)
    }

    /// Adds the slots of one event, which happens now.
    #[inline]
    fn append(&mut self, slots: &mut [Slot]) {
        if self.session.is_stopped() {
            return;
        }
        slots[0].ticks = self.session.recording.pipeline.clock.ticks();
        if !self.producer.has_room_for(slots) {
            self.make_room();
        }
        self.producer.append(slots, None);
    }

    /// Swaps the ring for a larger one, or else encodes a chunk, since the writer thread is behind.
    #[cold]
    fn make_room(&mut self) {
        within_guest(|_| {
            let pipeline = &self.session.recording.pipeline;
            if !self.track.grow(pipeline, &mut self.scratch, &mut self.producer) {
                self.track.write_chunk(pipeline, &mut self.scratch, 1);
            }
            self.session.ring_doorbell();
        });
    }

    fn close(mut self) {
        let recording = &self.session.recording;
        self.track.close(&recording.pipeline, &mut self.scratch, self.producer);
        lock(&recording.queues).note_side_track_closed(&self.track);
    }
}
