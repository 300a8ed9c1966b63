//! The consuming side of one thread's ring: slots out, chunks into the trace.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use trace_core::chunk::{CHUNK_EVENTS, ChunkEncoder, Columns, TrackState};
use trace_core::ring::{Slot, Slots};
use trace_core::ticks::TickMap;
use trace_core::{NameId, TrackKind, meta, ring};

use crate::identity;
use crate::rings::{GROWTH, Ring};
use crate::session::Session;
use crate::sieve::Count;
use crate::sys::guest::lock;
use crate::tally::{Snapshot, Tally};

/// Buffers for encoding, kept by whoever encodes.
#[derive(Default)]
pub struct Scratch {
    columns: Columns,
    frame: Vec<u8>,
}

/// One track. Whoever holds its lock is the ring's single consumer.
pub struct Track(Mutex<Inner>);

struct Inner {
    meta: meta::Track,
    /// Whether the program chose the name.
    named: bool,
    state: TrackState,
    /// Gone once the thread has ended, and while a queue is parked.
    ring: Option<Ring>,
    /// The position at which the next ring starts.
    parked_at: u64,
    /// The ring's head and the time, when the writer came for each of the last two full chunks.
    pace: [(u64, Instant); 2],
    /// There in time mode, and once the thread has asked for a last time.
    tally: Option<Tally>,
    /// Each throttled region, with its count and how much of that the trace has.
    throttled: Vec<(NameId, Count, u64)>,
}

impl Track {
    pub fn new(meta: meta::Track, ring: Option<Ring>, tallies: bool) -> Self {
        let state = TrackState::new(meta.id, meta.kind);
        Self(Mutex::new(Inner {
            meta,
            named: false,
            state,
            ring,
            parked_at: 0,
            pace: [(0, Instant::now()); 2],
            tally: tallies.then(Tally::default),
            throttled: Vec::new(),
        }))
    }

    /// Writes one chunk if at least so many slots are waiting, and says whether it did.
    pub fn write_chunk(&self, session: &Session, scratch: &mut Scratch, at_least: u64) -> bool {
        lock(&self.0).write_chunk(session, scratch, at_least)
    }

    /// Writes one chunk if enough is waiting to make a good one, and says when to come again at the track's pace.
    pub fn write_full_chunk(&self, session: &Session, scratch: &mut Scratch, now: Instant) -> Duration {
        let mut inner = lock(&self.0);
        let Some(ring) = inner.ring else { return Duration::MAX };
        let (head, full) = (ring.head(), (ring.capacity() / 4).min(CHUNK_EVENTS as u64));
        if inner.write_chunk(session, scratch, full) {
            inner.pace = [inner.pace[1], (head, now)];
            return Duration::ZERO;
        }
        let (missing, (then, since)) = ((ring.tail() + full).saturating_sub(head), inner.pace[0]);
        // The least is for a thread that has gone quiet just short of a chunk.
        let part = (missing as f64 / head.saturating_sub(then) as f64).max(0.25);
        Duration::try_from_secs_f64(now.duration_since(since).as_secs_f64() * part).unwrap_or(Duration::MAX)
    }

    /// Writes all that has been recorded up to now.
    ///
    /// Without `exactly`, the count of a throttled region waits until it has grown by an eighth.
    pub fn drain(&self, session: &Session, scratch: &mut Scratch, exactly: bool) {
        let mut inner = lock(&self.0);
        inner.drain(session, scratch);
        inner.write_counts(session, exactly);
    }

    pub fn has_ring(&self) -> bool {
        lock(&self.0).ring.is_some()
    }

    /// Gives a free ring to a queue that has none.
    pub fn give_ring(&self, ring: Ring) {
        let mut inner = lock(&self.0);
        ring.assign(inner.meta.id, inner.parked_at);
        inner.ring = Some(ring);
    }

    /// Adds a few slots to a queue. Only the holder of the queues' lock may call it.
    ///
    /// On a track of nested calls they happen now. On any other they have their own nanoseconds.
    pub fn push(&self, session: &Session, scratch: &mut Scratch, slots: &[Slot]) {
        let is_full = |ring: Ring| ring.head() + slots.len() as u64 > ring.tail() + ring.capacity();
        // A ring of one chunk's size never parts an interval from its attributes.
        let is_small = |ring: Ring| ring.capacity() * GROWTH <= CHUNK_EVENTS as u64;
        let ring = lock(&self.0).ring;
        if ring.is_some_and(|ring| is_full(ring) && is_small(ring)) {
            self.grow(session, scratch);
        }
        let mut inner = lock(&self.0);
        if inner.ring.is_some_and(is_full) {
            inner.drain(session, scratch);
        }
        let now = (inner.meta.kind == TrackKind::Thread).then(|| session.clock.ticks());
        inner.ring.iter_mut().for_each(|ring| ring.append(slots, now));
    }

