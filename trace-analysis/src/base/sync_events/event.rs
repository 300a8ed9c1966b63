//! One synchronisation event.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use trace_core::{Detail, LocalNs};

use crate::base::details::Interval;
use crate::base::trie::Node;

/// The time during which one call path was innermost.
#[derive(Clone, Copy, Serialize, Deserialize)]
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
    pub spent: SmallVec<[PathTime; 2]>,
    pub kind: SyncKind,
}

/// What happens at a [`SyncEvent`]. The replay of waits has details of its own sort.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum SyncKind<D = Detail> {
    /// A thread enters MPI, a device's runtime or a wait for other threads. Such calls do not nest.
    Enter { call: Node },
    /// A thread leaves such a call. If it has not returned, it has turned from a wait to a task, or a gap follows.
    Leave { has_returned: bool },
    /// A detail about a message or a collective, within a call.
    Detail(D),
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

impl<D> SyncKind<D> {
    /// Whether the event must come after other threads' events of the same time: all arrive before any leaves.
    #[inline]
    pub fn comes_last(&self) -> bool {
        matches!(self, Self::Leave { .. } | Self::Join { .. } | Self::End { .. } | Self::Work(_))
    }

    /// The same kind with details of another sort, unless it is a detail.
    #[inline]
    pub fn without_detail<Other>(&self) -> Option<SyncKind<Other>> {
        Some(match *self {
            Self::Detail(_) => return None,
            Self::Enter { call } => SyncKind::Enter { call },
            Self::Leave { has_returned } => SyncKind::Leave { has_returned },
            Self::Launch { link, call } => SyncKind::Launch { link, call },
            Self::Fork { region, team_number } => SyncKind::Fork { region, team_number },
            Self::Join { region } => SyncKind::Join { region },
            Self::Mark => SyncKind::Mark,
            Self::End { path } => SyncKind::End { path },
            Self::Work(interval) => SyncKind::Work(interval),
        })
    }

    /// The call path that the event names, if any.
    #[inline]
    pub fn path_mut(&mut self) -> Option<&mut Node> {
        match self {
            Self::Enter { call: path }
            | Self::Launch { call: path, .. }
            | Self::Fork { region: path, .. }
            | Self::Join { region: path }
            | Self::End { path } => Some(path),
            Self::Leave { .. } | Self::Detail(_) | Self::Mark | Self::Work(_) => None,
        }
    }
}
