//! The consuming side of one thread's or one queue's ring: slots out, chunks into the trace.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use trace_core::codec::{CHUNK_EVENTS, ChunkEncoder, Columns, TrackState};
use trace_core::format::ring;
use trace_core::format::ring::{Slot, Slots};
use trace_core::model::ticks::TickMap;
use trace_core::{Detail, LossCause, NameId, TrackId, TrackKind, meta};

use super::pace::Pace;
use super::pipeline::Pipeline;
use super::pool::GROWTH_FACTOR;
use super::ring::{FreeRing, RingConsumer, RingProducer};
use super::slots::slots_of;
use super::throttled::ThrottledCalls;
use crate::config::identity;
use crate::output::time_table::TrackFigures;
use crate::output::totals::RunningTotals;
use crate::output::{Output, names};
use crate::sys::lock::lock;

/// Buffers for encoding, kept by whoever encodes.
#[derive(Default)]
pub struct Scratch {
    columns: Columns,
    frame: Vec<u8>,
}

/// How much of the counts of throttled calls a drain writes.
#[derive(Clone, Copy)]
pub enum Thoroughness {
    /// Every count that has changed.
    Exact,
    /// Only counts that have grown by an eighth, which keeps a long run's trace small.
    Routine,
}

struct ThrottledRegion {
    name: NameId,
    calls: ThrottledCalls,
    /// How many of the calls the trace has.
    written_calls: u64,
}

/// One track. Whoever holds its lock is the ring's single consumer.
pub struct Track(Mutex<Contents>);

struct Contents {
    meta: meta::Track,
    /// Whether the program chose the track's name.
    has_given_name: bool,
    /// What the encoder carries from one chunk to the next.
    state: TrackState,
    /// The ring is gone once the thread has ended, and while a queue is parked.
    ring: Option<RingConsumer>,
    /// The position at which the next ring starts.
    parked_at: u64,
    pace: Pace,
    /// Totals are kept in time mode, and once the thread has asked for a last time.
    totals: Option<RunningTotals>,
    throttled: Vec<ThrottledRegion>,
}

/// Describing the track.
impl Track {
    /// Defines a track in the trace. It has no ring yet.
    pub fn define(output: &Output, meta: meta::Track, keeps_totals: bool) -> Self {
        output.define(&meta);
        Self(Mutex::new(Contents {
            state: TrackState::new(meta.id, meta.kind),
            meta,
            has_given_name: false,
            ring: None,
            parked_at: 0,
            pace: Pace::starting_at(Instant::now()),
            totals: keeps_totals.then(RunningTotals::default),
            throttled: Vec::new(),
        }))
    }

    pub fn system_id(&self) -> u64 {
        lock(&self.0).meta.system_id
    }

    /// Gives the track a name that the program chose.
    pub fn rename(&self, output: &Output, name: String) {
        let mut contents = lock(&self.0);
        contents.has_given_name = true;
        contents.set_name(output, name);
    }

    /// Takes up the system's name for the thread, which is often set after its first event.
    pub fn refresh_name(&self, output: &Output) {
        let mut contents = lock(&self.0);
        if !contents.has_given_name
            && let Some(name) = identity::system_thread_name(contents.meta.system_id)
        {
            contents.set_name(output, name);
        }
    }

    /// Whether any region was open when the ring was last drained.
    pub fn has_open_regions(&self) -> bool {
        !lock(&self.0).state.stack().is_empty()
    }
}

/// Writing chunks, which any thread may do.
impl Track {
    /// Writes one chunk if at least so many slots are waiting.
    pub fn write_chunk(&self, pipeline: &Pipeline, scratch: &mut Scratch, at_least: u64) {
        let has_written = lock(&self.0).write_chunk(pipeline, scratch, at_least);
        if has_written {
            pipeline.output.prune_for_one_chunk();
        }
    }

    /// Writes one chunk if enough is waiting to make a good one, and says when to come again at the track's pace.
    pub fn write_full_chunk(&self, pipeline: &Pipeline, scratch: &mut Scratch, now: Instant) -> Duration {
        let mut contents = lock(&self.0);
        let Some(ring) = &contents.ring else { return Duration::MAX };
        let head = ring.head();
        let full_chunk = (ring.capacity() / 4).min(CHUNK_EVENTS as u64);
        let missing = (ring.tail() + full_chunk).saturating_sub(head);
        if contents.write_chunk(pipeline, scratch, full_chunk) {
            contents.pace.note_full_chunk(head, now);
            return Duration::ZERO;
        }
        contents.pace.time_to_add(missing, head, now)
    }

    /// Writes all that has been recorded up to now.
    pub fn drain(&self, pipeline: &Pipeline, scratch: &mut Scratch, thoroughness: Thoroughness) {
        let mut contents = lock(&self.0);
        contents.drain(pipeline, scratch);
        contents.write_throttled_counts(&pipeline.output, thoroughness);
    }
}

