//! What is decided before any event is copied.

use std::ops::Range;

use rustc_hash::FxHashSet;
use trace_analysis::Scope;
use trace_core::LocalNs;
use trace_core::read::Process;

use super::collectives::{CollectiveId, CollectiveIds};
use super::messages::EndCounts;
use super::window::window_of;

/// What holds for all processes.
pub struct Plan {
    /// The piece's clock's reading when the run starts.
    pub origin: LocalNs,
    /// The ends of the messages that the piece has whole. `None` if it has all of the run's time.
    pub whole_messages: Option<EndCounts>,
    pub broken_collectives: FxHashSet<CollectiveId>,
}

/// What holds for all tracks of one process.
pub struct ProcessPlan<'a> {
    pub run: &'a Plan,
    pub process: &'a Process,
    /// The time to keep, on the process's clock.
    pub window: Range<LocalNs>,
    collective_ids: CollectiveIds,
}

impl<'a> ProcessPlan<'a> {
    pub fn new(run: &'a Plan, process: &'a Process, scope: &Scope) -> Self {
        Self { run, process, window: window_of(process, scope), collective_ids: CollectiveIds::of(process) }
    }

    /// A time of the process, on the piece's clock.
    pub fn time_in_piece(&self, time: LocalNs) -> LocalNs {
        self.run.origin.saturating_add_signed(self.process.run_from_local(time))
    }

    /// Whether the piece would lack some part of this collective.
    pub fn is_broken(&self, communicator: u32, sequence: u64) -> bool {
        self.run.broken_collectives.contains(&self.collective_ids.get(communicator, sequence))
    }
}
