//! How this layer tells higher ones what the C library has told it, without importing them.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// What to do at the events in a process's life that the writer must hear of.
pub struct ProcessHooks {
    /// Says whether the process has begun to record.
    pub has_session: fn() -> bool,
    /// Finishes the trace. The argument is the exit status, if that is known.
    pub finish: fn(Option<i32>),
    /// Runs its argument while the process has no writer thread, or not at all if there is no such thread to end.
    pub without_writer_thread: fn(&mut dyn FnMut()),
}

/// What to do as a recording thread ends.
pub struct ThreadHooks {
    /// The thread has begun to exit, though its destructors may still record.
    pub before_destructors: fn(),
    /// The thread's destructors have run.
    pub after_destructors: fn(),
}

pub(super) static PROCESS: Installed<ProcessHooks> = Installed::none();
/// What adapters do as the process ends, with or without a trace, and before any is finished. By [`LastWords`].
static LAST_WORDS: [Installed<fn()>; 2] = [const { Installed::none() }; 2];
pub(super) static THREAD: Installed<ThreadHooks> = Installed::none();

/// Holds a set of hooks. It takes no lock and no memory, so a signal handler or a forked child may use it.
pub(super) struct Installed<T>(AtomicPtr<T>);

impl<T: Sync + 'static> Installed<T> {
    const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub fn install(&self, hooks: &'static T) {
        // Pairs with the load in `get`.
        self.0.store(ptr::from_ref(hooks).cast_mut(), Release);
    }

    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or came from the static reference that `install` was given.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}

/// The adapters that have something left to record as the process ends.
#[derive(Clone, Copy)]
pub enum LastWords {
    /// The counts of calls on files.
    Files,
    /// The work that CUPTI still holds.
    Cuda,
}

/// Has `hook` called whenever the process is about to end by `_exit`, or its trace to be finished.
pub fn before_process_ends(whose: LastWords, hook: &'static fn()) {
    LAST_WORDS[whose as usize].install(hook);
}

/// Runs the adapters' hooks, and has the trace finished if the process has begun one.
pub fn finish_trace(status: Option<i32>) {
    for hook in LAST_WORDS.iter().filter_map(Installed::get) {
        hook();
    }
    if let Some(hooks) = PROCESS.get() {
        (hooks.finish)(status);
    }
}
