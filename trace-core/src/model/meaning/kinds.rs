//! The paradigms and roles, with the codes that a trace stores for them.

use crate::model::category::Category;

/// Defines an enum whose variants have stable codes, and the lookup from a code.
macro_rules! coded_enum {
    ($(#[$attribute:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
        pub enum $name {
            $($(#[$doc])* $variant = $code,)*
        }

        impl $name {
            /// The variant with this code, if this version knows one.
            pub fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

coded_enum! {
    /// The programming model or library that a region belongs to.
    Paradigm {
        /// The program's own functions and annotations.
        User = 0,
        /// rtrace itself.
        Tracer = 1,
        /// MPI, with MPI-IO.
        Mpi = 2,
        /// OpenMP.
        OpenMp = 3,
        /// Kokkos.
        Kokkos = 4,
        /// NVIDIA's CUDA.
        Cuda = 5,
        /// AMD's HIP.
        Hip = 6,
        /// OpenCL.
        OpenCl = 7,
        /// Another device runtime, or one that the trace does not name.
        OtherDevice = 8,
        /// POSIX files and threads.
        Posix = 9,
        /// NCCL, and AMD's RCCL.
        Nccl = 10,
        /// PyTorch's operators, and what its profiler marks.
        PyTorch = 11,
        /// Gloo, with which PyTorch makes collectives on the host.
        Gloo = 12,
    }
}

coded_enum! {
    /// The part that a region plays in its paradigm.
    Role {
        /// No special part: the program's own work, or a library call that no other role fits.
        Function = 0,
        /// Starts the runtime.
        Init = 1,
        /// Shuts the runtime down.
        Finalize = 2,
        /// Sends a message, or starts to.
        Send = 3,
        /// Receives a message, or starts to.
        Receive = 4,
        /// Sends one message and receives another.
        SendReceive = 5,
        /// Waits for a message, and leaves it for another call to receive.
        Probe = 6,
        /// Looks for a message without waiting.
        PollingProbe = 7,
        /// Waits until one or more of its requests are complete.
        WaitAny = 8,
        /// Waits until all of its requests are complete.
        WaitAll = 9,
        /// Completes one or more of its requests if it can, without waiting.
        TestAny = 10,
        /// Completes all of its requests if it can, without waiting.
        TestAll = 11,
        /// A collective operation. [`Meaning::collective`] says which.
        Collective = 12,
        /// Reads or writes another process's memory.
        OneSided = 13,
        /// A parallel region, which a team of threads runs.
        Parallel = 14,
        /// A league of teams.
        Teams = 15,
        /// A loop or section whose work a team shares.
        Workshare = 16,
        /// A task.
        Task = 17,
        /// A barrier of threads that the program asks for. A barrier of ranks is a collective.
        Barrier = 18,
        /// The barrier at the end of a construct.
        ImplicitBarrier = 19,
        /// Waits for tasks, or elsewhere in a threading runtime.
        TaskWait = 20,
        /// Waits for a lock, or to enter a critical or ordered section.
        Lock = 21,
        /// Reads from a file.
        Read = 22,
        /// Writes to a file.
        Write = 23,
        /// Any other operation on a file.
        FileMetadata = 24,
        /// A host call that may wait for a device.
        DeviceWait = 25,
        /// Any other host call into a device's runtime.
        DeviceCall = 26,
        /// A library's own fence or wrapper, with the device runtime's calls inside it.
        Fence = 27,
        /// A kernel.
        Kernel = 28,
        /// A copy or fill.
        Copy = 29,
        /// Waits for work: on a condition variable or a semaphore, or for another thread's end.
        Idle = 30,
        /// Locks, flushes or opens a window of one-sided calls, and may wait for the other side.
        WindowWait = 31,
        /// One step of a training loop.
        Step = 32,
        /// Waits for the next batch of training data, or makes it.
        DataLoad = 33,
        /// A profiler's bracket around other work, which has no time of its own.
        Bracket = 34,
    }
}

coded_enum! {
    /// A collective operation, by MPI's name for it. The blocking, non-blocking and persistent forms are one.
    #[allow(missing_docs)]
    Collective {
        Barrier = 1,
        Bcast = 2,
        Gather = 3,
        Gatherv = 4,
        Scatter = 5,
        Scatterv = 6,
        Allgather = 7,
        Allgatherv = 8,
        Alltoall = 9,
        Alltoallv = 10,
        Alltoallw = 11,
        Allreduce = 12,
        Reduce = 13,
        ReduceScatter = 14,
        Scan = 15,
        Exscan = 16,
        ReduceScatterBlock = 17,
        /// Any exchange among the neighbours of a topology.
        Neighborhood = 18,
        CommSplit = 19,
        /// Any other call that makes a communicator.
        CommCreate = 20,
    }
}

/// A region's paradigm and role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Meaning {
    /// The programming model that the region belongs to.
    pub paradigm: Paradigm,
    /// The part that the region plays.
    pub role: Role,
    /// The operation, if the role is [`Role::Collective`].
    pub collective: Option<Collective>,
}

impl Default for Meaning {
    fn default() -> Self {
        Self::USER
    }
}

impl Meaning {
    /// The program's own code. Names that are not regions have this meaning too.
    pub const USER: Self = Self::new(Paradigm::User, Role::Function);
    /// Time that rtrace took from the program.
    pub const TRACER: Self = Self::new(Paradigm::Tracer, Role::Function);

    /// The meaning of any region but a collective.
    pub const fn new(paradigm: Paradigm, role: Role) -> Self {
        Self { paradigm, role, collective: None }
    }

    /// The meaning of a collective.
    pub const fn of_collective(paradigm: Paradigm, operation: Collective) -> Self {
        Self { paradigm, role: Role::Collective, collective: Some(operation) }
    }

    /// The coarse group in which views colour and total such a region.
    pub fn category(self) -> Category {
        match (self.paradigm, self.role) {
            (Paradigm::Tracer, _) => Category::Tracer,
            (_, Role::Read | Role::Write | Role::FileMetadata) => Category::Io,
            (Paradigm::Mpi, _) => Category::Mpi,
            (Paradigm::OpenMp, Role::Barrier | Role::ImplicitBarrier | Role::TaskWait | Role::Lock) => {
                Category::OpenMp
            }
            (_, Role::Lock | Role::Barrier) => Category::Lock,
            (_, Role::Idle) => Category::Idle,
            (_, Role::DeviceWait | Role::DeviceCall | Role::Fence) => Category::DeviceApi,
            (_, Role::Kernel) => Category::Kernel,
            (_, Role::Copy) => Category::Copy,
            _ => Category::User,
        }
    }

    /// Whether the region is a call on a file or a wait of a thread, which every program has without asking.
    pub fn is_system_call(self) -> bool {
        self.paradigm == Paradigm::Posix && self.role != Role::Function
    }

    /// The bytes that a trace stores: the codes of the paradigm, the role and the collective, then a zero.
    pub fn to_bytes(self) -> [u8; 4] {
        let collective = self.collective.map_or(0, |operation| operation as u8);
        [self.paradigm as u8, self.role as u8, collective, 0]
    }

    /// Reads stored bytes. A code from a later version gives the plainest paradigm or role.
    pub fn from_bytes([paradigm, role, collective, _]: [u8; 4]) -> Self {
        Self {
            paradigm: Paradigm::from_code(paradigm).unwrap_or(Paradigm::User),
            role: Role::from_code(role).unwrap_or(Role::Function),
            collective: Collective::from_code(collective),
        }
    }
}
