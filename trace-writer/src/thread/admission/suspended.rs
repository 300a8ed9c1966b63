//! The open regions of a coroutine that is not running.

use trace_core::NameId;

use super::frame::Frame;

/// The open regions of a coroutine that is not running.
#[derive(Default)]
pub struct SuspendedCalls {
    /// Outermost first, with depths that count from 0.
    pub(super) frames: Vec<Frame>,
    /// The skip word that the coroutine had when it was suspended.
    pub(super) skip_word: u64,
}

impl SuspendedCalls {
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.skip_word == 0
    }

    pub fn outermost(&self) -> Option<NameId> {
        self.frames.first().map(|frame| frame.name)
    }

    pub fn innermost(&self) -> Option<NameId> {
        self.frames.last().map(|frame| frame.name)
    }

    /// The regions that have spans, outermost first.
    pub fn recorded(&self) -> impl Iterator<Item = NameId> {
        self.frames.iter().filter(|frame| frame.is_recorded()).map(|frame| frame.name)
    }

    /// Calls `leave` on each region that has a span, innermost first. `leave` gives the time of the leave.
    pub fn leave_each(&mut self, mut leave: impl FnMut(NameId) -> u64) {
        for frame in self.frames.iter_mut().rev().filter(|frame| frame.is_recorded()) {
            let length = leave(frame.name).saturating_sub(frame.entered_ticks);
            // Zero would mean that the call has never been suspended.
            frame.earlier_ticks += length.max(1);
        }
    }

    /// Calls `enter` on each region that has a span, outermost first. `enter` gives the time of the enter.
    pub fn enter_each(&mut self, mut enter: impl FnMut(NameId) -> u64) {
        for frame in self.frames.iter_mut().filter(|frame| frame.is_recorded()) {
            frame.entered_ticks = enter(frame.name);
        }
    }
}
