//! Cancelling long work.
//!
//! All long work is a loop over chunks, and copes with a chunk that cannot be read. On a thread whose work is
//! cancelled no chunk can be read, so the work soon ends, without unwinding. What the work has computed by then
//! is partial. [`Cancel::whole_or_cancelled`] turns such a result into the error [`Cancelled`].

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    /// The flag that this thread heeds.
    static HEEDED: RefCell<Option<Cancel>> = const { RefCell::new(None) };
}

/// The error of work that was cancelled before it had a whole result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

/// A flag that all threads of one piece of work share. Once it is set, it stays set.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Has the calling thread heed this flag for the rest of its life.
    pub fn heed(&self) {
        HEEDED.set(Some(self.clone()));
    }

    /// Cancels the work of every thread that heeds this flag.
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the work has been cancelled.
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Fails if the calling thread heeds a flag that is set.
    pub fn check_here() -> Result<(), Cancelled> {
        let is_cancelled = HEEDED.with_borrow(|heeded| heeded.as_ref().is_some_and(Self::is_set));
        if is_cancelled { Err(Cancelled) } else { Ok(()) }
    }

    /// Runs `work`, and returns its result only if cancelling cannot have made it skip a chunk.
    ///
    /// Any threads that `work` uses must heed the calling thread's flag, or none. A flag that one of them saw
    /// set is then seen set here too, since `work` has waited for that thread.
    pub fn whole_or_cancelled<T>(work: impl FnOnce() -> T) -> Result<T, Cancelled> {
        Self::check_here()?;
        let result = work();
        Self::check_here()?;
        Ok(result)
    }

    /// Has the calling thread heed no flag until the returned guard is dropped.
    ///
    /// This is for results that outlive the work that asked for them, and so must be whole.
    pub(crate) fn ignore() -> impl Drop {
        struct Restore(Option<Cancel>);
        impl Drop for Restore {
            fn drop(&mut self) {
                HEEDED.set(self.0.take());
            }
        }
        Restore(HEEDED.take())
    }
}
