//! Folding a polling loop into one span.
//!
//! When a poll finds nothing, its leave is *held*: written past the ring's head, where only a reader
//! that recovers a dead process looks. The next poll takes the leave back and adds to the counts
//! before it. Any other event publishes what is held, and so ends the loop.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use trace_core::packed::{Form, Group};
use trace_core::ring::leave_word;
use trace_core::{Detail, Event, NameId};

use super::together::{record_group, with_words};
use super::{Local, Producer, State, as_guest, with_local};
use crate::gate;
use crate::sieve::Verdict;
use crate::sys::time;
use crate::thread::Attached;

/// A loop may poll from this many places.
const PLACES: usize = 4;
/// The slots of their counts and of the leave.
const SLOTS: u64 = 3 * PLACES as u64 + 1;

// Between polls that are further apart the program is working, which must not pass for waiting. So
// the time between them may add up to the first of these, and the second for each poll.
const FIRST_GAP_NS: u64 = 20_000;
const MEAN_GAP_NS: u64 = 1_000;
/// One gap may be as long as another thread's turn on the core.
const LONGEST_GAP_NS: u64 = 20_000_000;
/// Near enough for these limits.
const CYCLES_PER_NS: u64 = 3;

#[derive(Clone, Copy, Default)]
struct Count {
    name: NameId,
    site: NameId,
    calls: u64,
    ticks: u64,
}

/// A thread's latest polling loop.
#[derive(Default)]
pub struct Fold {
    /// The first is that of the span's own name.
    counts: [Count; PLACES],
    used: usize,
    /// Which of them the poll that is under way adds to.
    current: Option<usize>,
    /// When the last poll began or ended.
    since: u64,
    /// For how many more ticks the thread may be between polls.
    allowance: u64,
    /// Where the held slots end, or 0 during a poll.
    held: u64,
    sieving: bool,
}

/// A poll that is under way.
#[must_use]
pub struct Poll {
    /// The span that it is in.
    span: NameId,
    /// Its own count, and when it began, if it is the first of its span.
    first: Option<(Count, u64)>,
}

impl Fold {
    /// Writes the counts from `head` on, and returns where they end. A single poll needs none.
    ///
    /// # Safety
    /// There is room for [`SLOTS`].
    #[inline]
    unsafe fn write_counts(&self, producer: &Producer, mut head: u64) -> u64 {
        let counts =
            if self.used == 1 && self.counts[0].calls <= 1 { &[] } else { &self.counts[..self.used] };
        for &Count { name, site, calls, ticks } in counts {
            let repeat = Event::Detail(Detail::Repeat { calls, busy_ns: ticks, name, site });
            // SAFETY: the caller promises the room.
            head = with_words(repeat, |word, words| unsafe { producer.write(head, self.since, word, words) });
        }
        head
    }
}

impl Local {
    /// Runs `act` as an event does, which gives the state to go on in.
    #[inline(always)]
    fn with_fold<R>(&self, act: impl FnOnce(&Producer, &mut Attached) -> (State, R)) -> Option<R> {
        self.begin_event();
        compiler_fence(SeqCst);
        let producer = self.producer.get();
        // SAFETY: as in `try_sieve`. In a forked child the pointer is null.
        let done = unsafe { producer.attached.get().as_mut() }.map(|thread| act(producer, thread));
        compiler_fence(SeqCst);
        self.state.set(done.as_ref().map_or(State::Ready, |done| done.0));
        done.map(|done| done.1)
    }

    /// Ends a loop whose leave is held. Within a poll, only clears the way for an event inside it.
    #[inline(never)]
    pub(super) fn release(&self) {
        self.with_fold(|producer, Attached { fold, .. }| {
            if fold.held > 0 {
                // SAFETY: `end_poll` wrote the slots.
                unsafe { producer.publish(std::mem::take(&mut fold.held)) };
            }
            producer.ring.get().hold(0);
            (if fold.sieving { State::Sieving } else { State::Ready }, ())
        });
    }

