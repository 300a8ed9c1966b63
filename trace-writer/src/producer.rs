//! The hot path: a thread puts an event into its own ring.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use trace_core::Detail;
use trace_core::ring::{Slot, detail_word};

use crate::rings::Ring;
use crate::sys::fork::Page;
use crate::sys::guest::{self, Guest};
use crate::sys::time;
use crate::thread::{self, Attached};
use crate::{forward, session};

/// What a thread needs in order to record. All zeros means "ask the slow path".
///
/// It lives in a page that `fork` wipes. So the one test of `limit` covers the first event, a forked
/// child, the doorbell and a full ring.
#[repr(C)]
pub struct Producer {
    head: Cell<u64>,
    /// Slots before this position are free, and may be filled without waking the writer.
    limit: Cell<u64>,
    ring: Cell<Ring>,
    counts_cycles: Cell<bool>,
    attached: Cell<*mut Attached>,
}

/// What threads point to until their first event.
struct Idle(Producer);
// SAFETY: nothing writes to `IDLE`: its limit is 0, and `make_room` swaps it for a page first.
unsafe impl Sync for Idle {}
static IDLE: Idle = Idle(Producer {
    head: Cell::new(0),
    limit: Cell::new(0),
    ring: Cell::new(Ring::NONE),
    counts_cycles: Cell::new(false),
    attached: Cell::new(ptr::null_mut()),
});

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    /// In the hot path. An event now comes from a signal handler, and cannot have the ring.
    Recording,
    /// In rtrace's own code. An event now is of its making, through an instrumented `malloc`, say.
    Guest,
    /// Another copy of the writer records for this process.
    Forwarding,
    /// Recording has ended, for the thread or the process.
    Off,
}

struct Local {
    state: Cell<State>,
    producer: Cell<&'static Producer>,
}

thread_local! {
    // No destructor and no lazy start, so it works at any point in a thread's life.
    static LOCAL: Local = const { Local { state: Cell::new(State::Ready), producer: Cell::new(&IDLE.0) } };
}

/// Records an enter or a leave.
#[inline]
pub fn record(word: u64) {
    LOCAL.with(|local| {
        if !local.try_record(word, &[]) {
            record_slowly(word, &[]);
        }
    });
}

/// Records a detail.
pub fn record_detail(kind: u32, words: &[u64]) {
    let words = &words[..words.len().min(Detail::MAX_WORDS)];
    record_words(detail_word(kind, words.len()), words);
}

/// Records a slot's word, and the words of the slots that follow it.
pub fn record_words(word: u64, words: &[u64]) {
    if !LOCAL.with(|local| local.try_record(word, words)) {
        record_slowly(word, words);
    }
}

impl Local {
    #[inline(always)]
    fn try_record(&self, word: u64, words: &[u64]) -> bool {
        if self.state.get() != State::Ready {
            return false;
        }
        self.state.set(State::Recording);
        // The fences order this thread against its own signal handlers, and cost no instruction.
        compiler_fence(SeqCst);
        let producer = self.producer.get();
        let has_room = producer.head.get() + (words.len().div_ceil(2) as u64) < producer.limit.get();
        if has_room {
            // SAFETY: the slots are before the limit.
            unsafe { producer.push(time::ticks(producer.counts_cycles.get()), word, words) };
        }
        compiler_fence(SeqCst);
        self.state.set(State::Ready);
        has_room
    }
}

impl Producer {
    /// # Safety
    /// The slots must lie before `limit`, which also means that there is a ring.
    #[inline(always)]
    unsafe fn push(&self, ticks: u64, word: u64, words: &[u64]) {
        let (ring, mut head) = (self.ring.get(), self.head.get());
        // SAFETY: the caller promises that these slots are free, and only this thread fills them.
        unsafe {
            ring.write(head, Slot { ticks, word });
            for pair in words.chunks(2) {
                head += 1;
                ring.write(head, Slot { ticks: pair[0], word: pair.get(1).copied().unwrap_or(0) });
            }
            ring.publish(head + 1);
        }
        self.head.set(head + 1);
    }

