//! The hot path: a thread puts an event into its own ring.
#![allow(unsafe_code)]

mod hiding;
mod polls;
mod together;

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use trace_core::ring::{Slot, detail_word, enter_word, leave_word};
use trace_core::{Detail, NameId};

use crate::launch::Launch;
use crate::rings::Ring;
use crate::sieve::Verdict;
use crate::sys::fork::Page;
use crate::sys::guest::{self, Guest};
use crate::sys::time;
use crate::thread::{self, Attached};
use crate::{forward, gate, session};
pub(crate) use hiding::end_hidden_here;
pub use hiding::{Entrance, Hidden, end_hidden};
pub use polls::{Fold, Poll, begin_poll, end_loop, end_poll};
pub use together::{expect_past, record_group, record_past, ticks};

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
#[repr(u8)]
enum State {
    Ready = 0,
    /// Every event goes through the thread's sieve. So does any that may not use the cycle counter,
    /// which keeps a call out of the hot path.
    Sieving,
    /// In the hot path. An event now comes from a signal handler, and cannot have the ring.
    Recording,
    /// In rtrace's own code. An event now is of its making, through an instrumented `malloc`, say.
    Guest,
    /// Another copy of the writer records for this process.
    Forwarding,
    /// Recording has ended, for the thread or the process.
    Off,
    /// In a polling loop, whose end is not published yet: see [`polls`].
    Holding,
}

#[repr(C)]
struct Local {
    producer: Cell<&'static Producer>,
    state: Cell<State>,
    /// Where the stack stood when the state last became `Recording`.
    entered_at: Cell<usize>,
    /// See [`hiding`].
    hidden: Cell<u64>,
}

/// The calling thread's state. It has no destructor and no lazy start, so it works at any point in a
/// thread's life.
#[cfg(not(all(feature = "initial-exec", target_arch = "x86_64")))]
#[inline(always)]
fn with_local<R>(act: impl FnOnce(&Local) -> R) -> R {
    thread_local! {
        static LOCAL: Local = const { Local { producer: Cell::new(&IDLE.0), state: Cell::new(State::Ready), entered_at: Cell::new(0), hidden: Cell::new(0) } };
    }
    LOCAL.with(act)
}

// In a shared library, Rust reaches a thread-local through a call that may even allocate. This is the
// same variable in the initial-exec model, which Rust has no stable way to ask for.
#[cfg(all(feature = "initial-exec", target_arch = "x86_64"))]
std::arch::global_asm!(
    ".pushsection .tdata.rtrace_local, \"awT\", @progbits",
    ".globl rtrace_local",
    ".hidden rtrace_local",
    ".type rtrace_local, @tls_object",
    ".balign 16",
    "rtrace_local: .quad {idle}, 0, 0, 0",
    ".size rtrace_local, 32",
    ".popsection",
    idle = sym IDLE,
);

#[cfg(all(feature = "initial-exec", target_arch = "x86_64"))]
#[inline(always)]
fn with_local<R>(act: impl FnOnce(&Local) -> R) -> R {
    const _: () = assert!(size_of::<Local>() == 32);
    let local: *const Local;
    // SAFETY: this is the address of the calling thread's copy of the words above, which are a valid
    // `Local`. The reference does not outlive the call.
    act(unsafe {
        std::arch::asm!(
            "mov {local}, qword ptr fs:[0]",
            "add {local}, qword ptr [rip + rtrace_local@GOTTPOFF]",
            local = out(reg) local,
            options(pure, nomem, nostack),
        );
        &*local
    })
}

/// Records an enter or a leave.
#[inline(always)]
pub fn record(word: u64) {
    if !with_local(|local| local.try_record(word, &[]) || local.state.get() == State::Off) {
        record_indirectly(word);
    }
}

/// The usual reasons why an enter or a leave does not go straight into the ring. It cannot unwind,
/// so callers need no frame for it.
#[inline(never)]
extern "C" fn record_indirectly(word: u64) {
    with_local(|local| match local.state.get() {
        State::Sieving if local.try_sieve(word, &[], None) => {}
        State::Forwarding => forward::record(word, &[]),
        _ => record_carefully(word, &[], None),
    });
}

/// Records a detail.
pub fn record_detail(kind: u32, words: &[u64]) {
    let words = &words[..words.len().min(Detail::MAX_WORDS)];
    record_words(detail_word(kind, words.len()), words);
}

/// Records a slot's word, and the words of the slots that follow it.
pub fn record_words(word: u64, words: &[u64]) {
    if !with_local(|local| local.try_record(word, words)) {
        record_carefully(word, words, None);
    }
}

