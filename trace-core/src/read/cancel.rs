//! Calling off long work.
//!
//! All such work is a loop over chunks, and copes with one that cannot be read. So on a thread whose work is
//! cancelled no chunk can be, and the work soon ends with a result that must be thrown away.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    static HERE: RefCell<Option<Cancel>> = const { RefCell::new(None) };
}

/// A flag that all threads of one piece of work share.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Has the calling thread heed this flag for the rest of its life.
    pub fn heed(&self) {
        HERE.set(Some(self.clone()));
    }

    /// Calls the work off.
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether it has been called off.
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn is_set_here() -> bool {
        HERE.with_borrow(|here| here.as_ref().is_some_and(Self::is_set))
    }

    /// Has the calling thread heed no flag for as long as the result lives.
    pub(crate) fn ignore() -> impl Drop {
        struct Restore(Option<Cancel>);
        impl Drop for Restore {
            fn drop(&mut self) {
                HERE.set(self.0.take());
            }
        }
        Restore(HERE.take())
    }
}
