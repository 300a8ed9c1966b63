//! Which thread has last signalled a condition variable, posted a semaphore, or completed a barrier.
//!
//! Objects share a few slots by their addresses. A collision can only lose a waker.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use trace_core::text::mix;
use trace_writer::adapter;

use crate::runtime::stubs::{Frame, Stub};

const SLOTS: usize = 256;
/// A slot's word has the waker's id in its low bits, then part of the hash of the object, and then a count.
const THREAD_BITS: u32 = 22;
const HASH_BITS: u32 = 26;

#[repr(align(64))]
struct Slot {
    waiters: AtomicU32,
    last_wake: AtomicU64,
}

static TABLE: [Slot; SLOTS] =
    [const { Slot { waiters: AtomicU32::new(0), last_wake: AtomicU64::new(0) } }; SLOTS];

/// An object's slot, and the hash that tells it from the others there.
fn slot_of(object: usize) -> (&'static Slot, u64) {
    let hash = mix(object as u64);
    (&TABLE[hash as usize % SLOTS], hash >> (u64::BITS - HASH_BITS))
}

/// Notes that the calling thread wakes those who wait for `object`, if any do.
#[inline]
pub fn note_wake(object: usize) {
    let (slot, hash) = slot_of(object);
    if slot.waiters.load(Relaxed) > 0 {
        let count = (slot.last_wake.load(Relaxed) >> (THREAD_BITS + HASH_BITS)) + 1;
        slot.last_wake.store((count << HASH_BITS | hash) << THREAD_BITS | adapter::thread_id(), Relaxed);
    }
}

/// # Safety
/// The frame is that of a call whose first argument is the object that it signals.
pub unsafe extern "C" fn before_wake(frame: *mut Frame, _: &'static Stub) {
    // SAFETY: the caller promises the frame.
    note_wake(unsafe { (*frame).registers[0] });
}

/// A thread's interest in who wakes it.
pub struct Watch {
    slot: &'static Slot,
    hash: u64,
    earlier_wake: u64,
}

impl Watch {
    pub fn begin(object: usize) -> Self {
        let (slot, hash) = slot_of(object);
        slot.waiters.fetch_add(1, Relaxed);
        Self { slot, hash, earlier_wake: slot.last_wake.load(Relaxed) }
    }

    /// The id of the last thread that has woken the object's waiters since the watch began.
    pub fn waker(&self) -> Option<u64> {
        let wake = self.slot.last_wake.load(Relaxed);
        let is_of_object = (wake >> THREAD_BITS) & ((1 << HASH_BITS) - 1) == self.hash;
        (wake != self.earlier_wake && is_of_object).then_some(wake & ((1 << THREAD_BITS) - 1))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.slot.waiters.fetch_sub(1, Relaxed);
    }
}