    /// Records calls that have no events.
    pub fn add_totals(&self, session: &Session, totals: meta::Totals) {
        let mut inner = lock(&self.0);
        session.define(&meta::Totals { track: inner.meta.id, ..totals });
        inner.tally.iter_mut().for_each(|tally| tally.add(&totals));
    }

    pub fn system_id(&self) -> u64 {
        lock(&self.0).meta.system_id
    }

    pub fn add_throttled(&self, name: NameId, count: Count) {
        lock(&self.0).throttled.push((name, count, 0));
    }

    /// The length of the region's last finished call, or 0. Nothing is written for it.
    pub fn last_ns(&self, session: &Session, name: NameId) -> u64 {
        let Inner { state, ring: Some(ring), tally, .. } = &mut *lock(&self.0) else { return 0 };
        let (tally, waiting) =
            (tally.get_or_insert_with(|| Tally::after(state, ring.tail())), ring.waiting());
        let since = ticks_at(waiting, tally.position);
        let mut clock = session.clock.map_without_reading(since).unwrap_or_else(|| session.tick_map(since));
        tally.follow(waiting, waiting.end(), &mut clock);
        tally.last_ns(name)
    }

    /// Its part of the time table.
    pub fn figures(&self) -> (meta::Track, Snapshot) {
        let inner = lock(&self.0);
        let mut figures = inner.tally.as_ref().map(Tally::snapshot).unwrap_or_default();
        for (name, count, _) in &inner.throttled {
            figures.totals.entry(*name).or_default().add(&inner.counted(*name, count.load(Relaxed)));
        }
        (inner.meta.clone(), figures)
    }

    /// Swaps the ring for a larger one, if one can be had. Only its producer may call it.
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
        self.park(session, scratch);
    }

    /// Writes what is left and frees the ring, to which nobody may be adding.
    pub fn park(&self, session: &Session, scratch: &mut Scratch) {
        let mut inner = lock(&self.0);
        inner.drain(session, scratch);
        inner.write_counts(session, true);
        // If the trace could not take the events, they stay in the ring for a reader to find.
        if let Some(ring) = inner.ring.take_if(|ring| ring.tail() == ring.head()) {
            inner.parked_at = ring.head();
            lock(&session.rings).give_back(ring);
        }
    }
}

/// When the event at `position` happened, or the end of time if there is none yet.
fn ticks_at(slots: Slots, position: u64) -> u64 {
    slots.from(position).first().map_or(u64::MAX, |slot| slot.ticks)
}

impl Inner {
    fn set_name(&mut self, session: &Session, name: String) {
        if name != self.meta.name {
            self.meta.name = name;
            session.define(&self.meta);
        }
    }

    fn counted(&self, name: NameId, calls: u64) -> meta::Totals {
        meta::Totals { track: self.meta.id, name, calls, throttled: calls, ..Default::default() }
    }

    fn write_counts(&mut self, session: &Session, exactly: bool) {
        for index in 0..self.throttled.len() {
            let (name, count, written) = &mut self.throttled[index];
            let (name, calls) = (*name, count.load(Relaxed));
            if calls > *written + if exactly { 0 } else { *written / 8 } {
                *written = calls;
                session.define(&self.counted(name, calls));
            }
        }
    }

    fn drain(&mut self, session: &Session, scratch: &mut Scratch) {
        let Some(ring) = self.ring else { return };
        let goal = ring.head();
        while self.write_chunk(session, scratch, 1) && ring.tail() < goal {}
    }

    fn write_chunk(&mut self, session: &Session, scratch: &mut Scratch, at_least: u64) -> bool {
        let Some(mut ring) = self.ring else { return false };
        let (tail, dropped) = (ring.tail(), ring.dropped());
        let waiting = ring.waiting();
        if (waiting.end() - tail).saturating_add(dropped.min(1)) < at_least || session.has_failed() {
            return false;
        }
        let nested = self.meta.kind == TrackKind::Thread;
        let mut clock = if nested { session.tick_map(ticks_at(waiting, tail)) } else { TickMap::identity() };
        let mut reached = waiting.end();
        if session.is_tracing() {
            let mut chunk = ChunkEncoder::new(&mut self.state, &mut scratch.columns);
            chunk.dropped(dropped);
            reached = ring::encode_slots(waiting, tail, reached, &mut clock, &mut chunk);
            scratch.frame.clear();
            chunk.finish(&mut scratch.frame, 0, reached);
            // The slots are given up only once their chunk is in the file, so a death loses neither.
            if !session.append(&scratch.frame) && session.is_tracing() {
                return false;
            }
        }
        if let Some(tally) = &mut self.tally {
            tally.follow(waiting, reached, &mut clock);
            tally.dropped += dropped;
        }
        ring.consume(reached, dropped);
        true
    }
}
