//! What events call names and tracks by.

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
