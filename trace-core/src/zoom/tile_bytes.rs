//! A tile's bytes, in a file and on the wire: its depths, paths, shares and spans, all as varints.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::tile::Tile;
use crate::format::tile_key::{BINS, TileKey};
use crate::format::varint;
use crate::model::zigzag::{unzigzag, zigzag};
use crate::{Category, Malformed, NameId, Span, TIME_LIMIT};

const CONTRADICTION: Malformed = Malformed("a tile contradicts itself");

/// Reads a tile's varints in turn.
struct VarintReader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl VarintReader<'_> {
    #[inline]
    fn take(&mut self) -> Result<u64, Malformed> {
        varint::take(self.bytes, &mut self.at)
    }
}

impl Tile {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for &depth in &self.depths {
            varint::put(&mut out, depth.into());
        }
        self.encode_paths(&mut out);
        self.encode_shares(&mut out);
        self.encode_spans(&mut out);
        out
    }

    /// Writes each path as the number of names that it keeps from the path before, and then the names that it adds.
    fn encode_paths(&self, out: &mut Vec<u8>) {
        let mut previous: &[NameId] = &[];
        for bin in 0..BINS {
            let path = self.path(bin);
            let kept = path.iter().zip(previous).take_while(|(name, before)| name == before).count();
            varint::put(out, kept as u64);
            varint::put(out, (path.len() - kept) as u64);
            for name in &path[kept..] {
                varint::put(out, name.0.into());
            }
            previous = path;
        }
    }

    fn encode_shares(&self, out: &mut Vec<u8>) {
        varint::put(out, self.shares.len() as u64);
        for (category, shares) in &self.shares {
            varint::put(out, *category as u64);
            for &ns in shares {
                varint::put(out, ns);
            }
        }
    }

    fn encode_spans(&self, out: &mut Vec<u8>) {
        varint::put(out, self.spans.len() as u64);
        let mut previous_end = self.key.start();
        for span in &self.spans {
            varint::put(out, u64::from(span.depth) << 1 | u64::from(span.finished));
            varint::put(out, span.name.0.into());
            varint::put(out, zigzag(span.start as i64 - previous_end as i64));
            varint::put(out, span.duration());
            previous_end = span.end;
        }
    }

    pub(super) fn decode(key: TileKey, bytes: &[u8]) -> Result<Self, Malformed> {
        let mut input = VarintReader { bytes, at: 0 };
        let mut tile = Self::new(key);
        tile.decode_bins(&mut input)?;
        tile.decode_shares(&mut input)?;
        tile.decode_spans(&mut input)?;
        Ok(tile)
    }

    /// Reads the depths and the paths.
    fn decode_bins(&mut self, input: &mut VarintReader) -> Result<(), Malformed> {
        let mut depths = [0; BINS];
        for depth in &mut depths {
            *depth = input.take()?;
        }
        let mut path = Vec::new();
        for depth in depths {
            let kept = input.take()?;
            let added = input.take()?;
            path.truncate(kept as usize);
            for _ in 0..added {
                path.push(NameId(input.take()? as u32));
            }
            if path.len() as u64 > depth {
                return Err(CONTRADICTION);
            }
            self.push_bin(path.iter().copied(), depth as usize);
        }
        Ok(())
    }

    fn decode_shares(&mut self, input: &mut VarintReader) -> Result<(), Malformed> {
        let category_count = input.take()?;
        for _ in 0..category_count {
            let category = Category::from_code(input.take()? as u32);
            for bin in 0..BINS {
                self.add_share(category, bin, input.take()?);
            }
        }
        Ok(())
    }

    fn decode_spans(&mut self, input: &mut VarintReader) -> Result<(), Malformed> {
        let span_count = input.take()?;
        let mut spans = Vec::new();
        let mut previous_end = self.key.start();
        for _ in 0..span_count {
            let row_and_finished = input.take()?;
            let name = NameId(input.take()? as u32);
            let start = previous_end.checked_add_signed(unzigzag(input.take()?)).ok_or(CONTRADICTION)?;
            let end = start.saturating_add(input.take()?);
            if end >= TIME_LIMIT {
                return Err(CONTRADICTION);
            }
            let depth = (row_and_finished >> 1) as u32;
            spans.push(Span { depth, start, end, name, finished: row_and_finished & 1 == 1 });
            previous_end = end;
        }
        self.set_spans(spans);
        Ok(())
    }
}

/// A tile travels between machines as its key and the bytes that a file would store.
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
