//! One ring in mapped memory, and the handles through which it is used. [`trace_core::format::ring`] has the layout.
//!
//! ```text
//! FreeRing --assign--> RingProducer + RingConsumer --release--> FreeRing
//! ```
//!
//! None of these three can be copied, so a ring has one producer and one consumer. Rings are never unmapped: a thread
//! may still be recording while the process exits.
#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use memmap2::{Advice, MmapRaw};
use trace_core::TrackId;
use trace_core::format::ring::{self, BLOCK, RingHeader, Slot, Slots};

use super::handover::Ends;

/// Where a ring is, or [`RawRing::NONE`]. The hot path keeps a copy, and acts through it for the [`RingProducer`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawRing {
    /// The header, with the slots one block after it.
    base: *mut u8,
    /// The capacity, less one.
    mask: u64,
}

impl RawRing {
    /// What a thread has before its first event. It is all zeros.
    pub const NONE: Self = Self { base: ptr::null_mut(), mask: 0 };

    #[inline(always)]
    fn ring(self) -> Option<RingMemory> {
        if self.base.is_null() { None } else { Some(RingMemory(self)) }
    }

    /// Fills one slot.
    ///
    /// # Safety
    /// The caller has the ring's producer, and `position` is from `head` on and before `tail + capacity`.
    #[inline(always)]
    pub unsafe fn write(self, position: u64, slot: Slot) {
        // SAFETY: the mask keeps the slot in the ring, and the consumer is not reading it.
        unsafe { RingMemory(self).slot(position).write(slot) };
    }

    /// Hands the slots before `head` to the consumer.
    ///
    /// # Safety
    /// The caller has the ring's producer, and has written every slot before `head`.
    #[inline(always)]
    pub unsafe fn publish(self, head: u64) {
        RingMemory(self).ends().publish(head);
    }

    /// Says where the slots end that are written and not published, for a reader that recovers the ring.
    ///
    /// # Safety
    /// This is not [`RawRing::NONE`].
    #[inline(always)]
    pub unsafe fn hold(self, end: u64) {
        RingMemory(self).held().store(end, Release);
    }

    /// Says that no slots are held past the head.
    #[inline]
    pub fn hold_nothing(self) {
        if let Some(ring) = self.ring() {
            ring.held().store(0, Release);
        }
    }

    /// The position after the last published slot, or 0 if there is no ring.
    pub fn head(self) -> u64 {
        self.ring().map_or(0, RingMemory::head)
    }

    /// Counts an event that could not be recorded, if there is a ring.
    pub fn count_dropped(self) {
        if let Some(ring) = self.ring() {
            ring.dropped().fetch_add(1, Relaxed);
        }
    }
}

/// A ring that exists: the [`RawRing`] inside is not `NONE`. It never leaves this module.
#[derive(Clone, Copy)]
struct RingMemory(RawRing);

// SAFETY: the memory is never unmapped, and all that threads share in it is atomic or handed over
// through `head` and `tail`.
unsafe impl Send for RingMemory {}

/// The word of a ring's header that has this name.
macro_rules! header_word {
    ($memory:expr, $name:ident) => {
        // SAFETY: every field of the header is an aligned `u64` in memory that is never unmapped.
        unsafe { AtomicU64::from_ptr($memory.0.base.add(const { offset_of!(RingHeader, $name) }).cast()) }
    };
}

impl RingMemory {
    #[inline(always)]
    fn ends(self) -> Ends<'static, AtomicU64> {
        let head = header_word!(self, head);
        let tail = header_word!(self, tail);
        Ends { head, tail }
    }

    #[inline(always)]
    fn held(self) -> &'static AtomicU64 {
        header_word!(self, held)
    }

    fn dropped(self) -> &'static AtomicU64 {
        header_word!(self, dropped)
    }

    fn track(self) -> &'static AtomicU64 {
        header_word!(self, track)
    }

    fn stored_capacity(self) -> &'static AtomicU64 {
        header_word!(self, capacity)
    }

    #[inline(always)]
    fn slot(self, position: u64) -> *mut Slot {
        let first_slot = self.0.base.wrapping_add(BLOCK).cast::<Slot>();
        first_slot.wrapping_add((position & self.0.mask) as usize)
    }

    fn capacity(self) -> u64 {
        self.0.mask + 1
    }

    fn head(self) -> u64 {
        self.ends().head()
    }

    fn tail(self) -> u64 {
        self.ends().tail()
    }
}