impl Local {
    #[inline(always)]
    fn begin_event(&self) {
        self.entered_at.set(guest::stack_position());
        compiler_fence(SeqCst);
        self.state.set(State::Recording);
    }

    /// Goes on after an event that a signal handler jumped out of.
    fn abandon_event(&self) {
        let producer = self.producer.get();
        if producer.limit.get() > 0 {
            producer.head.set(producer.ring.get().head());
            producer.ring.get().hold(0);
        }
        self.state.set(State::Sieving);
    }

    /// Zero unless the process or the thread's open scopes need the sieve.
    #[inline(always)]
    fn reasons(&self) -> u64 {
        u64::from(gate::reasons()) | self.hidden.get()
    }

    #[inline(always)]
    fn try_record(&self, word: u64, words: &[u64]) -> bool {
        if self.state.get() as u64 | self.reasons() != State::Ready as u64 {
            return false;
        }
        self.begin_event();
        // The fences order this thread against its own signal handlers, and cost no instruction.
        compiler_fence(SeqCst);
        let producer = self.producer.get();
        let has_room = producer.has_room_for(words);
        if has_room {
            // SAFETY: the slots are before the limit.
            unsafe { producer.push(time::ticks(true), word, words) };
        }
        compiler_fence(SeqCst);
        self.state.set(State::Ready);
        has_room
    }

    /// Records the event if the sieve admits it. Returns false if that needs the slow path first.
    #[inline(always)]
    fn try_sieve(&self, word: u64, words: &[u64], at: Option<u64>) -> bool {
        self.begin_event();
        compiler_fence(SeqCst);
        let (producer, paused) = (self.producer.get(), gate::is_paused());
        let (mut next, mut done) = (State::Sieving, false);
        // SAFETY: as in `with_attached`. While the state is `Recording`, a signal handler that calls
        // into rtrace keeps away from this: see `with_thread`.
        let thread = unsafe { producer.attached.get().as_mut() };
        if let Some(thread) = thread.filter(|_| producer.has_room_for(words)) {
            done = true;
            let now = || at.unwrap_or_else(|| time::ticks(producer.counts_cycles.get()));
            match thread.sieve.admit(word, paused, &self.hidden, now) {
                // SAFETY: the slots are before the limit.
                Verdict::Record { ticks, word } => unsafe { producer.push(ticks, word, words) },
                Verdict::LeaveFirst(name) => {
                    // SAFETY: as above.
                    unsafe { producer.push(now(), leave_word(name), &[]) };
                    done = false;
                }
                Verdict::Skip => {}
                Verdict::Drop => producer.ring.get().count_dropped(),
                Verdict::Unprepared => done = false,
            }
            if done && self.reasons() == 0 && thread.sieve.retire() {
                next = State::Ready;
            }
        }
        compiler_fence(SeqCst);
        self.state.set(next);
        done
    }
}

impl Producer {
    #[inline(always)]
    fn has_room(&self, slots: u64) -> bool {
        self.head.get() + slots <= self.limit.get()
    }

    #[inline(always)]
    fn has_room_for(&self, words: &[u64]) -> bool {
        self.head.get() + (words.len().div_ceil(2) as u64) < self.limit.get()
    }

    /// Writes an event at `at`, and returns where it ends.
    ///
    /// # Safety
    /// The slots must lie from `head` on and before `limit`, which also means that there is a ring.
    #[inline(always)]
    unsafe fn write(&self, mut at: u64, ticks: u64, word: u64, words: &[u64]) -> u64 {
        let ring = self.ring.get();
        // SAFETY: the caller promises that these slots are free, and only this thread fills them.
        unsafe {
            ring.write(at, Slot { ticks, word });
            for pair in words.chunks(2) {
                at += 1;
                ring.write(at, Slot { ticks: pair[0], word: pair.get(1).copied().unwrap_or(0) });
            }
        }
        at + 1
    }

    /// # Safety
    /// Every slot before `head` has been written.
    #[inline(always)]
    unsafe fn publish(&self, head: u64) {
        // SAFETY: the caller promises it, and this thread is the ring's producer.
        unsafe { self.ring.get().publish(head) };
        self.head.set(head);
    }

    /// # Safety
    /// The slots must lie before `limit`.
    #[inline(always)]
    unsafe fn push(&self, ticks: u64, word: u64, words: &[u64]) {
        // SAFETY: the caller promises the room.
        unsafe { self.publish(self.write(self.head.get(), ticks, word, words)) };
    }

    /// Runs `act` on the thread's slow-path state, if the thread is attached in this process.
    fn with_attached<R>(&self, _: &Guest, act: impl FnOnce(&mut Attached) -> R) -> Option<R> {
        // SAFETY: the pointer is null or from `Box::into_raw`. Only this thread uses it, only as a
        // guest, which cannot be entered twice, and no `act` comes back here.
        unsafe { self.attached.get().as_mut() }.map(act)
    }
}

