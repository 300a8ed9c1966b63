//! The layout of a chunk: one track's events as columns, with all that is needed to decode them alone.
//!
//! ```text
//! head: | ChunkHead | a Close for each span that was open at the start and ends here | dropped and LetGo, if flagged |
//! body: | stack at the start | codes | time steps | details |
//! ```
//!
//! The encoder repairs imbalances, so the events in a file always nest and a leave needs no name.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::Malformed;
use crate::model::{MAX_DEPTH, TIME_LIMIT};

/// Events per chunk: few enough to seek in, and enough to compress. See `docs/performance.md`.
pub const CHUNK_EVENTS: usize = 32_768;

/// The code of a leave.
pub(crate) const LEAVE: u64 = 0;
/// The code of a detail that has a time step.
pub(crate) const DETAIL: u64 = 1;
/// The code of a detail at the time of the event before it. Such a detail has no time step.
pub(crate) const DETAIL_AT_ONCE: u64 = 2;
/// An enter's code is its name's id plus this.
pub(crate) const ENTER: u64 = 3;

/// The fixed part of a chunk's head.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct ChunkHead {
    /// The track.
    pub track: U32,
    /// [`ChunkHead::UNORDERED`], [`ChunkHead::ENTROPY_PACKED`], [`ChunkHead::COUNTS_DROPS`] and [`ChunkHead::STANDS_IN`].
    pub flags: U32,
    /// How many events the track's earlier chunks hold.
    pub first_event: U64,
    /// The ring position after this chunk, or 0 if the chunk came from no ring.
    pub ring_position: U64,
    /// The time of the track's previous event, or of its first; if unordered, the earliest time.
    pub start: U64,
    /// The time of the last event; if unordered, the latest end.
    pub end: U64,
    /// The number of events.
    pub events: U32,
    /// How many spans are open at the start.
    pub start_depth: U32,
    /// The fewest spans that are open at any point.
    pub min_depth: U32,
    /// The most spans that are open at any point; if unordered, the number of lanes.
    pub max_depth: U32,
    /// The byte length of the stack column.
    pub stack_len: U32,
    /// The byte length of the codes column.
    pub codes_len: U32,
    /// The byte length of the time steps column, as it is stored. The details fill the rest of the body.
    pub steps_len: U32,
}
const _: () = assert!(size_of::<ChunkHead>() == 68);

/// A span that began in an earlier chunk and ends in this one.
///
/// Closes let a reader find the end of a long span without decoding anything.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Close {
    /// When the span began.
    pub start: U64,
    /// When the span ended.
    pub end: U64,
}

/// What a stand-in takes the place of: the chunks that the flight recorder has let go, up to the stand-in's start.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct LetGo {
    /// The start of the first of those chunks.
    pub from: U64,
    /// How many events they had. They count in later chunks' `first_event`, and the stand-in's own do not.
    pub events: U64,
}

/// All that a chunk frame's head holds.
pub struct WholeHead<'a> {
    /// The fixed part.
    pub fixed: ChunkHead,
    /// The closes, innermost first.
    pub closes: &'a [Close],
    /// See [`ChunkHead::COUNTS_DROPS`]. It is 0 without that flag.
    pub dropped: u64,
    /// See [`ChunkHead::STANDS_IN`].
    pub let_go: Option<LetGo>,
}

impl ChunkHead {
    /// The flag of a chunk of whole intervals, whose times may step backwards.
    pub const UNORDERED: u32 = 1;
    /// The flag of a chunk whose time steps are entropy packed.
    pub const ENTROPY_PACKED: u32 = 2;
    /// The flag of a chunk whose closes are followed by a `u64`: how many dropped events its details tell of.
    pub const COUNTS_DROPS: u32 = 4;
    /// The flag of a stand-in, whose head ends in a [`LetGo`].
    pub const STANDS_IN: u32 = 8;

    /// Whether [`ChunkHead::UNORDERED`] is set.
    pub fn is_unordered(&self) -> bool {
        self.flags.get() & Self::UNORDERED != 0
    }

    /// Where the details column starts in the decompressed body.
    pub fn details_offset(&self) -> usize {
        self.stack_len.get() as usize + self.codes_len.get() as usize + self.steps_len.get() as usize
    }

    /// Splits and checks a chunk frame's head.
    pub fn parse(bytes: &[u8]) -> Result<WholeHead<'_>, Malformed> {
        const CONTRADICTION: Malformed = Malformed("a chunk's head contradicts itself");
        let (head, rest) = Self::read_from_prefix(bytes).map_err(|_| CONTRADICTION)?;
        let close_count = head.start_depth.get().checked_sub(head.min_depth.get()).ok_or(CONTRADICTION)?;
        let (closes, mut rest) =
            <[Close]>::ref_from_prefix_with_elems(rest, close_count as usize).map_err(|_| CONTRADICTION)?;
        if !head.is_consistent_with(closes) {
            return Err(CONTRADICTION);
        }
        let mut dropped = 0;
        if head.flags.get() & Self::COUNTS_DROPS != 0 {
            let (count, after) = U64::read_from_prefix(rest).map_err(|_| CONTRADICTION)?;
            dropped = count.get();
            rest = after;
        }
        let mut let_go = None;
        if head.flags.get() & Self::STANDS_IN != 0 {
            let stored = LetGo::read_from_prefix(rest).ok().map(|(stored, _)| stored);
            let_go = Some(stored.filter(|stored| stored.from <= head.start).ok_or(CONTRADICTION)?);
        }
        Ok(WholeHead { fixed: head, closes, dropped, let_go })
    }

    fn is_consistent_with(&self, closes: &[Close]) -> bool {
        let start = self.start.get();
        let end = self.end.get();
        let ends_here =
            |close: &Close| close.start.get() <= start && (start..=end).contains(&close.end.get());
        start <= end
            && end < TIME_LIMIT
            && self.start_depth.get() <= self.max_depth.get()
            && self.max_depth.get() as usize <= MAX_DEPTH
            && closes.iter().all(ends_here)
    }
}
