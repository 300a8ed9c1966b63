//! What a tile holds, how two make a coarser one, and its bytes.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{BINS, TileKey};
use crate::{Category, Malformed, NameId, Span, TIME_LIMIT, varint};

/// Tiles hold this many levels of nesting, or lanes.
pub const MAX_ROWS: usize = 1024;

/// A stretch of one track at one zoom level.
///
/// Only the paths are samples. The rest is exact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Which stretch.
    pub key: TileKey,
    /// The spans that are wide enough to draw one by one: see [`TileKey::lists`]. They are sorted,
    /// and not clipped to the tile.
    pub spans: Vec<Span>,
    /// For each bin, how many rows hold any part of a span, however short.
    pub depths: Vec<u16>,
    /// For each category that takes any time, the nanoseconds in each bin during which it is
    /// innermost. On a track of intervals, overlapping ones all count.
    pub shares: Vec<(Category, Vec<u64>)>,
    paths: Vec<NameId>,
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

    /// The region in each row at the bin's [`TileKey::sample_time`]. An idle lane is [`NameId::NONE`].
    pub fn path(&self, bin: usize) -> &[NameId] {
        let start = bin.checked_sub(1).map_or(0, |before| self.path_ends[before]);
        &self.paths[start as usize..self.path_ends[bin] as usize]
    }

    /// The number of rows that hold anything.
    pub fn rows(&self) -> usize {
        self.depths.iter().copied().max().unwrap_or(0).into()
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.spans[..]) + size_of_val(&self.paths[..]) + BINS * (6 + 8 * self.shares.len())
    }

    pub(super) fn push_bin(&mut self, path: impl IntoIterator<Item = NameId>, depth: usize) {
        self.set_path(path);
        self.end_bin(depth);
    }

    /// Gives the next bin its path.
    #[inline]
    pub(super) fn set_path(&mut self, path: impl IntoIterator<Item = NameId>) {
        self.paths.extend(path.into_iter().take(MAX_ROWS));
    }

    #[inline]
    pub(super) fn end_bin(&mut self, depth: usize) {
        self.path_ends.push(self.paths.len() as u32);
        self.depths.push(depth.min(MAX_ROWS) as u16);
    }

    #[inline]
    pub(super) fn add_share(&mut self, category: Category, bin: usize, ns: u64) {
        if ns > 0 {
            self.add_some_share(category, bin, ns);
        }
    }

    fn add_some_share(&mut self, category: Category, bin: usize, ns: u64) {
        let at = self.shares.partition_point(|(other, _)| *other < category);
        if self.shares.get(at).is_none_or(|(other, _)| *other != category) {
            self.shares.insert(at, (category, vec![0; BINS]));
        }
        let share = &mut self.shares[at].1[bin];
        *share = share.saturating_add(ns);
    }

    /// Keeps those of `spans` that belong in this tile.
    pub(super) fn set_spans(&mut self, mut spans: Vec<Span>) {
        spans.retain(|span| (span.depth as usize) < MAX_ROWS && self.key.lists(span));
        spans.sort_unstable();
        spans.dedup_by(|later, kept| {
            // A span that never ends is known up to a later time after lost chunks than before them.
            let same = later == kept || (!kept.finished && *later == Span { end: later.end, ..*kept });
            if same {
                kept.end = later.end;
            }
            same
        });
        self.spans = spans;
    }

    /// The tile made of these two halves.
    pub(super) fn merge(key: TileKey, halves: [Self; 2]) -> Self {
        let mut tile = Self::new(key);
        for bin in 0..BINS {
            let (half, first) = (&halves[bin * 2 / BINS], bin * 2 % BINS);
            let depth = half.depths[first].max(half.depths[first + 1]);
            tile.push_bin(half.path(first + key.sampled_half(bin)).iter().copied(), depth.into());
            for (category, ns) in &half.shares {
                tile.add_share(*category, bin, ns[first].saturating_add(ns[first + 1]));
            }
        }
        tile.set_spans(halves.into_iter().flat_map(|half| half.spans).collect());
        tile
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut put = |value: u64| varint::put(&mut out, value);
        self.depths.iter().for_each(|&depth| put(depth.into()));
        let mut previous: &[NameId] = &[];
        for path in (0..BINS).map(|bin| self.path(bin)) {
            let kept = path.iter().zip(previous).take_while(|(a, b)| a == b).count();
            put(kept as u64);
            put((path.len() - kept) as u64);
            path[kept..].iter().for_each(|name| put(name.0.into()));
            previous = path;
        }
        put(self.shares.len() as u64);
        for (category, ns) in &self.shares {
            put(*category as u64);
            ns.iter().for_each(|&ns| put(ns));
        }
        put(self.spans.len() as u64);
        let mut previous = self.key.start();
        for span in &self.spans {
            put(u64::from(span.depth) << 1 | u64::from(span.finished));
            put(span.name.0.into());
            put(varint::zigzag(span.start as i64 - previous as i64));
            put(span.duration());
            previous = span.end;
        }
        out
    }

    pub(super) fn decode(key: TileKey, bytes: &[u8]) -> Result<Self, Malformed> {
        const BAD: Malformed = Malformed("a tile contradicts itself");
        let mut at = 0;
        let mut take = || varint::take(bytes, &mut at);
        let depths = (0..BINS).map(|_| take()).collect::<Result<Vec<u64>, _>>()?;
        let mut tile = Self::new(key);
        let mut path = Vec::new();
        for depth in depths {
            path.truncate(take()? as usize);
            for _ in 0..take()? {
                path.push(NameId(take()? as u32));
            }
            if path.len() as u64 > depth {
                return Err(BAD);
            }
            tile.push_bin(path.iter().copied(), depth as usize);
        }
        for _ in 0..take()? {
            let category = Category::from_code(take()? as u32);
            for bin in 0..BINS {
                tile.add_share(category, bin, take()?);
            }
        }
        let mut spans = Vec::new();
        let mut end = key.start();
        for _ in 0..take()? {
            let (row, name) = (take()?, NameId(take()? as u32));
            let start = end.checked_add_signed(varint::unzigzag(take()?)).ok_or(BAD)?;
            end = start.checked_add(take()?).filter(|&end| end < TIME_LIMIT).ok_or(BAD)?;
            spans.push(Span { depth: (row >> 1) as u32, start, end, name, finished: row & 1 == 1 });
        }
        tile.set_spans(spans);
        Ok(tile)
    }
}

/// A tile travels as it is stored.
impl Serialize for Tile {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.key, self.encode()).serialize(out)
    }
}

impl<'a> Deserialize<'a> for Tile {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        let (key, bytes) = <(TileKey, Vec<u8>)>::deserialize(from)?;
        let tile = if key.is_valid() { Self::decode(key, &bytes) } else { Err(Malformed("no such tile")) };
        tile.map_err(serde::de::Error::custom)
    }
}