/// Everything but the plain case. The event happens now, or else `at` so many ticks.
#[cold]
#[inline(never)]
fn record_carefully(word: u64, words: &[u64], at: Option<u64>) {
    with_local(|local| {
        loop {
            match local.state.get() {
                State::Holding => {
                    local.release();
                    continue;
                }
                State::Ready if local.reasons() == 0 && at.is_none() => {
                    if local.try_record(word, words) {
                        return;
                    }
                }
                State::Ready | State::Sieving => {
                    if local.try_sieve(word, words, at) {
                        return;
                    }
                }
                State::Recording if !guest::may_be_in_handler(local.entered_at.get()) => {
                    local.abandon_event()
                }
                State::Recording => return local.producer.get().ring.get().count_dropped(),
                State::Forwarding => return forward::record(word, words),
                State::Guest | State::Off => return,
            }
            local.prepare(word, words);
        }
    });
}

impl Local {
    /// Does whatever kept the event from being recorded.
    #[inline(never)]
    fn prepare(&self, word: u64, words: &[u64]) {
        if !self.producer.get().has_room_for(words) && self.try_extend() {
            return;
        }
        let prepared = as_guest(|guest| match self.producer.get() {
            producer if !producer.has_room_for(words) => self.make_room(guest),
            producer if word == enter_word(NameId(word as u32)) => {
                producer.with_attached(guest, |thread| thread.prepare_sieve(NameId(word as u32)));
            }
            _ => {}
        });
        if prepared.is_none() {
            self.state.set(State::Off);
        }
    }

    /// Moves the limit on if the writer is keeping up, which takes no system call.
    fn try_extend(&self) -> bool {
        let state @ (State::Ready | State::Sieving) = self.state.get() else { return false };
        self.begin_event();
        compiler_fence(SeqCst);
        let producer = self.producer.get();
        // SAFETY: as in `try_sieve`.
        let thread = unsafe { producer.attached.get().as_ref() }.filter(|_| producer.limit.get() > 0);
        let limit = thread.and_then(|thread| thread.limit_at_ease(producer.head.get()));
        producer.limit.set(limit.unwrap_or(producer.limit.get()));
        compiler_fence(SeqCst);
        self.state.set(state);
        limit.is_some()
    }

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
        if room.must_sieve {
            self.state.set(State::Sieving);
        }
        for Slot { ticks, word } in room.stall.into_iter().flatten() {
            // SAFETY: `Attached::make_room` leaves more than two slots before the limit.
            unsafe { producer.push(ticks, word, &[]) };
        }
    }

    /// The thread's producer, with a track and a ring, unless nothing is being recorded.
    fn attach(&self, guest: &Guest) -> Option<&'static Producer> {
        if self.producer.get().attached.get().is_null() {
            let session = session::start(guest).filter(|_| Launch::get(guest).admits_thread())?;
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
    with_local(|local| {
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

/// The same, but it also runs `work` if the thread is in rtrace's own code already.
pub fn within_guest<R>(work: impl FnOnce(&Guest) -> R) -> Option<R> {
    if with_local(|local| local.state.get() == State::Guest) {
        // SAFETY: only `as_guest` sets that state, for as long as its own work runs.
        return Some(work(&unsafe { Guest::assume() }));
    }
    as_guest(work)
}

/// Runs `act` on the calling thread's slow-path state, attaching the thread first if `attach`.
///
/// It does nothing in a signal handler that has interrupted an event, which may be using that state.
pub fn with_thread<R>(attach: bool, act: impl FnOnce(&mut Attached) -> R) -> Option<R> {
    with_local(|local| {
        let state = Some(local.state.get()).filter(|&state| state != State::Recording)?;
        as_guest(|guest| {
            let producer =
                if attach && state != State::Off { local.attach(guest)? } else { local.producer.get() };
            producer.with_attached(guest, act)
        })?
    })
}

/// Says that the calling thread is in no event, whatever it last noted.
pub fn outside_events() {
    end_loop();
    with_local(|local| {
        if local.state.get() == State::Recording {
            local.abandon_event();
        }
    });
}

/// In a forked child, lets the thread try again: its parent's reasons to stop are not its own.
pub extern "C" fn after_fork() {
    with_local(|local| {
        if local.state.get() == State::Off {
            local.state.set(State::Ready);
        }
    });
}

/// Ends recording on the calling thread, for good.
pub fn detach(guest: &Guest) {
    with_local(|local| {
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
    with_local(|local| !local.producer.get().attached.get().is_null())
}
