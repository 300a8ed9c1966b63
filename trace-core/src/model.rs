//! The ids, clocks and events that every crate shares.

use crate::Detail;

/// Nanoseconds on one process's monotonic clock: the time in a file.
pub type LocalNs = u64;

/// Nanoseconds since the first event of a run: the time that users see.
///
/// It is signed and [`LocalNs`] is not, so the compiler keeps the two apart.
pub type RunNs = i64;

/// Every time in a file is below this, so sums and differences of two times cannot overflow.
pub const TIME_LIMIT: LocalNs = 1 << 62;

/// The deepest nesting on a thread. Deeper calls are dropped and counted.
pub const MAX_DEPTH: usize = 65_536;
/// The most tracks in a process.
pub const MAX_TRACKS: usize = 1_000_000;

/// A region, mark, counter, attribute key or text, within one process. Ids count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct NameId(pub u32);

impl NameId {
    /// No name.
    pub const NONE: Self = Self(0);
}

/// A track within one process. Ids count from 1 and are never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct TrackId(pub u32);

/// What a track shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub enum TrackKind {
    /// Nested calls, in time order.
    Thread = 0,
    /// A device stream or queue: whole intervals, in any order.
    Device = 1,
    /// Host work that no single thread owns: whole intervals, in any order.
    Async = 2,
}

/// The kind of work that a region does. Zoomed-out views keep exact time shares for each.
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
}

impl Category {
    /// Every category, in the order of their codes.
    pub const ALL: [Self; 8] = [
        Self::User,
        Self::Mpi,
        Self::OpenMp,
        Self::DeviceApi,
        Self::Kernel,
        Self::Copy,
        Self::Io,
        Self::Tracer,
    ];

    /// The category with this code. Codes from later versions count as [`Category::User`].
    pub fn from_code(code: u32) -> Self {
        Self::ALL.get(code as usize).copied().unwrap_or_default()
    }

    /// The name used in JSON and in the viewer.
    pub fn label(self) -> &'static str {
        ["user", "mpi", "openmp", "device_api", "kernel", "copy", "io", "tracer"][self as usize]
    }
}

/// One thing that happened on a track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The thread entered a region.
    Enter(NameId),
    /// The thread left a region.
    Leave(NameId),
    /// Anything else.
    Detail(Detail),
}

/// A region that has been entered and not yet left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Open {
    /// The region.
    pub name: NameId,
    /// When it was entered.
    pub start: LocalNs,
}

/// One call, or one interval of device or asynchronous work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Span {
    /// Nesting level on a thread, or lane on any other track, from 0.
    pub depth: u32,
    /// When it began.
    pub start: LocalNs,
    /// When it ended. If it is unfinished, the last time at which it is known to have been open.
    pub end: LocalNs,
    /// The region.
    pub name: NameId,
    /// Whether its end is in the trace.
    pub finished: bool,
}

impl Span {
    /// Whether it lies at least partly in `from..to`. A span of no length lies at its start.
    pub fn touches(&self, from: LocalNs, to: LocalNs) -> bool {
        self.start < to && (self.end > from || self.start >= from)
    }

    /// Its length in nanoseconds.
    pub fn duration(&self) -> u64 {
        self.end - self.start
    }
}
