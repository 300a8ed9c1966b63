//! Stacks of our own, since a coroutine or a signal handler may have only a few kilobytes left of its own.

use std::sync::Mutex;

use corosensei::stack::DefaultStack;

/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 1 << 20;
/// So many stacks are kept for reuse. If more threads need one at once, the others each map their own.
const KEPT_STACKS: usize = 64;

/// A thread holds a stack's lock while it runs on it. In a forked child, those of other threads stay locked.
static STACKS: [Mutex<Option<DefaultStack>>; KEPT_STACKS] = [const { Mutex::new(None) }; KEPT_STACKS];

/// Runs `work` on a side stack. Without the memory for one, `work` runs where it is and is given `false`.
///
/// The caller has blocked signals, since a handler that jumped away would leave the stack taken.
pub fn run<R>(work: impl FnOnce(bool) -> R) -> R {
    let mut kept = STACKS.iter().find_map(|stack| stack.try_lock().ok());
    let mut temporary = None;
    let slot = kept.as_deref_mut().unwrap_or(&mut temporary);
    if slot.is_none() {
        *slot = DefaultStack::new(STACK_BYTES).ok();
    }
    match slot {
        Some(stack) => corosensei::on_stack(stack, || work(true)),
        None => work(false),
    }
}
