//! One span of a run.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use trace_core::read::{Run, TrackIndex};
use trace_core::{RunNs, Span};

/// One span on one track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Call {
    /// The track.
    pub track: TrackIndex,
    /// The span, on the clock of the track's process.
    pub span: Span,
}

impl Call {
    /// When the call starts and ends, on the run's axis.
    pub fn times_in(&self, run: &Run) -> (RunNs, RunNs) {
        let (process, _) = run.track(self.track);
        (process.run_from_local(self.span.start), process.run_from_local(self.span.end))
    }

    /// The longer of two calls. Which of two equals that is does not depend on their order.
    pub(super) fn or_longer(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |call| (call.span.duration(), Reverse(*call)))
    }
}
