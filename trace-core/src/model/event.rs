//! Events, and the spans that they make.

use super::detail::Detail;
use super::ids::NameId;
use super::time::LocalNs;

/// The deepest nesting on a thread. Deeper calls are dropped and counted.
pub const MAX_DEPTH: usize = 65_536;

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
    /// When the region was entered.
    pub start: LocalNs,
}

/// One call, or one interval of device or asynchronous work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Span {
    /// Nesting level on a thread, or lane on any other track, from 0.
    pub depth: u32,
    /// When the span began.
    pub start: LocalNs,
    /// When the span ended. For an unfinished span, the last time at which it is known to have been open.
    pub end: LocalNs,
    /// The region.
    pub name: NameId,
    /// Whether the span's end is in the trace.
    pub finished: bool,
}

impl Span {
    /// Whether the span lies at least partly in `from..to`. A span of no length lies at its start.
    pub fn touches(&self, from: LocalNs, to: LocalNs) -> bool {
        self.start < to && (self.end > from || self.start >= from)
    }

    /// The span's length in nanoseconds.
    pub fn duration(&self) -> u64 {
        self.end - self.start
    }
}
