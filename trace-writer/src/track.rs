//! The consuming side of one thread's ring: slots out, chunks into the trace.

use std::sync::Mutex;

use trace_core::chunk::{CHUNK_EVENTS, ChunkEncoder, Columns, TrackState};
use trace_core::{meta, ring};

use crate::identity;
use crate::rings::Ring;
use crate::session::Session;
use crate::sys::guest::lock;

/// Buffers for encoding, kept by whoever encodes.
#[derive(Default)]
pub struct Scratch {
    columns: Columns,
    frame: Vec<u8>,
}

/// One thread's track. Whoever holds its lock is the ring's single consumer.
pub struct Track(Mutex<Inner>);

struct Inner {
    meta: meta::Track,
    /// Whether the program chose the name.
    named: bool,
    state: TrackState,
    /// Gone once the thread has ended.
    ring: Option<Ring>,
}

impl Track {
    pub fn new(meta: meta::Track, ring: Ring) -> Self {
        let state = TrackState::new(meta.id, meta.kind);
        Self(Mutex::new(Inner { meta, named: false, state, ring: Some(ring) }))
    }

    /// Writes one chunk if at least so many slots are waiting, and says whether it did.
    pub fn write_chunk(&self, session: &Session, scratch: &mut Scratch, at_least: u64) -> bool {
        lock(&self.0).write_chunk(session, scratch, |_| at_least)
    }

    /// Writes one chunk if enough is waiting to make a good one, and says whether it did.
    pub fn write_full_chunk(&self, session: &Session, scratch: &mut Scratch) -> bool {
        // An eighth, since a thread rings at each quarter, give or take a few slots.
        lock(&self.0).write_chunk(session, scratch, |ring| (ring.capacity() / 8).min(CHUNK_EVENTS as u64))
    }

    /// Writes all that has been recorded up to now.
    pub fn drain(&self, session: &Session, scratch: &mut Scratch) {
        lock(&self.0).drain(session, scratch);
    }

    /// Swaps the ring for a larger one, if one can be had. Only the track's own thread may call it.
    pub fn grow(&self, session: &Session, scratch: &mut Scratch) -> Option<Ring> {
        let capacity = lock(&self.0).ring?.capacity();
        let larger = lock(&session.rings).take_larger(capacity)?;
        let mut inner = lock(&self.0);
        inner.drain(session, scratch);
        let old = inner.ring.filter(|old| old.tail() == old.head());
        if let Some(old) = old {
            larger.assign(inner.meta.id, old.head());
            inner.ring = Some(larger);
        }
        lock(&session.rings).give_back(old.unwrap_or(larger));
        old.map(|_| larger)
    }

    pub fn rename(&self, session: &Session, name: String) {
        let mut inner = lock(&self.0);
        inner.named = true;
        inner.set_name(session, name);
    }

    /// Takes up the system's name for the thread, which is often set after its first event.
    pub fn refresh_name(&self, session: &Session) {
        let mut inner = lock(&self.0);
        if !inner.named
            && let Some(name) = identity::system_thread_name(inner.meta.system_id)
        {
            inner.set_name(session, name);
        }
    }

    /// Writes what is left and frees the ring. Only the track's own thread may call it.
    pub fn close(&self, session: &Session, scratch: &mut Scratch) {
        self.refresh_name(session);
        let mut inner = lock(&self.0);
        inner.drain(session, scratch);
        // If the trace could not take the events, they stay in the ring for a reader to find.
        if let Some(ring) = inner.ring.take_if(|ring| ring.tail() == ring.head()) {
            lock(&session.rings).give_back(ring);
        }
    }
}

impl Inner {
    fn set_name(&mut self, session: &Session, name: String) {
        if name != self.meta.name {
            self.meta.name = name;
            session.define(&self.meta);
        }
    }

    fn drain(&mut self, session: &Session, scratch: &mut Scratch) {
        let Some(ring) = self.ring else { return };
        let goal = ring.head();
        while self.write_chunk(session, scratch, |_| 1) && ring.tail() < goal {}
    }

    fn write_chunk(
        &mut self,
        session: &Session,
        scratch: &mut Scratch,
        at_least: impl Fn(Ring) -> u64,
    ) -> bool {
        let Some(ring) = self.ring else { return false };
        let (tail, dropped) = (ring.tail(), ring.dropped());
        let waiting = ring.waiting();
        if (waiting.end() - tail).saturating_add(dropped.min(1)) < at_least(ring) || session.has_failed() {
            return false;
        }
        let mut clock =
            session.tick_map(if tail < waiting.end() { waiting.slot(tail).ticks } else { u64::MAX });
        let mut chunk = ChunkEncoder::new(&mut self.state, &mut scratch.columns);
        chunk.dropped(dropped);
        let reached = ring::encode_slots(|at| waiting.slot(at), tail, waiting.end(), &mut clock, &mut chunk);
        scratch.frame.clear();
        chunk.finish(&mut scratch.frame, 0, reached);
        // The slots are given up only once their chunk is in the file, so a death loses neither.
        let written = session.append(&scratch.frame);
        if written {
            ring.consume(reached, dropped);
        }
        written
    }
}
