//! Which tiles are stored, and the one pass that makes them.

use std::io::{self, Write};

use zerocopy::IntoBytes;

use super::sampler::Sampler;
use super::{Tile, TileKey};
use crate::frame::{self, FrameKind};
use crate::read::{Cancel, Track};

/// A tile is stored if it has about this many events, taking each chunk's as evenly spread. Any other tile costs
/// less than that to decode, plus at most the two chunks at its ends. More would make a smaller index, and a
/// slower screen of a thousand ranks.
const STORED_FROM: u64 = 16_384;
/// What reading a chunk costs apart from its events, in events.
const CHUNK_COST: u64 = 256;

pub(super) fn is_stored(track: &Track, key: TileKey) -> bool {
    let mut cost = 0;
    track.chunks_in(key.start(), key.end()).any(|index| {
        let head = &track.chunks()[index].head;
        let (start, end, events) =
            (head.start.get(), head.end.get() + 1, u64::from(head.events.get()) + CHUNK_COST);
        let inside = end.min(key.end()).saturating_sub(start.max(key.start()));
        cost += (u128::from(events) * u128::from(inside) / u128::from(end - start)) as u64;
        cost >= STORED_FROM
    })
}

/// Writes a frame for every tile of `track` that is to be stored.
pub(crate) fn build_pyramid(track: &Track, process: u32, out: &mut impl Write) -> io::Result<()> {
    // An index outlives the work that first needs it, and so must be whole.
    let _whole = Cancel::ignore();
    if is_stored(track, TileKey::ROOT) {
        Pyramid { track, sampler: Sampler::new(track), process, out }.build(TileKey::ROOT)?;
    }
    Ok(())
}

struct Pyramid<'a, W> {
    track: &'a Track,
    sampler: Sampler<'a>,
    process: u32,
    out: W,
}

impl<W: Write> Pyramid<'_, W> {
    fn build(&mut self, key: TileKey) -> io::Result<Tile> {
        if !is_stored(self.track, key) {
            return Ok(self.sampler.tile(key));
        }
        let tile = match key.children() {
            Some([first, second]) => Tile::merge(key, [self.build(first)?, self.build(second)?]),
            None => self.sampler.tile(key),
        };
        let mut bytes = Vec::new();
        frame::append(
            &mut bytes,
            FrameKind::Tile,
            self.process,
            key.head(self.track.meta.id).as_bytes(),
            &tile.encode(),
        );
        self.out.write_all(&bytes)?;
        Ok(tile)
    }
}
