//! Giving out the ids of names.
//!
//! A *passing text*, such as a log message, is a name that goes into the trace and is not kept in the process. There
//! may be millions. From the first on, they take every other id. So the ids of the names that are kept stay small,
//! and with them the arrays that those ids index. A reader allows half of all ids to be unused.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::NameId;

use crate::sys::fork::ProcessLocal;

/// The ids that a process has given out. Only the holder of the name table's lock may ask for one.
pub(super) struct NameIds {
    last_kept: AtomicU32,
    /// The id of the first passing text, or 0 until there is one.
    first_passing: AtomicU32,
    /// A forked child's trace has none of its parent's passing texts, so the child counts from 0.
    passing_count: ProcessLocal<AtomicU32>,
}

impl NameIds {
    pub const fn new() -> Self {
        Self {
            last_kept: AtomicU32::new(0),
            first_passing: AtomicU32::new(0),
            passing_count: ProcessLocal::new(),
        }
    }

    /// The id for a new name that is kept.
    pub fn next_kept(&self) -> NameId {
        let step = if self.first_passing.load(Relaxed) == 0 { 1 } else { 2 };
        NameId(self.last_kept.fetch_add(step, Relaxed) + step)
    }

    /// The id for a new passing text, unless the ids have run out.
    pub fn next_passing(&self) -> Option<NameId> {
        if self.first_passing.load(Relaxed) == 0 {
            self.first_passing.store(self.last_kept.load(Relaxed) + 1, Relaxed);
        }
        let count = self.passing_count.get_or_init(AtomicU32::default)?;
        let id = count.load(Relaxed).checked_mul(2)?.checked_add(self.first_passing.load(Relaxed))?;
        count.fetch_add(1, Relaxed);
        Some(NameId(id))
    }
}
