//! An event that is left half done in a coroutine, while its thread runs another.
//!
//! A scheduler that switches coroutines in a timer's signal handler may do that. Until the thread comes back to finish
//! the event, the ring is that event's, and all others are dropped.
#![allow(unsafe_code)]

use std::cell::Cell;

use super::local::Local;
use super::state::Transition;
use crate::session::slow_path_flags;

/// Another wrapper of `swapcontext`, such as a sanitizer's, saves a context at most this much deeper.
const WRAPPER_FRAME_BYTES: usize = 512;

/// An event that a signal handler has interrupted, and then switched away from.
#[derive(Clone, Copy)]
struct PreemptedEvent {
    /// The handler's stack pointer at the switch.
    position: usize,
    /// The limit that the cursor had.
    limit: u64,
}

thread_local! {
    static PREEMPTED: Cell<Option<PreemptedEvent>> = const { Cell::new(None) };
}

/// Whether the thread's unfinished event is in a coroutine that is suspended, and will go on with it.
pub fn is_event_preempted() -> bool {
    slow_path_flags::has_coroutines() && PREEMPTED.get().is_some()
}

/// Notes that a handler which has interrupted an event switches away, with its stack pointer at `position`.
pub fn begin(local: &Local, position: usize) {
    let cursor = local.cursor.get();
    PREEMPTED.set(Some(PreemptedEvent { position, limit: cursor.limit() }));
    // Another coroutine may have been stopped just past its test of the state, so the ring's room is taken away too.
    cursor.remove_room();
}

/// Lets the preempted event go on, if a switch to the stack pointer `target` leads back to it.
pub fn end_if_resumed_at(local: &Local, target: usize) {
    let Some(event) = PREEMPTED.get() else { return };
    if event.position.abs_diff(target) > WRAPPER_FRAME_BYTES {
        return;
    }
    PREEMPTED.set(None);
    let cursor = local.cursor.get();
    // A forked child has no ring to give back.
    if event.limit > 0 && cursor.is_attached() {
        // SAFETY: this was the limit, and nothing has used the ring since.
        unsafe { cursor.set_limit(event.limit) };
    }
    local.state.apply(Transition::ResumePreemptedEvent);
}