/// A ring that no track uses.
pub struct FreeRing(RingMemory);

impl FreeRing {
    /// How many bytes a ring of so many slots takes.
    pub fn bytes_for(capacity: u64) -> usize {
        BLOCK + capacity as usize * size_of::<Slot>()
    }

    /// Makes a ring of `capacity` slots, a power of two, in the zeroed memory that `map` gives for a number of bytes.
    pub fn new(capacity: u64, map: impl FnOnce(usize) -> io::Result<MmapRaw>) -> io::Result<Self> {
        let map = map(Self::bytes_for(capacity))?;
        if !capacity.is_power_of_two() || map.len() < Self::bytes_for(capacity) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        take_page_faults(&map);
        let memory = RingMemory(RawRing { base: map.as_mut_ptr(), mask: capacity - 1 });
        std::mem::forget(map);
        memory.stored_capacity().store(capacity, Release);
        Ok(Self(memory))
    }

    pub fn capacity(&self) -> u64 {
        self.0.capacity()
    }

    /// Gives the ring to a track, empty at `position`.
    pub fn assign(self, track: TrackId, position: u64) -> (RingProducer, RingConsumer) {
        let memory = self.0;
        memory.held().store(0, Release);
        memory.ends().head.store(position, Relaxed);
        memory.ends().tail.store(position, Relaxed);
        // Last, for the sake of a reader that recovers the file after a death right here.
        memory.track().store(track.0.into(), Release);
        (RingProducer(memory), RingConsumer(memory))
    }
}

/// Touches every page of a new mapping, so that the hot path meets no page fault.
fn take_page_faults(map: &MmapRaw) {
    if map.advise(Advice::PopulateWrite).is_ok() {
        return;
    }
    for offset in (0..map.len()).step_by(BLOCK) {
        // SAFETY: the offset is inside the mapping, which nothing else uses yet.
        unsafe { map.as_mut_ptr().add(offset).write_volatile(0) };
    }
}

/// The side of a ring that adds slots.
pub struct RingProducer(RingMemory);

impl RingProducer {
    /// The ring's address, for the hot path.
    pub fn raw(&self) -> RawRing {
        self.0.0
    }

    pub fn capacity(&self) -> u64 {
        self.0.capacity()
    }

    /// The position of the first slot that the consumer has not freed.
    pub fn tail(&self) -> u64 {
        self.0.tail()
    }

    /// The position before which slots may be written.
    pub fn end_of_room(&self) -> u64 {
        self.tail() + self.capacity()
    }

    pub fn has_room_for(&self, slots: &[Slot]) -> bool {
        self.0.head() + slots.len() as u64 <= self.end_of_room()
    }

    /// Adds `slots`, with any `ticks` as the time of each event in them. If they do not fit, they count as dropped.
    pub fn append(&mut self, slots: &[Slot], ticks: Option<u64>) {
        if !self.has_room_for(slots) {
            self.raw().count_dropped();
            return;
        }
        let head = self.0.head();
        let mut next_event = 0;
        for (index, mut slot) in (0..).zip(slots.iter().copied()) {
            // The slots after a detail's first hold its words, and no time.
            if index == next_event {
                ring::take_event(Slots::new(0, slots, &[]), &mut next_event);
                slot.ticks = ticks.unwrap_or(slot.ticks);
            }
            // SAFETY: this is the ring's producer, and the slots are free.
            unsafe { self.raw().write(head + index, slot) };
        }
        // SAFETY: this is the ring's producer, and the slots have just been written.
        unsafe { self.raw().publish(head + slots.len() as u64) };
    }
}

/// The side of a ring that reads slots and frees them.
pub struct RingConsumer(RingMemory);

impl RingConsumer {
    pub fn capacity(&self) -> u64 {
        self.0.capacity()
    }

    /// The position after the last published slot.
    pub fn head(&self) -> u64 {
        self.0.head()
    }

