//! Where a thread writes its next event.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use trace_core::format::ring::Slot;

use super::attached::AttachedThread;
use crate::buffer::ring::RawRing;
use crate::buffer::slots::slot_of_words;
use crate::sys::fork::WipedPage;
use crate::sys::time;

/// What a thread needs in order to record. All zeros means "ask the slow path".
///
/// A cursor lives in a page that `fork` wipes. So the one test of `limit` covers the first event, a forked
/// child, the doorbell and a full ring.
#[repr(C)]
pub struct Cursor {
    /// The position after the last published slot.
    head: Cell<u64>,
    /// Slots before this position are free, and may be filled without waking the writer thread.
    limit: Cell<u64>,
    ring: Cell<RawRing>,
    counts_cycles: Cell<bool>,
    /// Null, or the thread's boxed slow-path state, which has the producer of `ring`.
    attached: Cell<*mut AttachedThread>,
}

/// The cursor that threads share until their first event.
#[repr(transparent)]
pub struct IdleCursor(pub Cursor);

// SAFETY: nothing writes to `IDLE`. Every write to a cursor needs a limit or a thread's state, and it has neither.
unsafe impl Sync for IdleCursor {}

pub static IDLE: IdleCursor = IdleCursor(Cursor {
    head: Cell::new(0),
    limit: Cell::new(0),
    ring: Cell::new(RawRing::NONE),
    counts_cycles: Cell::new(false),
    attached: Cell::new(ptr::null_mut()),
});

/// Writing events.
impl Cursor {
    #[inline(always)]
    pub fn head(&self) -> u64 {
        self.head.get()
    }

    /// The position before which slots are free. It is 0 while the thread has no ring that it may write to.
    #[inline(always)]
    pub fn limit(&self) -> u64 {
        self.limit.get()
    }

    #[inline(always)]
    pub fn ring(&self) -> RawRing {
        self.ring.get()
    }

    #[inline(always)]
    pub fn counts_cycles(&self) -> bool {
        self.counts_cycles.get()
    }

    /// Reads the clock that stamps the thread's events.
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        time::ticks(self.counts_cycles.get())
    }

    #[inline(always)]
    pub fn has_room(&self, slots: u64) -> bool {
        self.head.get() + slots <= self.limit.get()
    }

    /// Whether there is room for an event that has these words after its first slot.
    #[inline(always)]
    pub fn has_room_for(&self, words: &[u64]) -> bool {
        self.head.get() + (words.len().div_ceil(2) as u64) < self.limit.get()
    }

    /// Writes an event at `position`, and returns where it ends.
    ///
    /// # Safety
    /// The slots must lie from the head on and before the limit, which also means that there is a ring.
    #[inline(always)]
    pub unsafe fn write(&self, mut position: u64, ticks: u64, word: u64, words: &[u64]) -> u64 {
        let ring = self.ring.get();
        // SAFETY: the caller promises that these slots are free, and only this thread fills them.
        unsafe {
            ring.write(position, Slot { ticks, word });
            for pair in words.chunks(2) {
                position += 1;
                ring.write(position, slot_of_words(pair));
            }
        }
        position + 1
    }

    /// Moves the head, which hands the slots before it to the ring's consumer.
    ///
    /// # Safety
    /// Every slot before `head` has been written.
    #[inline(always)]
    pub unsafe fn publish(&self, head: u64) {
        // SAFETY: the caller promises the slots, and this thread is the ring's producer.
        unsafe { self.ring.get().publish(head) };
        self.head.set(head);
    }

    /// Writes an event at the head, and publishes it.
    ///
    /// # Safety
    /// The slots must lie before the limit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn push(&self, ticks: u64, word: u64, words: &[u64]) {
        // SAFETY: the caller promises the room.
        unsafe {
            let end = self.write(self.head.get(), ticks, word, words);
            self.publish(end);
        }
    }

    /// Forgets any slots that are written and not published, and takes the head from the ring.
    pub fn discard_unpublished(&self) {
        if self.limit.get() > 0 {
            self.head.set(self.ring.get().head());
            self.ring.get().hold_nothing();
        }
    }
}

/// Changing the room.
impl Cursor {
    /// # Safety
    /// The thread is attached, and the slots of its ring from the head to `limit` are free.
    #[inline]
    pub unsafe fn set_limit(&self, limit: u64) {
        self.limit.set(limit);
    }

    /// # Safety
    /// `ring` is the attached thread's, and its slots from the head to `limit` are free.
    pub unsafe fn set_room(&self, ring: RawRing, limit: u64) {
        self.ring.set(ring);
        self.limit.set(limit);
    }

    /// Takes away all room, so that every event takes the slow path.
    pub fn remove_room(&self) {
        // The idle cursor must not be written to.
        if self.limit.get() > 0 {
            self.limit.set(0);
        }
    }
}

/// The thread's slow-path state.
impl Cursor {
    /// Makes a cursor of a page. It has no room, and no attached thread.
    pub fn in_page(page: WipedPage) -> &'static Self {
        const { assert!(size_of::<Self>() <= WipedPage::BYTES) };
        // SAFETY: the page is zeroed, aligned, large enough, never unmapped and now this thread's
        // alone, and zeros are a valid `Cursor`.
        unsafe { &*page.as_ptr().cast() }
    }

    pub fn is_idle(&self) -> bool {
        ptr::eq(self, &IDLE.0)
    }

    /// Whether the thread has a track in this process.
    #[inline]
    pub fn is_attached(&self) -> bool {
        !self.attached.get().is_null()
    }

    /// Keeps a thread's slow-path state. The idle cursor takes none.
    pub fn attach(&self, thread: AttachedThread) {
        if self.is_idle() {
            return;
        }
        self.counts_cycles.set(thread.session().recording.pipeline.clock.counts_cycles);
        self.attached.set(Box::into_raw(Box::new(thread)));
    }

    /// Null, or the thread's slow-path state.
    ///
    /// The state may be borrowed by an event, between `Local::begin_event` and `Local::end_event`. A signal handler
    /// that interrupts the event keeps away from it. Otherwise it may be borrowed by a guest, which has no signals.
    #[inline(always)]
    pub fn attached(&self) -> *mut AttachedThread {
        self.attached.get()
    }

    /// Takes an attached thread's cursor apart, into its slow-path state and its page.
    ///
    /// # Safety
    /// Neither the cursor nor its slow-path state is used again.
    pub unsafe fn into_parts(cursor: *const Self) -> Option<(Box<AttachedThread>, WipedPage)> {
        // SAFETY: the cursor is still valid. One that is attached is in a page, and has the box from `attach`.
        unsafe {
            let attached = (*cursor).attached.get();
            if attached.is_null() {
                return None;
            }
            Some((Box::from_raw(attached), WipedPage::from_ptr(cursor.cast())))
        }
    }
}
