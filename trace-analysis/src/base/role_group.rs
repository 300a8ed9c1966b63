//! The groups of roles that views tell apart by colour.

use serde::{Deserialize, Serialize};
use trace_core::{Category, Meaning, Paradigm, Role};

/// What a thread or a stream is doing, in finer groups than a [`Category`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RoleGroup {
    /// One of the program's own regions.
    Code,
    /// A thread is in no recorded call. No region has this group.
    Outside,
    /// A kernel that computes.
    Kernel,
    /// A copy or a fill on a device.
    Copy,
    /// A call into a device's runtime that does not wait for the device.
    DeviceCall,
    /// A send, a receive or a one-sided call.
    PointToPoint,
    /// A call that waits for requests, a message, a window or a device.
    Wait,
    /// A collective of MPI's or gloo's.
    Collective,
    /// A call or a kernel of NCCL's.
    Nccl,
    /// An MPI call that no other group fits.
    OtherMpi,
    /// A barrier or another wait of OpenMP's.
    OpenMp,
    /// A call on a file, or the loading of training data.
    Io,
    /// A wait for a lock, or at a barrier of the C library's.
    Lock,
    /// A wait for work.
    Idle,
    /// The start or the end of MPI.
    StartUp,
    /// Time that rtrace took.
    Tracer,
}

impl RoleGroup {
    /// Every group, each at the index that `group as usize` gives.
    pub const ALL: [Self; 16] = [
        Self::Code,
        Self::Outside,
        Self::Kernel,
        Self::Copy,
        Self::DeviceCall,
        Self::PointToPoint,
        Self::Wait,
        Self::Collective,
        Self::Nccl,
        Self::OtherMpi,
        Self::OpenMp,
        Self::Io,
        Self::Lock,
        Self::Idle,
        Self::StartUp,
        Self::Tracer,
    ];

    /// The group of a region with this meaning.
    pub fn of(meaning: Meaning) -> Self {
        match (meaning.paradigm, meaning.role) {
            (Paradigm::Nccl, _) => return Self::Nccl,
            (Paradigm::Gloo, _) => return Self::Collective,
            (_, Role::DataLoad) => return Self::Io,
            (_, Role::DeviceWait) => return Self::Wait,
            _ => {}
        }
        match meaning.category() {
            Category::Mpi => Self::of_mpi_call(meaning.role),
            category => Self::of_category(category),
        }
    }

    /// The group that stands for a whole category.
    pub fn of_category(category: Category) -> Self {
        match category {
            Category::User => Self::Code,
            Category::Mpi => Self::PointToPoint,
            Category::OpenMp => Self::OpenMp,
            Category::DeviceApi => Self::DeviceCall,
            Category::Kernel => Self::Kernel,
            Category::Copy => Self::Copy,
            Category::Io => Self::Io,
            Category::Tracer => Self::Tracer,
            Category::Lock => Self::Lock,
            Category::Idle => Self::Idle,
        }
    }

    fn of_mpi_call(role: Role) -> Self {
        match role {
            Role::Init | Role::Finalize => Self::StartUp,
            Role::Send | Role::Receive | Role::SendReceive | Role::OneSided => Self::PointToPoint,
            Role::WaitAny | Role::WaitAll | Role::TestAny | Role::TestAll => Self::Wait,
            Role::Probe | Role::PollingProbe | Role::WindowWait => Self::Wait,
            Role::Collective => Self::Collective,
            _ => Self::OtherMpi,
        }
    }

    /// What a legend calls the group.
    pub fn label(self) -> &'static str {
        match self {
            Self::Code => "own regions",
            Self::Outside => "outside recorded calls",
            Self::Kernel => "kernels",
            Self::Copy => "copies",
            Self::DeviceCall => "device calls",
            Self::PointToPoint => "point-to-point",
            Self::Wait => "waits",
            Self::Collective => "collectives",
            Self::Nccl => "NCCL",
            Self::OtherMpi => "other MPI",
            Self::OpenMp => "OpenMP waits",
            Self::Io => "I/O",
            Self::Lock => "locks",
            Self::Idle => "waits for work",
            Self::StartUp => "start-up and end",
            Self::Tracer => "rtrace",
        }
    }
}
