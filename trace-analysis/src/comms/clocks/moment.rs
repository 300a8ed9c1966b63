//! Readings of the run's clocks, and their order.

use serde::{Deserialize, Serialize};
use trace_core::read::Process;
use trace_core::{LocalNs, RunNs};

/// A reading of one of the run's clocks.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Moment {
    /// An index in [`trace_core::read::Run::clocks`].
    pub clock: usize,
    /// The reading. Until the clocks are fitted, it is on the axis that the hosts' dates give.
    pub time: RunNs,
}

impl Moment {
    pub fn new(process: &Process, time: LocalNs) -> Self {
        Self { clock: process.clock, time: process.run_from_local(time) }
    }
}

/// Two moments, of which the first truly came no later than the second.
#[derive(Clone, Copy)]
pub struct Precedence {
    pub before: Moment,
    pub after: Moment,
}