    /// Runs `act` on the thread's slow-path state, if the thread is attached in this process.
    fn with_attached<R>(&self, _: &Guest, act: impl FnOnce(&mut Attached) -> R) -> Option<R> {
        // SAFETY: the pointer is null or from `Box::into_raw`. Only this thread uses it, only as a
        // guest, which cannot be entered twice, and no `act` comes back here.
        unsafe { self.attached.get().as_mut() }.map(act)
    }
}

#[cold]
#[inline(never)]
fn record_slowly(word: u64, words: &[u64]) {
    LOCAL.with(|local| {
        loop {
            match local.state.get() {
                State::Ready => {
                    if as_guest(|guest| local.make_room(guest)).is_none() {
                        local.state.set(State::Off);
                    }
                    if local.try_record(word, words) {
                        return;
                    }
                }
                State::Recording => return local.producer.get().ring.get().count_dropped(),
                State::Forwarding => return forward::record(word, words),
                State::Guest | State::Off => return,
            }
        }
    });
}

impl Local {
    /// Moves the limit on, or else sets the state in which the thread is to go on.
    fn make_room(&self, guest: &Guest) {
        if forward::host(guest).is_some() {
            return self.state.set(State::Forwarding);
        }
        let room = self.attach(guest).and_then(|producer| {
            let room =
                producer.with_attached(guest, |thread| thread.make_room(guest, producer.head.get()))??;
            Some((producer, room))
        });
        let Some((producer, room)) = room else {
            return self.state.set(State::Off);
        };
        producer.ring.set(room.ring);
        producer.limit.set(room.limit);
        for Slot { ticks, word } in room.stall.into_iter().flatten() {
            // SAFETY: `Attached::make_room` leaves more than two slots before the limit.
            unsafe { producer.push(ticks, word, &[]) };
        }
    }

    /// The thread's producer, with a track and a ring, unless nothing is being recorded.
    fn attach(&self, guest: &Guest) -> Option<&'static Producer> {
        if self.producer.get().attached.get().is_null() {
            let session = session::start(guest)?;
            if ptr::eq(self.producer.get(), &IDLE.0) {
                // SAFETY: the page is zeroed, aligned, large enough, never unmapped and this thread's
                // alone, and zeros are a valid `Producer`.
                self.producer.set(unsafe { &*session.take_page()?.as_ptr().cast::<Producer>() });
            }
            let producer = self.producer.get();
            producer.counts_cycles.set(session.clock.counts_cycles);
            producer.attached.set(Box::into_raw(Box::new(Attached::new(session)?)));
        }
        Some(self.producer.get())
    }
}

/// Runs rtrace's own code on a thread of the program: see [`guest::run`].
///
/// Gives nothing if the thread is in rtrace's own code already, or if `work` panics.
pub fn as_guest<R>(work: impl FnOnce(&Guest) -> R) -> Option<R> {
    LOCAL.with(|local| {
        let before = local.state.get();
        if before == State::Guest {
            return None;
        }
        guest::run(
            |guest| {
                local.state.set(State::Guest);
                work(guest)
            },
            || {
                if local.state.get() == State::Guest {
                    local.state.set(before);
                }
            },
        )
    })
}

/// Runs `act` on the calling thread's slow-path state, attaching the thread first if `attach`.
pub fn with_thread(guest: &Guest, attach: bool, act: impl FnOnce(&mut Attached)) {
    LOCAL.with(|local| {
        let producer = if attach { local.attach(guest) } else { Some(local.producer.get()) };
        producer.and_then(|producer| producer.with_attached(guest, act));
    });
}

/// Ends recording on the calling thread, for good.
pub fn detach(guest: &Guest) {
    LOCAL.with(|local| {
        let producer = local.producer.replace(&IDLE.0);
        local.state.set(State::Off);
        let attached = producer.attached.get();
        if !attached.is_null() {
            // SAFETY: the box and the page came from `attach`, and the thread no longer points to them.
            let (attached, page) =
                unsafe { (Box::from_raw(attached), Page::from_ptr(ptr::from_ref(producer).cast())) };
            thread::retire(guest, *attached, page);
        }
    });
}

/// Whether the calling thread has a track yet.
pub fn has_recorded() -> bool {
    LOCAL.with(|local| !local.producer.get().attached.get().is_null())
}
