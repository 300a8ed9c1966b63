//! Where tiles, bins and samples lie in time.

use serde::{Deserialize, Serialize};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::text::mix;
use crate::{LocalNs, Malformed, Span, TIME_LIMIT, TrackId};

/// Bins in a tile.
pub const BINS: usize = 256;

/// A stretch of a process's own time: the `index`th run of [`BINS`] bins of `2^level` nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TileKey {
    level: u32,
    index: u64,
}

/// The head of a tile's frame.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(super) struct TileHead {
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

    /// Whether it lies within [`TileKey::ROOT`], as every key that is made here does.
    pub fn is_valid(self) -> bool {
        Self::ROOT.level.checked_sub(self.level).is_some_and(|finer| self.index < 1 << finer)
    }

    /// The base-2 logarithm of its bin width.
    pub fn level(self) -> u32 {
        self.level
    }

    /// The width of a bin in nanoseconds.
    pub fn bin_ns(self) -> u64 {
        1 << self.level
    }

    /// Where a bin starts.
    pub fn bin_start(self, bin: usize) -> LocalNs {
        (self.index * BINS as u64 + bin as u64) << self.level
    }

    /// Where the tile starts.
    pub fn start(self) -> LocalNs {
        self.bin_start(0)
    }

    /// Where the next tile starts.
    pub fn end(self) -> LocalNs {
        self.bin_start(BINS)
    }

    /// The bin that holds `time`, or the nearest.
    pub fn bin_of(self, time: LocalNs) -> usize {
        (time.saturating_sub(self.start()) >> self.level).min(BINS as u64 - 1) as usize
    }

    /// The tile of the next coarser level that holds this one.
    pub fn parent(self) -> Option<Self> {
        (self != Self::ROOT).then(|| Self { level: self.level + 1, index: self.index / 2 })
    }

    /// Its two halves at the next finer level.
    pub fn children(self) -> Option<[Self; 2]> {
        let level = self.level.checked_sub(1)?;
        Some([0, 1].map(|half| Self { level, index: self.index * 2 + half }))
    }

    /// The instant whose call path stands for a bin.
    ///
    /// A hash picks one half of the bin, then one half of that, down to a nanosecond. So the instant
    /// is uniform, which makes the picture fair to time; it never falls into step with a loop; and it
    /// is also the sample of a finer bin, so that coarse tiles can be made from fine ones.
    pub fn sample_time(self, bin: usize) -> LocalNs {
        let first = self.index * BINS as u64 + bin as u64;
        (1..=self.level).rev().fold(first, |bin, level| bin * 2 + half(level, bin))
    }

    /// Those of all its bins, a level at a time so that their hashes overlap.
    pub fn sample_times(self) -> [LocalNs; BINS] {
        let mut bins = std::array::from_fn(|bin| self.index * BINS as u64 + bin as u64);
        for level in (1..=self.level).rev() {
            bins.iter_mut().for_each(|bin| *bin = *bin * 2 + half(level, *bin));
        }
        bins
    }

    /// Which half of a bin holds its sample.
    pub(super) fn sampled_half(self, bin: usize) -> usize {
        half(self.level, self.index * BINS as u64 + bin as u64) as usize
    }

    /// Whether this tile lists `span` with its exact times.
    pub fn lists(self, span: &Span) -> bool {
        (span.duration() >= self.listed_from() || !span.finished) && span.touches(self.start(), self.end())
    }

    /// The shortest finished span that is listed: four bins, or any at the finest level.
    pub(super) fn listed_from(self) -> u64 {
        if self.level == 0 { 0 } else { 4 << self.level }
    }

    pub(super) fn head(self, track: TrackId) -> TileHead {
        TileHead { track: track.0.into(), level: self.level.into(), index: self.index.into() }
    }

    pub(crate) fn parse(head: &[u8]) -> Result<(TrackId, Self), Malformed> {
        let (head, _) =
            TileHead::read_from_prefix(head).map_err(|_| Malformed("a tile's head ends early"))?;
        Ok((TrackId(head.track.get()), Self { level: head.level.get(), index: head.index.get() }))
    }
}

fn half(level: u32, bin: u64) -> u64 {
    mix(bin.wrapping_add(u64::from(level).wrapping_mul(0x9e37_79b9_7f4a_7c15))) >> 63
}
