//! Folding a polling loop into one span.
//!
//! When a poll finds nothing, its leave is *held*: written past the ring's head, where only a reader
//! that recovers a dead process looks. The next poll takes the leave back and adds to the counts
//! before it. Any other event publishes what is held, and so ends the loop.
#![allow(unsafe_code)]

use trace_core::format::packed::{Form, PackedGroup};
use trace_core::format::ring::leave_word;
use trace_core::{Detail, Event, NameId};

use super::admission::Verdict;
use super::attached::AttachedThread;
use super::cursor::Cursor;
use super::grouped_events::{self, record_group};
use super::held_leave::{self, as_event};
use super::local::{Local, with_local};
use super::polling_loop::{MAX_SITES, PollSite, PollingLoop, SitePolls};
use super::record::record;
use super::room;
use super::state::ThreadState;
use crate::buffer::slots::with_words;
use crate::session::slow_path_flags;

const SLOTS_PER_COUNT: u64 = 3;
/// The most slots that are held: each site's count, and the leave.
const HELD_SLOTS: u64 = SLOTS_PER_COUNT * MAX_SITES as u64 + 1;

/// A poll that is under way.
#[must_use]
pub struct Poll {
    /// The name of the span that the poll is in.
    span: NameId,
    /// Nothing if the poll goes on with a loop.
    first: Option<FirstPoll>,
}

/// A poll that has entered a span of its own, and may become the first of a loop.
#[derive(Clone, Copy)]
struct FirstPoll {
    polls: SitePolls,
    began_ticks: u64,
}

/// What is left to do about a poll's leave.
enum Leave {
    /// Record it as any other event.
    Record,
    /// Hold it past the ring's head.
    Hold,
    /// Nothing: the poll's span is not recorded.
    Done,
}

/// Enters `name`, which is called from `site`, or goes on with the loop that the thread is in.
#[inline]
pub fn begin_poll(name: NameId, site: PollSite) -> Poll {
    if let Some(span) = with_local(|local| try_continue_loop(local, name, site)) {
        return Poll { span, first: None };
    }
    let site = site.path;
    record_group(|| PackedGroup { form: Form::Enter, name, site, detail: None });
    let first = FirstPoll { polls: SitePolls::none_yet(name, site), began_ticks: grouped_events::ticks() };
    Poll { span: name, first: Some(first) }
}

/// Adds a poll to the loop whose leave is held, if it belongs there, and returns the name of the loop's span.
#[inline]
fn try_continue_loop(local: &Local, name: NameId, site: PollSite) -> Option<NameId> {
    if local.state.get() != ThreadState::HoldingLeave {
        return None;
    }
    let take_leave_back = |cursor: &Cursor, thread: &mut AttachedThread| {
        let polling_loop = &mut thread.polling_loop;
        let belongs = polling_loop.held_end != 0
            && !slow_path_flags::is_paused()
            && polling_loop.try_begin_poll(name, site, cursor.ticks(), cursor.counts_cycles());
        if !belongs {
            return (ThreadState::HoldingLeave, None);
        }
        // The leave is the last of the held slots.
        // SAFETY: slots are held, so there is a ring.
        unsafe { cursor.ring().hold(polling_loop.held_end - 1) };
        polling_loop.held_end = 0;
        (ThreadState::HoldingLeave, Some(polling_loop.span_name()))
    };
    // SAFETY: the state has just been tested.
    unsafe { as_event(local, take_leave_back) }?
}

/// Ends a poll. One that `found` something ends its loop too, and may have recorded details by now.
#[inline]
pub fn end_poll(poll: Poll, found: bool) {
    let is_plain_call = found && poll.first.is_some();
    if is_plain_call || !with_local(|local| try_fold(local, &poll, found)) {
        record(leave_word(poll.span));
    }
}

/// Counts a poll as part of a loop. Returns false if its leave must be recorded as any other event.
#[inline]
fn try_fold(local: &Local, poll: &Poll, found: bool) -> bool {
    let cursor = local.cursor.get();
    if !cursor.has_room(HELD_SLOTS) && cursor.is_attached() {
        room::extend_or_make_room(local);
    }
    let state = local.state.get();
    let may_begin_event = state.is_between_events() || state == ThreadState::HoldingLeave;
    if !may_begin_event || !cursor.has_room(HELD_SLOTS) {
        return false;
    }
    if let Some(first) = poll.first {
        // SAFETY: the state has just been tested.
        match unsafe { begin_loop(local, first, state) } {
            Leave::Record => return false,
            Leave::Done => return true,
            Leave::Hold => {}
        }
    }
    // SAFETY: the state is still the one that was tested.
    if !unsafe { try_hold_leave(local, poll.span, state) } {
        return false;
    }
    if found {
        // SAFETY: the leave has just been held.
        unsafe { held_leave::release(local) };
    }
    true
}

/// Starts a loop with a first poll that found nothing.
///
/// # Safety
/// `state` is the thread's, and may begin an event.
unsafe fn begin_loop(local: &Local, first: FirstPoll, state: ThreadState) -> Leave {
    let name = first.polls.name;
    let is_admitting = state == ThreadState::Admitting;
    let begin = |cursor: &Cursor, thread: &mut AttachedThread| {
        let mut leave = Leave::Hold;
        if is_admitting {
            if !thread.admission.is_innermost(name) {
                return (state, Leave::Record);
            }
            // Admission hears of the leave now, and never of the loop's later polls.
            let verdict =
                thread.admission.admit(leave_word(name), false, &local.skip_word, || cursor.ticks());
            if !matches!(verdict, Verdict::Record { .. }) {
                leave = Leave::Done;
            }
        }
        thread.polling_loop =
            PollingLoop::new(first.polls, first.began_ticks, cursor.counts_cycles(), is_admitting);
        (state, leave)
    };
    // SAFETY: the caller promises the state.
    unsafe { as_event(local, begin) }.unwrap_or(Leave::Record)
}

/// Counts the poll that is under way, and writes the loop's counts and leave past the head. Says whether it could.
///
/// # Safety
/// `state` is the thread's, and may begin an event.
#[inline]
unsafe fn try_hold_leave(local: &Local, span: NameId, state: ThreadState) -> bool {
    let hold = |cursor: &Cursor, thread: &mut AttachedThread| {
        // A signal handler may have used the room since it was tested.
        if !cursor.has_room(HELD_SLOTS) {
            return (ThreadState::Admitting, false);
        }
        let polling_loop = &mut thread.polling_loop;
        let now = cursor.ticks();
        polling_loop.end_poll(now);
        if state != ThreadState::HoldingLeave {
            polling_loop.was_admitting = state == ThreadState::Admitting;
        }
        let mut end = cursor.head();
        for &SitePolls { name, site, calls, ticks } in polling_loop.counts() {
            let count = Event::Detail(Detail::Repeat { calls, busy_ns: ticks, name, site });
            // SAFETY: there is room for every count.
            end = with_words(count, |word, words| unsafe { cursor.write(end, now, word, words) });
        }
        // SAFETY: there is room for the leave too, and so there is a ring.
        unsafe {
            polling_loop.held_end = cursor.write(end, now, leave_word(span), &[]);
            cursor.ring().hold(polling_loop.held_end);
        }
        (ThreadState::HoldingLeave, true)
    };
    // SAFETY: the caller promises the state.
    unsafe { as_event(local, hold) }.unwrap_or(false)
}
