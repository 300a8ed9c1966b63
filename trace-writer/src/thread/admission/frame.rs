//! What admission remembers of an open region.

use trace_core::NameId;

/// What was decided for one call of a region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The call has a span.
    Recorded,
    /// The call is throttled: it has no span, and adds to a count.
    Counted,
    /// The call leaves no trace.
    Skipped,
}

/// An open region that was entered through admission.
pub struct Frame {
    pub name: NameId,
    pub fate: Fate,
    /// The levels of the program's regions up to and with this one, skipped ones aside.
    pub depth: u32,
    /// When the region was entered, or its coroutine last resumed. It is 0 unless the call is recorded.
    pub entered_ticks: u64,
    /// How long the call ran before its coroutine was last resumed, or 0 if it has not been suspended.
    pub earlier_ticks: u64,
    /// The thread's skip word when the region was entered: see `thread/skipped_scope.rs`.
    pub outer_skip_word: u64,
}

impl Frame {
    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        self.fate == Fate::Recorded
    }
}
