//! Publishing the leave that a polling loop holds past the ring's head. `thread/polls.rs` says why it is held.
#![allow(unsafe_code)]

use super::attached::AttachedThread;
use super::cursor::Cursor;
use super::local::{Local, with_local};
use super::state::ThreadState;

/// Runs `act` as an event, which has the ring and the slow-path state to itself. `act` gives the state to go on in,
/// and its result. Nothing is run if the thread is not attached, as it is not in a forked child.
///
/// # Safety
/// The thread's state may begin an event, and `act` does not call back into recording.
#[inline(always)]
pub(super) unsafe fn as_event<R>(
    local: &Local,
    act: impl FnOnce(&Cursor, &mut AttachedThread) -> (ThreadState, R),
) -> Option<R> {
    local.begin_event();
    let cursor = local.cursor.get();
    // SAFETY: an event may borrow the slow-path state.
    let Some(thread) = (unsafe { cursor.attached().as_mut() }) else {
        local.end_event(ThreadState::Ready);
        return None;
    };
    let (next, result) = act(cursor, thread);
    local.end_event(next);
    Some(result)
}

/// Ends a loop whose leave is held. Within a poll, this only clears the way for an event inside it.
///
/// # Safety
/// The thread has just been found in [`ThreadState::HoldingLeave`].
#[inline(never)]
pub(super) unsafe fn release(local: &Local) {
    let publish = |cursor: &Cursor, thread: &mut AttachedThread| {
        let polling_loop = &mut thread.polling_loop;
        let held_end = std::mem::take(&mut polling_loop.held_end);
        if held_end > 0 {
            // SAFETY: `end_poll` wrote the slots.
            unsafe { cursor.publish(held_end) };
        }
        cursor.ring().hold_nothing();
        let next = if polling_loop.was_admitting { ThreadState::Admitting } else { ThreadState::Ready };
        (next, ())
    };
    // SAFETY: the caller promises the state.
    unsafe { as_event(local, publish) };
}

/// Ends the calling thread's polling loop, if it is between two polls.
pub fn end_loop() {
    with_local(|local| {
        if local.state.get() == ThreadState::HoldingLeave {
            // SAFETY: the state has just been tested.
            unsafe { release(local) };
        }
    });
}
