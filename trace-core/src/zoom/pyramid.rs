//! Which tiles are stored, and the one pass that makes them.

use std::io::{self, Write};

use rayon::prelude::*;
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

/// Tiles that cost less than this are each built on one core, with all that lie under them.
const PIECE: u64 = 1 << 21;

pub(super) fn is_stored(track: &Track, key: TileKey) -> bool {
    costs(track, key, STORED_FROM)
}

fn costs(track: &Track, key: TileKey, at_least: u64) -> bool {
    let mut cost = 0;
    track.chunks_in(key.start(), key.end()).any(|index| {
        let head = &track.chunks()[index].head;
        let (start, end, events) =
            (head.start.get(), head.end.get() + 1, u64::from(head.events.get()) + CHUNK_COST);
        let inside = end.min(key.end()).saturating_sub(start.max(key.start()));
        cost += (u128::from(events) * u128::from(inside) / u128::from(end - start)) as u64;
        cost >= at_least
    })
}

/// Where an index is built.
#[derive(Clone, Copy)]
pub(crate) enum Cores {
    /// On the calling thread, which may hold locks that rayon's other work needs.
    One,
    All,
}

/// Writes a frame for every tile of `track` that is to be stored. The bytes do not depend on `cores`.
pub(crate) fn build_pyramid(
    track: &Track,
    process: u32,
    cores: Cores,
    out: &mut impl Write,
) -> io::Result<()> {
    if !is_stored(track, TileKey::ROOT) {
        return Ok(());
    }
    let pyramid = Pyramid { track, process };
    let mut keys = Vec::new();
    pyramid.list_pieces(TileKey::ROOT, &mut keys);
    let build = |&key: &TileKey| {
        // An index outlives the work that first needs it, and so must be whole.
        let (_whole, mut frames) = (Cancel::ignore(), Vec::new());
        (pyramid.build(key, &mut Sampler::new(track), &mut frames), frames)
    };
    // A few at a time, which bounds the frames in memory.
    let mut pieces: Box<dyn Iterator<Item = Piece>> = match cores {
        Cores::All if keys.len() > 1 => Box::new(
            keys.chunks(32 * rayon::current_num_threads())
                .flat_map(|keys| keys.par_iter().with_max_len(1).map(build).collect::<Vec<_>>()),
        ),
        _ => Box::new(keys.iter().map(build)),
    };
    pyramid.join(TileKey::ROOT, &mut pieces, out).map(drop)
}

/// A tile, and the frames of all that are stored from it down.
type Piece = (Tile, Vec<u8>);

struct Pyramid<'a> {
    track: &'a Track,
    process: u32,
}

impl Pyramid<'_> {
    fn split(&self, key: TileKey) -> Option<[TileKey; 2]> {
        key.children().filter(|_| costs(self.track, key, PIECE))
    }

    fn list_pieces(&self, key: TileKey, keys: &mut Vec<TileKey>) {
        match self.split(key) {
            Some(halves) => halves.into_iter().for_each(|half| self.list_pieces(half, keys)),
            None => keys.push(key),
        }
    }

    /// Writes the pieces under `key`, which come in the order of [`Pyramid::list_pieces`], and the tiles above them.
    fn join(
        &self,
        key: TileKey,
        pieces: &mut dyn Iterator<Item = Piece>,
        out: &mut impl Write,
    ) -> io::Result<Tile> {
        let (tile, frames) = match self.split(key) {
            Some([first, second]) => {
                let halves = [self.join(first, pieces, out)?, self.join(second, pieces, out)?];
                let mut frame = Vec::new();
                (self.store(Tile::merge(key, halves), &mut frame), frame)
            }
            None => pieces.next().expect("every piece is listed"),
        };
        out.write_all(&frames).map(|()| tile)
    }

    fn build(&self, key: TileKey, sampler: &mut Sampler, frames: &mut Vec<u8>) -> Tile {
        if !is_stored(self.track, key) {
            return sampler.tile(key);
        }
        // One tile from the events costs half of what its two halves would.
        let tile =
            match key.children().filter(|halves| halves.iter().any(|&half| is_stored(self.track, half))) {
                Some(halves) => Tile::merge(key, halves.map(|half| self.build(half, sampler, frames))),
                None => sampler.tile(key),
            };
        self.store(tile, frames)
    }

    fn store(&self, tile: Tile, frames: &mut Vec<u8>) -> Tile {
        let head = tile.key.head(self.track.meta.id);
        frame::append(frames, FrameKind::Tile, self.process, head.as_bytes(), &tile.encode());
        tile
    }
}
