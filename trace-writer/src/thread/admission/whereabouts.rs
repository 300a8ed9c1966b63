//! Which stack a thread is on.

use std::ops::Range;

use crate::thread::stack_id::StackId;

/// Which stack a thread is on. It is kept only once the process has a coroutine.
#[derive(Default)]
pub struct Whereabouts {
    /// While the stack pointer is in this range, the thread has not switched stacks.
    pub range: Range<usize>,
    /// The stack pointer of an event that admission has deferred.
    pub deferred_at: Option<usize>,
    /// The coroutine, unless the thread is on its own stack.
    pub(super) running: Option<RunningCoroutine>,
    /// How often the thread has entered a coroutine.
    pub(super) entry_count: u64,
}

pub(super) struct RunningCoroutine {
    pub stack: StackId,
    /// How many of admission's frames are the thread's own. The coroutine's come after them.
    pub first_frame: usize,
    /// The skip word that the thread's own stack has.
    pub outer_skip_word: u64,
}

impl Whereabouts {
    /// The stack of the running coroutine.
    pub fn coroutine(&self) -> Option<StackId> {
        self.running.as_ref().map(|running| running.stack)
    }

    /// 0 on the thread's own stack. In a coroutine, a number that changes with every switch.
    pub fn stretch(&self) -> u64 {
        if self.running.is_some() { self.entry_count } else { 0 }
    }

    /// Notes that the running coroutine's stack has a new id, since more of it is known.
    pub fn update_coroutine(&mut self, stack: StackId) {
        if let Some(running) = &mut self.running {
            running.stack = stack;
        }
    }
}
