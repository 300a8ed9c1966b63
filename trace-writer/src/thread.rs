//! The slow path of a recording thread: ringing the doorbell, growing, waiting and ending.

use std::sync::Arc;
use std::time::{Duration, Instant};

use trace_core::NameId;
use trace_core::ring::{Slot, enter_word, leave_word};

use crate::names::{self, Wanted};
use crate::producer::{self, Fold};
use crate::rings::Ring;
use crate::session::Session;
use crate::sieve::Sieve;
use crate::sys::exit;
use crate::sys::fork::Page;
use crate::sys::guest::Guest;
use crate::track::{Scratch, Track};

/// A ring with fewer free slots than this counts as full. The largest events and a stall all fit.
const FULL_BELOW: u64 = 32;
/// The writer comes by itself for each quarter of a ring. A thread wakes it only if this much is waiting.
const DOORBELL_EIGHTHS: u64 = 5;
/// A thread that goes round its ring in less than this is busy, and gets a larger one.
const BUSY_LAP: Duration = Duration::from_secs(1);

/// A thread that has a track.
pub struct Attached {
    session: &'static Session,
    track: Arc<Track>,
    ring: Ring,
    /// The position and the time at which the current lap began.
    lap: (u64, Instant),
    scratch: Scratch,
    pub sieve: Sieve,
    pub fold: Fold,
}

/// Where a thread may write next.
pub struct Room {
    pub ring: Ring,
    pub limit: u64,
    pub must_sieve: bool,
    /// The enter and leave of the time that it took to make the room, if it took any.
    pub stall: Option<[Slot; 2]>,
}

impl Attached {
    pub fn new(session: &'static Session) -> Option<Self> {
        let (track, ring) = session.add_thread()?;
        exit::watch_thread();
        Some(Self {
            session,
            track,
            ring,
            lap: (0, Instant::now()),
            scratch: Scratch::default(),
            fold: Fold::default(),
            sieve: Sieve::new(session.config, cfg!(target_arch = "x86_64") && !session.clock.counts_cycles),
        })
    }

    pub fn session(&self) -> &'static Session {
        self.session
    }

    pub fn rename(&self, name: String) {
        self.track.rename(self.session, name);
    }

    pub fn last_ns(&self, name: NameId) -> u64 {
        if self.session.is_stopped() { 0 } else { self.track.last_ns(self.session, name) }
    }

    pub fn prepare_sieve(&mut self, name: NameId) {
        if let Some(count) = self.sieve.prepare(name, |ticks| self.session.clock.ns_from_ticks(ticks)) {
            self.track.add_throttled(name, count);
        }
    }

    /// The next limit, if there is no need to wake the writer, to grow or to stop.
    pub fn limit_at_ease(&self, head: u64) -> Option<u64> {
        let capacity = self.ring.capacity();
        let may_grow = head - self.lap.0 >= capacity && capacity < self.session.config.ring_slots();
        let limit = (head + capacity / 4).min(self.ring.tail() + capacity / 8 * DOORBELL_EIGHTHS);
        (limit >= head + FULL_BELOW && !may_grow && !self.session.is_stopped()).then_some(limit)
    }

    /// Does what [`Attached::limit_at_ease`] cannot. Gives nothing once recording has stopped.
    pub fn make_room(&mut self, guest: &Guest, head: u64) -> Option<Room> {
        let session = self.session;
        let began = session.clock.ticks();
        let is_full = |ring: Ring| ring.tail() + ring.capacity() - head < FULL_BELOW;
        let mut busy = is_full(self.ring);
        if head - self.lap.0 >= self.ring.capacity() {
            busy |= self.lap.1.elapsed() < BUSY_LAP;
            self.lap = (head, Instant::now());
        }
        let mut stall = None;
        if busy && let Some(larger) = self.track.grow(session, &mut self.scratch) {
            self.ring = larger;
            self.lap = (head, Instant::now());
            self.scratch = Scratch::default();
            stall = Some("rtrace: growing the buffer");
        } else if is_full(self.ring) {
            // Waiting for the track's lock is waiting for the writer. If that is busy with other
            // threads, this one is better off encoding its own events than sleeping.
            self.track.write_chunk(session, &mut self.scratch, self.ring.capacity() / 2);
            stall = Some("rtrace: waiting for the writer");
        }
        if session.is_stopped() || is_full(self.ring) {
            return None;
        }
        if head > self.ring.tail() {
            session.ring_doorbell();
        }
        let stall = stall.map(|name| {
            let name = names::define(guest, &Wanted::tracer(name));
            [
                Slot { ticks: began, word: enter_word(name) },
                Slot { ticks: session.clock.ticks(), word: leave_word(name) },
            ]
        });
        let limit = (head + self.ring.capacity() / 4).min(self.ring.tail() + self.ring.capacity());
        Some(Room { ring: self.ring, limit, must_sieve: self.sieve.always, stall })
    }
}

/// The thread has begun to exit, though its destructors may still record.
pub fn leaving() {
    producer::outside_events();
    producer::with_thread(false, |thread| thread.session.thread_is_leaving());
}

/// The thread's destructors have run.
pub fn left() {
    producer::end_loop();
    producer::as_guest(producer::detach);
}

pub fn retire(_: &Guest, mut thread: Attached, page: Page) {
    thread.track.close(thread.session, &mut thread.scratch);
    thread.session.remove_thread(&thread.track, page);
}
