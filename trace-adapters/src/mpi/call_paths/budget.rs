//! Bounds on the memory, the time and the room in the trace that call paths take.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

const NAMES_OF_PROCESS: u32 = 1 << 14;
const STEPS_OF_PROCESS: u32 = 1 << 16;
/// One call site gets this part of its process's budget, so that a recursion cannot take all.
const SITES_THAT_FILL_PROCESS: u32 = 4;

static OF_PROCESS: Budget = Budget::new();

/// What the new paths of one call site have taken.
pub struct Budget {
    names: AtomicU32,
    steps: AtomicU32,
}

impl Budget {
    pub const fn new() -> Self {
        Self { names: AtomicU32::new(0), steps: AtomicU32::new(0) }
    }

    /// Whether the call site may have another path.
    pub fn allows_new_path(&self) -> bool {
        self.is_below_part(SITES_THAT_FILL_PROCESS) && OF_PROCESS.is_below_part(1)
    }

    fn is_below_part(&self, divisor: u32) -> bool {
        self.names.load(Relaxed) < NAMES_OF_PROCESS / divisor
            && self.steps.load(Relaxed) < STEPS_OF_PROCESS / divisor
    }

    /// Counts one unwinding, which has added so many names and steps. One that added no step counts as if it had added
    /// one, so the number of unwindings has a bound too.
    pub fn charge(&self, names: u32, steps: u32) {
        for budget in [self, &OF_PROCESS] {
            budget.names.fetch_add(names, Relaxed);
            budget.steps.fetch_add(steps.max(1), Relaxed);
        }
    }
}
