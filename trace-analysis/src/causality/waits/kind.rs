//! The kinds of wait.

use serde::{Deserialize, Serialize};

/// Why something waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WaitKind {
    /// A receive, a probe or a wait was under way before the message was sent.
    LateSender,
    /// A send was under way before its receive was posted, and did not end without it.
    LateReceiver,
    /// A member of a barrier or another collective came before one that it needs.
    Collective,
    /// A one-sided call, or a wait on a window, ended as soon as another rank came back into MPI.
    OneSided,
    /// A thread was idle in an OpenMP barrier before the last of its team came.
    OpenMpBarrier,
    /// A thread was idle in a wait for OpenMP's tasks, while another ran the last of them.
    OpenMpTasks,
    /// A thread waited for a kernel or a copy.
    HostWaiting,
    /// A device had nothing to do, since its next work had not been launched.
    DeviceStarved,
}

impl WaitKind {
    /// How many kinds there are.
    pub(super) const COUNT: usize = Self::DeviceStarved as usize + 1;

    /// Whether one rank waits for another.
    pub fn is_between_ranks(self) -> bool {
        matches!(self, Self::LateSender | Self::LateReceiver | Self::Collective | Self::OneSided)
    }

    /// Whether one thread of a team waits for another.
    pub fn is_within_teams(self) -> bool {
        matches!(self, Self::OpenMpBarrier | Self::OpenMpTasks)
    }

    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::LateSender => "late_sender",
            Self::LateReceiver => "late_receiver",
            Self::Collective => "collective_wait",
            Self::OneSided => "one_sided_wait",
            Self::OpenMpBarrier => "openmp_barrier",
            Self::OpenMpTasks => "openmp_tasks",
            Self::HostWaiting => "device_wait",
            Self::DeviceStarved => "device_starved",
        }
    }
}
