//! The coarse groups in which views colour and total regions.

/// The kind of work that a region does. Zoomed-out views keep exact time shares for each category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub enum Category {
    /// The program's own code.
    #[default]
    User = 0,
    /// An MPI call.
    Mpi = 1,
    /// The OpenMP runtime.
    OpenMp = 2,
    /// A host call into a device runtime.
    DeviceApi = 3,
    /// A device kernel.
    Kernel = 4,
    /// A copy or fill on a device.
    Copy = 5,
    /// File input and output.
    Io = 6,
    /// Time that rtrace itself took from the program.
    Tracer = 7,
    /// A wait for a lock, or at a barrier, of the program's own threads.
    Lock = 8,
    /// A thread's wait for work: on a condition variable or a semaphore, or for another thread's end.
    Idle = 9,
}

impl Category {
    /// Every category, in the order of their codes.
    pub const ALL: [Self; 10] = [
        Self::User,
        Self::Mpi,
        Self::OpenMp,
        Self::DeviceApi,
        Self::Kernel,
        Self::Copy,
        Self::Io,
        Self::Tracer,
        Self::Lock,
        Self::Idle,
    ];

    /// The category with this code. Codes from later versions count as [`Category::User`].
    pub fn from_code(code: u32) -> Self {
        Self::ALL.get(code as usize).copied().unwrap_or_default()
    }

    /// The name used in JSON and in the viewer.
    pub fn label(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Mpi => "mpi",
            Self::OpenMp => "openmp",
            Self::DeviceApi => "device_api",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Io => "io",
            Self::Tracer => "tracer",
            Self::Lock => "lock",
            Self::Idle => "idle",
        }
    }
}
