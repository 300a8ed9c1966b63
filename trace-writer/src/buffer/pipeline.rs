//! All that a track needs from its process: rings, a clock and an output.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::meta;
use trace_core::model::ticks::TickMap;

use super::pool::RingPool;
use super::ring::FreeRing;
use crate::output::Output;
use crate::output::clock::Clock;
use crate::sys::lock::lock;

/// What all tracks of a process share. Slots wait in rings from the pool, get their times from the clock, and go into
/// the output as chunks.
pub struct Pipeline {
    pub output: Output,
    pub clock: Clock,
    pool: Mutex<RingPool>,
    has_noted_plain_memory: AtomicBool,
}

impl Pipeline {
    /// No ring will have more than `largest_capacity` slots.
    pub fn new(output: Output, clock: Clock, largest_capacity: u64) -> Self {
        let pool = Mutex::new(RingPool::new(largest_capacity));
        Self { output, clock, pool, has_noted_plain_memory: AtomicBool::new(false) }
    }

    /// Reads the clock, and gives a map for all ticks from `since` until now. The ring file gets the reading too.
    pub fn tick_map(&self, since: u64) -> TickMap {
        self.clock.read_and_map(since, |reading| {
            // It is not worth waiting for a thread that is making a ring: the next reading will do.
            if let Ok(mut ring_file) = self.output.ring_file.try_lock() {
                ring_file.note_clock(reading);
            }
        })
    }

    /// Reads the clock, for later maps and for the ring file.
    pub fn read_clock(&self) {
        self.tick_map(u64::MAX);
    }

    /// A free ring of the smallest size, unless recording has stopped.
    pub fn take_first_ring(&self) -> Option<FreeRing> {
        if self.output.is_stopped() {
            return None;
        }
        let taken = lock(&self.pool).take_first(&self.output.ring_file);
        let first = match taken {
            Ok(first) => first,
            Err(cause) => {
                self.output.fail(&cause);
                return None;
            }
        };
        if let Some(cause) = first.reason_for_plain_memory
            && !self.has_noted_plain_memory.swap(true, Relaxed)
        {
            let text =
                format!("events are buffered in plain memory, so a kill may lose the last second: {cause}");
            self.output.define(&meta::Note { flags: 0, text });
        }
        // The rings need a second reading of the clock before they hold an event.
        self.read_clock();
        Some(first.ring)
    }

    /// A free ring of the next size after `old_capacity`, if one can be had.
    pub(super) fn take_larger_ring(&self, old_capacity: u64) -> Option<FreeRing> {
        lock(&self.pool).take_larger(old_capacity, &self.output.ring_file)
    }

    pub(super) fn give_back(&self, ring: FreeRing) {
        lock(&self.pool).give_back(ring);
    }
}
