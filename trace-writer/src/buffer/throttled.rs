//! Counting the calls of a throttled region, which have no events.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How many calls of a throttled region a thread has finished. The thread adds to the count, and its track reads it.
#[derive(Clone, Default)]
pub struct ThrottledCalls(Arc<AtomicU64>);

impl ThrottledCalls {
    /// Counts one call. Only one thread may call this, which spares it an atomic addition.
    #[inline(always)]
    pub fn add_one(&self) {
        self.0.store(self.0.load(Relaxed) + 1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
