//! The progress of an import.

use std::sync::atomic::{AtomicU64, Ordering};

/// How far the import of one file has come. Any thread may look.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    /// 0 while nothing is being imported.
    total: AtomicU64,
}

impl Progress {
    /// The fraction that is done, from 0 to 1, while a file is being imported.
    pub fn part(&self) -> Option<f32> {
        let done = self.done.load(Ordering::Relaxed);
        let total = self.total.load(Ordering::Relaxed);
        if total == 0 {
            return None;
        }
        Some((done as f32 / total as f32).min(1.0))
    }

    /// Starts a phase with `total` units of work.
    pub(crate) fn begin(&self, total: u64) {
        self.done.store(0, Ordering::Relaxed);
        self.total.store(total, Ordering::Relaxed);
    }

    pub(crate) fn add(&self, done: u64) {
        self.done.fetch_add(done, Ordering::Relaxed);
    }

    pub(crate) fn end(&self) {
        self.begin(0);
    }
}