    /// The position of the first slot that has not been freed.
    pub fn tail(&self) -> u64 {
        self.0.tail()
    }

    pub fn is_empty(&self) -> bool {
        self.tail() == self.head()
    }

    /// How many events could not be recorded, and are not yet counted in the trace.
    pub fn dropped(&self) -> u64 {
        self.0.dropped().load(Relaxed)
    }

    /// The slots that are published and not yet freed. They borrow the consumer, which so cannot free them meanwhile.
    pub fn waiting(&self) -> Slots<'_> {
        let tail = self.tail();
        let len = self.head().wrapping_sub(tail).min(self.capacity());
        let len_before_end = len.min(self.capacity() - tail % self.capacity());
        // SAFETY: both parts are in the ring. The producer published them, and leaves them alone until the tail moves.
        unsafe {
            let before_end = std::slice::from_raw_parts(self.0.slot(tail), len_before_end as usize);
            let after_end = std::slice::from_raw_parts(self.0.slot(0), (len - len_before_end) as usize);
            Slots::new(tail, before_end, after_end)
        }
    }

    /// Frees the published slots before `position`, and forgets so many `dropped` events, which the trace now counts.
    pub fn consume(&mut self, position: u64, dropped: u64) {
        self.0.dropped().fetch_sub(dropped, Relaxed);
        self.0.ends().free(position.min(self.head()).max(self.tail()));
    }

    /// Takes the ring from its track. Gives nothing, and the ring is never used again, if `producer` is another ring's.
    pub fn release(self, producer: RingProducer) -> Option<FreeRing> {
        if producer.raw().base != self.0.0.base {
            return None;
        }
        self.0.track().store(0, Release);
        Some(FreeRing(self.0))
    }
}

#[cfg(test)]
mod tests {
    use trace_core::NameId;
    use trace_core::format::ring::enter_word;

    use super::*;
    use crate::output::ring_file::map_plain_memory;

    fn ring_of_four(position: u64) -> (RingProducer, RingConsumer) {
        FreeRing::new(4, map_plain_memory).unwrap().assign(TrackId(1), position)
    }

    fn enters(times: &[u64]) -> Vec<Slot> {
        times.iter().map(|&ticks| Slot { ticks, word: enter_word(NameId(1)) }).collect()
    }

    fn waiting_times(consumer: &RingConsumer) -> Vec<u64> {
        let waiting = consumer.waiting();
        (consumer.tail()..waiting.end()).map(|position| waiting.at(position).ticks).collect()
    }

    #[test]
    fn slots_go_round_the_end_and_those_that_do_not_fit_are_counted() {
        let (mut producer, mut consumer) = ring_of_four(3);
        producer.append(&enters(&[10, 11, 12]), None);
        producer.append(&enters(&[13, 14]), None);
        assert_eq!(waiting_times(&consumer), [10, 11, 12]);
        assert_eq!(consumer.dropped(), 1);

        consumer.consume(5, 1);
        producer.append(&enters(&[0, 0]), Some(20));
        assert_eq!(waiting_times(&consumer), [12, 20, 20]);
        assert_eq!(consumer.dropped(), 0);
    }

    #[test]
    fn the_tail_neither_passes_the_head_nor_goes_back() {
        let (mut producer, mut consumer) = ring_of_four(0);
        producer.append(&enters(&[1, 2]), None);
        consumer.consume(100, 0);
        assert_eq!(consumer.tail(), 2);
        consumer.consume(0, 0);
        assert_eq!(consumer.tail(), 2);
    }

    #[test]
    fn only_a_rings_own_two_sides_free_it() {
        let (first_producer, _) = ring_of_four(0);
        let (_, second_consumer) = ring_of_four(0);
        assert!(second_consumer.release(first_producer).is_none());
        let (producer, consumer) = ring_of_four(0);
        assert!(consumer.release(producer).is_some());
    }

    #[test]
    fn the_safe_methods_do_nothing_without_a_ring() {
        RawRing::NONE.hold_nothing();
        RawRing::NONE.count_dropped();
        assert_eq!(RawRing::NONE.head(), 0);
    }
}
