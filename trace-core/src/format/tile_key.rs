//! Where tiles, bins and snapshots lie in time.

use serde::{Deserialize, Serialize};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::Malformed;
use crate::model::text::mix;
use crate::model::{LocalNs, Span, TIME_LIMIT, TrackId};

/// Bins in a tile.
pub const BINS: usize = 256;
/// A tile lists the spans that are at least this many bins long.
const MIN_LISTED_BINS: u64 = 4;
/// 2^64 divided by the golden ratio. Its multiples give each level a hash of its own.
const LEVEL_SALT: u64 = 0x9e37_79b9_7f4a_7c15;

/// A range of a process's own time: the `index`th run of [`BINS`] bins of `2^level` nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TileKey {
    level: u32,
    index: u64,
}

/// The head of a tile's frame.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct TileHead {
    track: U32,
    level: U32,
    index: U64,
}
const _: () = assert!(size_of::<TileHead>() == 16);

impl TileKey {
    /// The tile that covers all time.
    pub const ROOT: Self = Self { level: (TIME_LIMIT / BINS as u64).ilog2(), index: 0 };

    /// The finest level whose bins are at least a pixel wide when `duration` fills `pixels`.
    pub fn level_for(duration: u64, pixels: u32) -> u32 {
        let per_pixel = duration.div_ceil(pixels.max(1).into()).clamp(1, 1 << Self::ROOT.level);
        per_pixel.next_power_of_two().ilog2()
    }

    /// The tiles of one level that touch `from..to`.
    pub fn covering(level: u32, from: LocalNs, to: LocalNs) -> impl Iterator<Item = Self> {
        let level = level.min(Self::ROOT.level);
        let width = (BINS as u64) << level;
        let indexes = if from < to { from / width..to.min(TIME_LIMIT).div_ceil(width) } else { 0..0 };
        indexes.map(move |index| Self { level, index })
    }

    /// Whether the tile lies within [`TileKey::ROOT`], as every key that is made here does.
    pub fn is_valid(self) -> bool {
        self.level <= Self::ROOT.level && self.index < 1 << (Self::ROOT.level - self.level)
    }

    /// The base-2 logarithm of the tile's bin width.
    pub fn level(self) -> u32 {
        self.level
    }

    /// The width of a bin in nanoseconds.
    pub fn bin_ns(self) -> u64 {
        1 << self.level
    }

    /// A bin's number among all bins of its level.
    fn bin_number(self, bin: usize) -> u64 {
        self.index * BINS as u64 + bin as u64
    }

    /// Where a bin starts.
    pub fn bin_start(self, bin: usize) -> LocalNs {
        self.bin_number(bin) << self.level
    }

    /// Where the tile starts.
    pub fn start(self) -> LocalNs {
        self.bin_start(0)
    }

    /// Where the next tile starts.
    pub fn end(self) -> LocalNs {
        self.bin_start(BINS)
    }

    /// The bin that holds `time`, or the nearest bin.
    pub fn bin_of(self, time: LocalNs) -> usize {
        (time.saturating_sub(self.start()) >> self.level).min(BINS as u64 - 1) as usize
    }

    /// The tile of the next coarser level that holds this one.
    pub fn parent(self) -> Option<Self> {
        if self == Self::ROOT {
            return None;
        }
        Some(Self { level: self.level + 1, index: self.index / 2 })
    }

    /// The tile's two halves at the next finer level.
    pub fn children(self) -> Option<[Self; 2]> {
        let level = self.level.checked_sub(1)?;
        let index = self.index * 2;
        Some([Self { level, index }, Self { level, index: index + 1 }])
    }

    /// The instant of a bin's *snapshot*: the call path that stands for the whole bin.
    ///
    /// A hash picks one half of the bin, then one half of that, down to a nanosecond. So the instant
    /// is uniform, which makes the picture fair to time; it never falls into step with a loop; and it
    /// is also the instant of a finer bin's snapshot, so that coarse tiles can be made from fine ones.
    pub fn snapshot_time(self, bin: usize) -> LocalNs {
        let mut number = self.bin_number(bin);
        for level in (1..=self.level).rev() {
            number = number * 2 + hashed_half(level, number);
        }
        // A bin of level 0 is one nanosecond, so its number is its time.
        number
    }

    /// The [snapshot time](TileKey::snapshot_time) of every bin.
    pub fn snapshot_times(self) -> [LocalNs; BINS] {
        let mut numbers = std::array::from_fn(|bin| self.bin_number(bin));
        // All bins go down one level at a time, so that the processor overlaps their hashes.
        for level in (1..=self.level).rev() {
            for number in &mut numbers {
                *number = *number * 2 + hashed_half(level, *number);
            }
        }
        numbers
    }

    /// Which half of a bin holds the bin's snapshot: 0 or 1.
    pub(crate) fn half_with_snapshot(self, bin: usize) -> usize {
        hashed_half(self.level, self.bin_number(bin)) as usize
    }

    /// Whether this tile lists `span` with its exact times.
    pub fn lists(self, span: &Span) -> bool {
        let is_long_enough = span.duration() >= self.min_listed_ns() || !span.finished;
        is_long_enough && span.touches(self.start(), self.end())
    }

    /// The length of the shortest finished span that the tile lists. The finest level lists every span.
    pub(crate) fn min_listed_ns(self) -> u64 {
        if self.level == 0 { 0 } else { MIN_LISTED_BINS << self.level }
    }

    /// The head of this tile's frame.
    pub(crate) fn head(self, track: TrackId) -> TileHead {
        TileHead { track: track.0.into(), level: self.level.into(), index: self.index.into() }
    }

    /// Reads the head of a tile's frame.
    pub(crate) fn parse(head: &[u8]) -> Result<(TrackId, Self), Malformed> {
        let (head, _) =
            TileHead::read_from_prefix(head).map_err(|_| Malformed("a tile's head ends early"))?;
        Ok((TrackId(head.track.get()), Self { level: head.level.get(), index: head.index.get() }))
    }
}

/// Which half holds the snapshot of the bin with this level and number: 0 or 1.
fn hashed_half(level: u32, bin_number: u64) -> u64 {
    let salt = u64::from(level).wrapping_mul(LEVEL_SALT);
    mix(bin_number.wrapping_add(salt)) >> 63
}
