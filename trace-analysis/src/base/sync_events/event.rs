//! One synchronisation event.

use trace_core::{Detail, LocalNs};

use crate::base::details::Interval;
use crate::base::trie::Node;

/// The time during which one call path was innermost.
#[derive(Clone, Copy)]
pub struct PathTime {
    pub path: Node,
    pub ns: u64,
}

/// A moment at which a thread or a device meets others.
pub struct SyncEvent {
    pub time: LocalNs,
    /// An index in [`trace_core::read::Process::tracks`].
    pub track: usize,
    /// The thread's time in the window since its last call, fork or join.
    pub spent: Vec<PathTime>,
    pub kind: SyncKind,
}

/// What happens at a [`SyncEvent`].
#[derive(Clone, Copy)]
pub enum SyncKind {
    /// A thread enters MPI, a device's runtime or a wait for other threads. Such calls do not nest.
    Enter { call: Node },
    /// A thread leaves such a call. If it has not returned, it has turned from a wait to a task, or a gap follows.
    Leave { has_returned: bool },
    /// A detail about a message or a collective, within a call.
    Detail(Detail),
    /// A call, whose path is `call`, launches work.
    Launch { link: u64, call: Node },
    /// A thread enters a parallel region. Teams that run one region at the same time differ in their number.
    Fork { region: Node, team_number: i64 },
    /// A thread leaves a parallel region.
    Join { region: Node },
    /// A moment in a thread's own work that the reader has asked for. Its `spent` comes again with the next event.
    Mark,
    /// A thread's last event, with the path on which it was last seen.
    End { path: Node },
    /// A piece of device or asynchronous work starts.
    Work(Interval),
}

impl SyncEvent {
    /// Whether the event must come after other threads' events of the same time: all arrive before any leaves.
    pub fn comes_last(&self) -> bool {
        matches!(
            self.kind,
            SyncKind::Leave { .. } | SyncKind::Join { .. } | SyncKind::End { .. } | SyncKind::Work(_)
        )
    }
}
