//! What a tile holds, and how two tiles make a coarser one.

use crate::format::tile_key::{BINS, TileKey};
use crate::{Category, NameId, Span};

/// Tiles hold this many levels of nesting, or lanes.
pub const MAX_ROWS: usize = 1024;

/// One track over a range of time, at one zoom level. A *row* is a depth on a thread, and a lane elsewhere.
///
/// The paths are snapshots of single instants. The rest is exact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Which range of time, at which level.
    pub key: TileKey,
    /// The spans that are wide enough to draw one by one: see [`TileKey::lists`]. They are sorted,
    /// and not clipped to the tile.
    pub spans: Vec<Span>,
    /// For each bin, how many rows hold any part of a span, however short.
    pub depths: Vec<u16>,
    /// For each category that takes any time, the nanoseconds in each bin during which that category is
    /// innermost. On a track of intervals, overlapping intervals all count.
    pub shares: Vec<(Category, Vec<u64>)>,
    /// The paths of all bins, one after another.
    paths: Vec<NameId>,
    /// For each bin, where its path ends in `paths`.
    path_ends: Vec<u32>,
}

impl Tile {
    /// A tile without bins, to be filled by [`Tile::push_bin`].
    pub(super) fn new(key: TileKey) -> Self {
        Self {
            key,
            spans: Vec::new(),
            depths: Vec::with_capacity(BINS),
            shares: Vec::new(),
            paths: Vec::new(),
            path_ends: Vec::with_capacity(BINS),
        }
    }

    /// The region in each row at the bin's [`TileKey::snapshot_time`]. An idle lane is [`NameId::NONE`].
    pub fn path(&self, bin: usize) -> &[NameId] {
        let start = if bin == 0 { 0 } else { self.path_ends[bin - 1] };
        &self.paths[start as usize..self.path_ends[bin] as usize]
    }

    /// The number of rows that hold anything.
    pub fn rows(&self) -> usize {
        self.depths.iter().copied().max().unwrap_or(0).into()
    }

    /// Roughly the memory that the tile takes.
    pub fn bytes(&self) -> usize {
        // Each bin has a depth, the end of its path, and a share for each category.
        let bytes_per_bin = size_of::<u16>() + size_of::<u32>() + size_of::<u64>() * self.shares.len();
        size_of_val(&self.spans[..]) + size_of_val(&self.paths[..]) + BINS * bytes_per_bin
    }

    /// Adds the next bin.
    pub(super) fn push_bin(&mut self, path: impl IntoIterator<Item = NameId>, depth: usize) {
        self.set_path(path);
        self.end_bin(depth);
    }

    /// Gives the next bin its path.
    #[inline]
    pub(super) fn set_path(&mut self, path: impl IntoIterator<Item = NameId>) {
        self.paths.extend(path.into_iter().take(MAX_ROWS));
    }

    /// Completes the next bin, with the path that it has been given, if any.
    #[inline]
    pub(super) fn end_bin(&mut self, depth: usize) {
        self.path_ends.push(self.paths.len() as u32);
        self.depths.push(depth.min(MAX_ROWS) as u16);
    }

    /// Adds `ns` to a category's share of a bin.
    #[inline]
    pub(super) fn add_share(&mut self, category: Category, bin: usize, ns: u64) {
        if ns > 0 {
            self.add_nonzero_share(category, bin, ns);
        }
    }

    fn add_nonzero_share(&mut self, category: Category, bin: usize, ns: u64) {
        let at = self.shares.partition_point(|(other, _)| *other < category);
        if self.shares.get(at).is_none_or(|(other, _)| *other != category) {
            self.shares.insert(at, (category, vec![0; BINS]));
        }
        let (_, shares) = &mut self.shares[at];
        shares[bin] = shares[bin].saturating_add(ns);
    }

    /// Sets the tile's spans to those of `spans` that the tile lists, each once.
    pub(super) fn set_spans(&mut self, mut spans: Vec<Span>) {
        spans.retain(|span| (span.depth as usize) < MAX_ROWS && self.key.lists(span));
        spans.sort_unstable();
        spans.dedup_by(|later, kept| {
            // A span that never ends is known up to a later time after lost chunks than before them.
            let is_same_span =
                later == kept || (!kept.finished && *later == Span { end: later.end, ..*kept });
            if is_same_span {
                kept.end = later.end;
            }
            is_same_span
        });
        self.spans = spans;
    }

    /// The tile made of these two halves.
    pub(super) fn merge(key: TileKey, halves: [Self; 2]) -> Self {
        let mut tile = Self::new(key);
        for bin in 0..BINS {
            // The bin covers the bins `first` and `first + 1` of one half.
            let half = &halves[bin * 2 / BINS];
            let first = bin * 2 % BINS;
            let depth = half.depths[first].max(half.depths[first + 1]);
            let path = half.path(first + key.half_with_snapshot(bin));
            tile.push_bin(path.iter().copied(), depth.into());
            for (category, ns) in &half.shares {
                tile.add_share(*category, bin, ns[first].saturating_add(ns[first + 1]));
            }
        }
        tile.set_spans(halves.into_iter().flat_map(|half| half.spans).collect());
        tile
    }
}