/// What only the holder of the ring's producer may do.
impl Track {
    /// Gives a ring to a track that has none, and returns the side of it that adds slots.
    pub fn give_ring(&self, ring: FreeRing) -> RingProducer {
        let mut contents = lock(&self.0);
        let (producer, consumer) = ring.assign(contents.meta.id, contents.parked_at);
        contents.ring = Some(consumer);
        producer
    }

    /// Adds a few slots to a queue, after making room for them.
    ///
    /// On a track of nested calls they happen now. On any other they have their own nanoseconds.
    pub fn push(
        &self,
        pipeline: &Pipeline,
        scratch: &mut Scratch,
        producer: &mut RingProducer,
        slots: &[Slot],
    ) {
        // A ring of one chunk's size never parts an interval from its attributes.
        let may_grow = producer.capacity() * GROWTH_FACTOR <= CHUNK_EVENTS as u64;
        if may_grow && !producer.has_room_for(slots) {
            self.grow(pipeline, scratch, producer);
        }
        let mut contents = lock(&self.0);
        if !producer.has_room_for(slots) {
            contents.drain(pipeline, scratch);
        }
        let now = if contents.has_nested_calls() { Some(pipeline.clock.ticks()) } else { None };
        producer.append(slots, now);
    }

    /// Swaps the ring for a larger one, and says whether one could be had. `producer` is then the new ring's.
    pub fn grow(&self, pipeline: &Pipeline, scratch: &mut Scratch, producer: &mut RingProducer) -> bool {
        let Some(larger) = pipeline.take_larger_ring(producer.capacity()) else { return false };
        let mut contents = lock(&self.0);
        contents.drain(pipeline, scratch);
        let Some(old_consumer) = contents.ring.take_if(|ring| ring.is_empty()) else {
            pipeline.give_back(larger);
            return false;
        };
        let (new_producer, new_consumer) = larger.assign(contents.meta.id, old_consumer.head());
        contents.ring = Some(new_consumer);
        let old_producer = std::mem::replace(producer, new_producer);
        if let Some(old_ring) = old_consumer.release(old_producer) {
            pipeline.give_back(old_ring);
        }
        true
    }

    /// Ends the regions that are still open, writes what is left and frees the ring, as the track's thread ends.
    pub fn close(&self, pipeline: &Pipeline, scratch: &mut Scratch, mut producer: RingProducer) {
        lock(&self.0).end_open_regions(pipeline, scratch, &mut producer);
        self.refresh_name(&pipeline.output);
        self.park(pipeline, scratch, producer);
    }

    /// Writes what is left and frees the ring.
    ///
    /// If the trace could not take the events, they stay in the ring for a reader to find, and `producer` is returned.
    pub fn park(
        &self,
        pipeline: &Pipeline,
        scratch: &mut Scratch,
        producer: RingProducer,
    ) -> Option<RingProducer> {
        let mut contents = lock(&self.0);
        contents.drain(pipeline, scratch);
        contents.write_throttled_counts(&pipeline.output, Thoroughness::Exact);
        let Some(consumer) = contents.ring.take_if(|ring| ring.is_empty()) else { return Some(producer) };
        contents.parked_at = consumer.head();
        if let Some(ring) = consumer.release(producer) {
            pipeline.give_back(ring);
        }
        None
    }
}

/// The track's totals.
impl Track {
    /// Records calls that have no events.
    pub fn add_totals(&self, output: &Output, totals: meta::Totals) {
        let mut contents = lock(&self.0);
        output.define(&meta::Totals { track: contents.meta.id, ..totals });
        if let Some(running) = &mut contents.totals {
            running.add(&totals);
        }
    }

    /// Has the track report the calls of a region that its thread has begun to throttle.
    pub fn add_throttled(&self, name: NameId, calls: ThrottledCalls) {
        lock(&self.0).throttled.push(ThrottledRegion { name, calls, written_calls: 0 });
    }

    /// The length of the region's last finished call, or 0. Nothing is written for it.
    pub fn last_ns(&self, pipeline: &Pipeline, name: NameId) -> u64 {
        let Contents { state, ring: Some(ring), totals, .. } = &mut *lock(&self.0) else { return 0 };
        let totals = totals.get_or_insert_with(|| RunningTotals::after(state, ring.tail()));
        let waiting = ring.waiting();
        let since = ticks_at(waiting, totals.position());
        let mut clock = pipeline.clock.map_without_reading(since).unwrap_or_else(|| pipeline.tick_map(since));
        totals.follow(waiting, waiting.end(), &mut clock);
        totals.last_ns(name)
    }

    /// How many rows the track has in the time table, at most.
    pub fn time_table_rows(&self) -> usize {
        let contents = lock(&self.0);
        let called = contents.totals.as_ref().map_or(0, |totals| totals.called_regions().count());
        called + contents.throttled.len()
    }

