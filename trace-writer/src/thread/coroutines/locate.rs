//! Finding which stack an event is on, and whether a switch ends the coroutine that it leaves.

use std::cell::Cell;
use std::ops::Range;

use super::reports::{Departure, StackSwitch};
use crate::sys::stack_bounds::alternate_stack;
use crate::thread::coroutine_stacks::{Arrival, CurrentCoroutine, Stacks};
use crate::thread::stack_id::StackId;

thread_local! {
    /// The stack pointer that the thread's last reported switch led to.
    static LAST_TARGET: Cell<usize> = const { Cell::new(0) };
}

/// Notes where a reported switch leads.
pub fn note_target(switch: &StackSwitch) {
    LAST_TARGET.set(switch.to);
}

/// Whose stack an event is on.
pub enum StackOwner {
    Thread,
    /// The thread's signal handlers. A handler's calls nest under those that it has interrupted.
    SignalHandlers,
    Coroutine(StackId),
}

/// The stack that an event is on.
pub struct LocatedStack {
    pub owner: StackOwner,
    pub addresses: Range<usize>,
}

/// Finds the stack of `arrival`, on a thread that started on `own_stack` and has been running `current`.
pub fn locate(
    stacks: &mut Stacks,
    arrival: &Arrival,
    own_stack: Range<usize>,
    current: Option<CurrentCoroutine>,
) -> LocatedStack {
    let known = known_stack(stacks, arrival, &own_stack, current);
    if known.is_none() {
        if own_stack.contains(&arrival.position) {
            return LocatedStack { owner: StackOwner::Thread, addresses: own_stack };
        }
        let signal_stack = alternate_stack();
        if signal_stack.contains(&arrival.position) {
            return LocatedStack { owner: StackOwner::SignalHandlers, addresses: signal_stack };
        }
    }
    let stack = known.unwrap_or_else(|| stacks.infer(arrival, current));
    LocatedStack { owner: StackOwner::Coroutine(stack), addresses: stacks.bounds(stack) }
}

/// The stack that `arrival` is on, if it is that of a coroutine which is known and still exists.
fn known_stack(
    stacks: &mut Stacks,
    arrival: &Arrival,
    own_stack: &Range<usize>,
    current: Option<CurrentCoroutine>,
) -> Option<StackId> {
    let mut stack = stacks.around(arrival.position)?;
    loop {
        if current.is_some_and(|current| current.stack.is(stack)) {
            return Some(stack);
        }
        // A stack that is an array in a frame may be gone with that frame, so it takes a reported switch to get there.
        let is_in_frame = own_stack.contains(&arrival.position) || stacks.host_of(stack).is_some();
        if !is_in_frame || stacks.bounds(stack).contains(&LAST_TARGET.get()) {
            break;
        }
        stack = stacks.host_of(stack)?;
    }
    if stacks.is_reused(stack, arrival) {
        stacks.remove(stack);
        return None;
    }
    Some(stack)
}

/// Forgets the stack that a switch leaves if its coroutine has ended, and says whether it has.
///
/// Only a thread that `is_attached` knows which coroutine it is `running`.
pub fn note_departure(
    stacks: &mut Stacks,
    switch: &StackSwitch,
    is_attached: bool,
    running: Option<StackId>,
) -> bool {
    let mut departed = stacks.around(switch.from);
    if let Some(stack) = departed
        && is_attached
        && !running.is_some_and(|running| running.is(stack))
    {
        // The thread has got there by plain calls, so the stack was an array in a frame that is gone.
        stacks.remove(stack);
        departed = None;
    }
    let Some(stack) = departed.or(running) else { return false };
    let has_saved = stacks.note_saved(stack, switch.has_saved);
    let has_ended = match switch.departure {
        Departure::Saves => false,
        Departure::Returns => true,
        // A coroutine that starts another may have saved itself with `setjmp`.
        Departure::Jumps => {
            !has_saved && switch.new_stack.is_none() && !stacks.bounds(stack).contains(&switch.to)
        }
    };
    if has_ended {
        stacks.remove(stack);
    }
    has_ended
}
