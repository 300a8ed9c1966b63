//! What adapters tell the writer about a thread's stacks.

use std::ops::Range;

/// A switch of stacks that the calling thread is about to make.
pub struct StackSwitch {
    /// The stack pointer now.
    pub from: usize,
    /// The stack pointer afterwards.
    pub to: usize,
    /// The whole stack, if a new coroutine is about to start on it.
    pub new_stack: Option<Range<usize>>,
    /// What becomes of the code that is running now.
    pub departure: Departure,
    /// Whether the running code has saved a context since the last switch, other than for this one.
    pub has_saved: bool,
}

/// A coroutine that runs on its thread's own stack, and is copied away while another runs, as a greenlet of Python's is.
#[derive(Clone, Copy)]
pub struct CopiedCoroutine {
    /// A number that no other coroutine has while this one exists.
    pub key: usize,
    /// Whether the coroutine is only starting. Any calls under its key are then those of a coroutine that is gone.
    pub is_new: bool,
}

/// How a thread leaves a stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    /// The running code saves its context, to go on at this very point.
    Saves,
    /// The running code saves nothing. It has ended, unless it can go on from a context that it saved earlier.
    Jumps,
    /// The coroutine's function has returned.
    Returns,
}

/// A hooked function that is being entered.
pub struct Call<'a> {
    /// The function's stack pointer.
    pub position: usize,
    /// The address to which the function returns, unless it is inlined.
    pub return_address: Option<u64>,
    /// Says whether a recorded function has made the call, which then cannot be a coroutine's first.
    pub has_recorded_caller: &'a dyn Fn() -> bool,
}