    /// The track's part of the time table.
    pub fn figures(&self) -> TrackFigures {
        let contents = lock(&self.0);
        let mut figures = contents.totals.as_ref().map(RunningTotals::figures).unwrap_or_default();
        for region in &contents.throttled {
            let throttled = throttled_totals(contents.meta.id, region.name, region.calls.get());
            figures.totals.entry(region.name).or_default().add(&throttled);
        }
        TrackFigures { track: contents.meta.clone(), figures }
    }
}

impl Contents {
    /// Whether the track has a stack of calls timed in ticks, rather than intervals timed in nanoseconds.
    fn has_nested_calls(&self) -> bool {
        self.meta.kind == TrackKind::Thread
    }

    fn set_name(&mut self, output: &Output, name: String) {
        if name != self.meta.name {
            self.meta.name = name;
            output.define(&self.meta);
        }
    }

    /// Leaves every open region, since `pthread_exit` and cancellation leave calls without their exit hooks.
    fn end_open_regions(&mut self, pipeline: &Pipeline, scratch: &mut Scratch, producer: &mut RingProducer) {
        let ticks = pipeline.clock.ticks();
        self.drain(pipeline, scratch);
        // Once recording has stopped, perhaps in this very drain, a region that seems open may have been left.
        if pipeline.output.is_stopped() {
            return;
        }
        let open_regions = match &self.totals {
            Some(totals) if !pipeline.output.is_tracing() => totals.stack().to_vec(),
            _ => self.state.stack().to_vec(),
        };
        for open in open_regions.iter().rev() {
            let slots = slots_of_forced_leave(open.name, ticks);
            if !producer.has_room_for(&slots) {
                self.drain(pipeline, scratch);
            }
            producer.append(&slots, None);
        }
    }

    fn write_throttled_counts(&mut self, output: &Output, thoroughness: Thoroughness) {
        for region in &mut self.throttled {
            let calls = region.calls.get();
            let slack = match thoroughness {
                Thoroughness::Exact => 0,
                Thoroughness::Routine => region.written_calls / 8,
            };
            if calls > region.written_calls + slack {
                region.written_calls = calls;
                output.define(&throttled_totals(self.meta.id, region.name, calls));
            }
        }
    }

    /// Writes chunks until the slots that are waiting now have all gone, or the trace takes no more.
    fn drain(&mut self, pipeline: &Pipeline, scratch: &mut Scratch) {
        let Some(goal) = self.ring.as_ref().map(RingConsumer::head) else { return };
        while self.write_chunk(pipeline, scratch, 1) {
            if self.ring.as_ref().is_none_or(|ring| ring.tail() >= goal) {
                break;
            }
        }
    }

    /// Writes one chunk if at least so many slots are waiting, and says whether it did.
    fn write_chunk(&mut self, pipeline: &Pipeline, scratch: &mut Scratch, at_least: u64) -> bool {
        let output = &pipeline.output;
        let is_timed_in_ticks = self.has_nested_calls();
        let Some(ring) = &mut self.ring else { return false };
        let tail = ring.tail();
        let dropped = ring.dropped();
        let waiting = ring.waiting();
        // A count of dropped events is worth a chunk, as one slot is.
        let amount = (waiting.end() - tail).saturating_add(dropped.min(1));
        if amount < at_least || output.has_failed() {
            return false;
        }
        let mut clock =
            if is_timed_in_ticks { pipeline.tick_map(ticks_at(waiting, tail)) } else { TickMap::identity() };
        let mut reached = waiting.end();
        if output.is_tracing() {
            let mut chunk = ChunkEncoder::new(&mut self.state, &mut scratch.columns);
            chunk.dropped(dropped);
            reached = trace_core::codec::encode_slots(waiting, tail, reached, &mut clock, &mut chunk);
            scratch.frame.clear();
            chunk.finish(&mut scratch.frame, 0, reached);
            // The slots are given up only once their chunk is in the file, so a death loses neither.
            let is_in_file = output.append(&scratch.frame);
            if !is_in_file && output.is_tracing() {
                return false;
            }
        }
        if let Some(totals) = &mut self.totals {
            totals.follow(waiting, reached, &mut clock);
            totals.count_dropped(dropped);
        }
        ring.consume(reached, dropped);
        true
    }
}

/// When the event at `position` happened, or the end of time if there is none yet.
fn ticks_at(slots: Slots, position: u64) -> u64 {
    slots.from(position).first().map_or(u64::MAX, |slot| slot.ticks)
}

fn throttled_totals(track: TrackId, name: NameId, calls: u64) -> meta::Totals {
    meta::Totals { track, name, calls, throttled: calls, ..Default::default() }
}

/// The leave of a region whose thread is ending. An annotation's lack of an end is also counted, since it may be a slip.
fn slots_of_forced_leave(name: NameId, ticks: u64) -> Vec<Slot> {
    let mut slots = if names::is_hooked_function(name) {
        Vec::new()
    } else {
        slots_of(ticks, &[Detail::Loss { cause: LossCause::MissingLeave, count: 1, name }])
    };
    slots.push(Slot { ticks, word: ring::leave_word(name) });
    slots
}