    /// Adds a poll to the loop that is held, if it belongs there, and returns the span's name.
    #[inline]
    fn resume(&self, name: NameId, site: NameId) -> Option<NameId> {
        self.with_fold(|producer, Attached { fold, .. }| {
            let scale = if producer.counts_cycles.get() { CYCLES_PER_NS } else { 1 };
            let now = time::ticks(producer.counts_cycles.get());
            let gap = now.wrapping_sub(fold.since);
            let known =
                fold.counts[..fold.used].iter().position(|count| (count.name, count.site) == (name, site));
            let index = known.unwrap_or(fold.used);
            if fold.held == 0 || gap > fold.allowance || index == PLACES || gate::is_paused() {
                return (State::Holding, None);
            }
            if known.is_none() {
                (fold.counts[index], fold.used) = (Count { name, site, calls: 0, ticks: 0 }, index + 1);
            }
            // The leave is the last of the held slots.
            producer.ring.get().hold(fold.held - 1);
            fold.allowance = (fold.allowance - gap + MEAN_GAP_NS * scale).min(LONGEST_GAP_NS * scale);
            (fold.current, fold.since, fold.held) = (Some(index), now, 0);
            (State::Holding, Some(fold.counts[0].name))
        })?
    }

    /// Starts a loop with a first poll that found nothing. It gives whether the span is being recorded,
    /// or nothing if it is left to the caller.
    fn begin_fold(&self, count: Count, began: u64, sieving: bool) -> Option<bool> {
        let state = self.state.get();
        self.with_fold(|producer, Attached { fold, sieve, .. }| {
            let scale = if producer.counts_cycles.get() { CYCLES_PER_NS } else { 1 };
            if sieving && !sieve.is_innermost(count.name) {
                return (state, None);
            }
            let now = || time::ticks(producer.counts_cycles.get());
            let recorded = !sieving
                || matches!(
                    sieve.admit(leave_word(count.name), false, &self.hidden, now),
                    Verdict::Record { .. }
                );
            let (counts, allowance) = ([count; PLACES], FIRST_GAP_NS * scale);
            *fold = Fold { counts, used: 1, current: Some(0), since: began, allowance, held: 0, sieving };
            (state, Some(recorded))
        })?
    }
}

/// Enters `name`, or goes on with the loop that the thread is in.
#[inline]
pub fn begin_poll(name: NameId, site: NameId) -> Poll {
    let resumed =
        with_local(|local| (local.state.get() == State::Holding).then(|| local.resume(name, site))?);
    if let Some(span) = resumed {
        return Poll { span, first: None };
    }
    record_group(|| Group { form: Form::Enter, name, site, detail: None });
    Poll { span: name, first: Some((Count { name, site, calls: 0, ticks: 0 }, super::ticks())) }
}

/// Ends a poll. One that `found` something ends its loop too, and may have recorded details by now.
#[inline]
pub fn end_poll(poll: Poll, found: bool) {
    let leave = || super::record(leave_word(poll.span));
    with_local(|local| {
        if found && poll.first.is_some() {
            return leave();
        }
        if local.state.get() != State::Holding
            && !local.producer.get().has_room(SLOTS)
            && super::has_recorded()
            && !local.try_extend()
        {
            as_guest(|guest| local.make_room(guest));
        }
        let state = local.state.get();
        if !matches!(state, State::Ready | State::Sieving | State::Holding)
            || !local.producer.get().has_room(SLOTS)
        {
            return leave();
        }
        if let Some((count, began)) = poll.first {
            match local.begin_fold(count, began, state == State::Sieving) {
                Some(true) => {}
                Some(false) => return,
                None => return leave(),
            }
        }
        let held = local.with_fold(|producer, Attached { fold, .. }| {
            // A signal handler may have used the room since.
            if !producer.has_room(SLOTS) {
                return (State::Sieving, false);
            }
            let now = time::ticks(producer.counts_cycles.get());
            if let Some(count) = fold.current.take().map(|index| &mut fold.counts[index]) {
                (count.calls, count.ticks) = (count.calls + 1, count.ticks + now.saturating_sub(fold.since));
            }
            fold.since = now;
            if state != State::Holding {
                fold.sieving = state == State::Sieving;
            }
            // SAFETY: there is room.
            fold.held = unsafe {
                let head = fold.write_counts(producer, producer.head.get());
                producer.write(head, now, leave_word(poll.span), &[])
            };
            producer.ring.get().hold(fold.held);
            (State::Holding, true)
        });
        if held != Some(true) {
            leave();
        } else if found {
            local.release();
        }
    });
}

/// Ends the calling thread's polling loop, if it is between two polls.
pub fn end_loop() {
    with_local(|local| {
        if local.state.get() == State::Holding {
            local.release();
        }
    });
}
