//! Chunks: one track's events as columns, with all that is needed to decode them alone.
//!
//! ```text
//! head: | ChunkHead | a Close for each span that was open at the start and ends here |
//! body: | stack at the start | codes | time steps | details |
//! ```
//!
//! The encoder repairs imbalances, so the events in a file always nest and a leave needs no name.

mod batch;
mod calls;
mod decode;
mod encode;
#[cfg(feature = "read")]
mod glide;
mod lanes;
mod tiers;
mod window;

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

pub use decode::{Replay, Visitor};
pub use encode::{ChunkEncoder, Columns, TrackState};

use crate::{MAX_DEPTH, Malformed, TIME_LIMIT};

/// Events per chunk: small enough to seek in, large enough to compress. See `docs/performance.md`.
pub const CHUNK_EVENTS: usize = 32_768;

/// Greater ids come only from a damaged ring, and must not size a table.
const MAX_NAMES: usize = 1 << 24;

const LEAVE: u64 = 0;
const DETAIL: u64 = 1;
/// A detail at the time of the event before it, which has no step.
const DETAIL_AT_ONCE: u64 = 2;
/// An enter's code is its name's id plus this.
const ENTER: u64 = 3;

/// The fixed part of a chunk's head.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct ChunkHead {
    /// The track.
    pub track: U32,
    /// [`ChunkHead::UNORDERED`] and [`ChunkHead::TIERED`].
    pub flags: U32,
    /// How many events the track's earlier chunks hold.
    pub first_event: U64,
    /// The ring position after this chunk, or 0 if it came from no ring.
    pub ring_position: U64,
    /// The time of the track's previous event, or of its first; if unordered, the earliest time.
    pub start: U64,
    /// The time of the last event; if unordered, the latest end.
    pub end: U64,
    /// The number of events.
    pub events: U32,
    /// How many spans are open at the start.
    pub start_depth: U32,
    /// The fewest that are open at any point.
    pub min_depth: U32,
    /// The most that are open at any point; if unordered, the number of lanes.
    pub max_depth: U32,
    /// The byte lengths of the stack, the codes and the time steps. The details fill the rest.
    pub column_lens: [U32; 3],
}
const _: () = assert!(size_of::<ChunkHead>() == 68);

/// A span that began in an earlier chunk and ends in this one.
///
/// These let a reader find the end of a long span without decoding anything.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Close {
    /// When it began.
    pub start: U64,
    /// When it ended.
    pub end: U64,
}

impl ChunkHead {
    /// The flag of a chunk of whole intervals, whose times may step backwards.
    pub const UNORDERED: u32 = 1;
    /// The flag of a chunk whose time steps are packed in tiers.
    pub const TIERED: u32 = 2;

    /// Whether [`ChunkHead::UNORDERED`] is set.
    pub fn is_unordered(&self) -> bool {
        self.flags.get() & Self::UNORDERED != 0
    }

    /// Splits and checks a chunk frame's head. The closes come innermost first.
    pub fn parse(bytes: &[u8]) -> Result<(Self, &[Close]), Malformed> {
        const BAD: Malformed = Malformed("a chunk's head contradicts itself");
        let (head, rest) = Self::read_from_prefix(bytes).map_err(|_| BAD)?;
        let (start, end) = (head.start.get(), head.end.get());
        let closed = head.start_depth.get().checked_sub(head.min_depth.get()).ok_or(BAD)?;
        let (closes, _) = <[Close]>::ref_from_prefix_with_elems(rest, closed as usize).map_err(|_| BAD)?;
        let sound = start <= end
            && end < TIME_LIMIT
            && head.start_depth.get() <= head.max_depth.get()
            && head.max_depth.get() as usize <= MAX_DEPTH
            && closes
                .iter()
                .all(|close| close.start.get() <= start && (start..=end).contains(&close.end.get()));
        if sound { Ok((head, closes)) } else { Err(BAD) }
    }
}
