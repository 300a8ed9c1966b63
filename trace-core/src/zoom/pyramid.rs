//! Which tiles are stored, and the one pass that makes them.
//!
//! A tile's *cost* is about the number of events that must be decoded to make it. The stored tiles form a pyramid:
//! the finest are made from events, and each coarser one by merging its two halves.

use std::io::{self, Write};

use rayon::prelude::*;
use zerocopy::IntoBytes;

use super::tile::Tile;
use super::tile_maker::TileMaker;
use crate::format::frame::{self, FrameKind};
use crate::format::tile_key::TileKey;
use crate::read::Track;

/// A tile is stored if it costs this much. Any other tile takes less than that to decode, plus at most the two
/// chunks at its ends. A higher bar would make a smaller index, and a slower screen of a thousand ranks.
const MIN_STORED_COST: u64 = 16_384;
/// What reading a chunk costs apart from its events.
const CHUNK_COST: u64 = 256;
/// A tile that costs less than this is built on one core, with all tiles that lie under it.
const MAX_SUBTREE_COST: u64 = 1 << 21;
/// Each core builds this many subtrees before any is written, which bounds the frames in memory.
const SUBTREES_PER_CORE: usize = 32;

pub(super) fn is_stored(track: &Track, key: TileKey) -> bool {
    costs_at_least(track, key, MIN_STORED_COST)
}

/// Whether a tile costs `threshold` or more, taking each chunk's events as evenly spread over the chunk's time.
fn costs_at_least(track: &Track, key: TileKey, threshold: u64) -> bool {
    let mut cost = 0;
    for index in track.chunks_in(key.start(), key.end()) {
        let head = &track.chunks()[index].head;
        let start = head.start.get();
        let end = head.end.get() + 1;
        let chunk_cost = u64::from(head.events.get()) + CHUNK_COST;
        let ns_in_tile = end.min(key.end()).saturating_sub(start.max(key.start()));
        cost += (u128::from(chunk_cost) * u128::from(ns_in_tile) / u128::from(end - start)) as u64;
        if cost >= threshold {
            return true;
        }
    }
    false
}

/// Where an index is built.
#[derive(Clone, Copy)]
pub(crate) enum Cores {
    /// On the calling thread, which may hold locks that rayon's other work needs.
    One,
    /// On rayon's threads.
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
    pyramid.list_subtrees(TileKey::ROOT, &mut keys);
    let build = |&key: &TileKey| pyramid.build_subtree(key);
    let mut subtrees: Box<dyn Iterator<Item = Subtree>> = match cores {
        Cores::All if keys.len() > 1 => {
            let rounds = keys.chunks(SUBTREES_PER_CORE * rayon::current_num_threads());
            Box::new(rounds.flat_map(|round| round.par_iter().with_max_len(1).map(build).collect::<Vec<_>>()))
        }
        _ => Box::new(keys.iter().map(build)),
    };
    pyramid.write_from(TileKey::ROOT, &mut subtrees, out)?;
    Ok(())
}

/// A part of the pyramid that one core builds.
struct Subtree {
    top: Tile,
    /// The frames of all stored tiles from `top` down.
    frames: Vec<u8>,
}

struct Pyramid<'a> {
    track: &'a Track,
    /// The number in its file of the track's process.
    process: u32,
}

impl Pyramid<'_> {
    /// The halves of a tile that costs too much to be one subtree.
    fn halves_above_subtrees(&self, key: TileKey) -> Option<[TileKey; 2]> {
        let halves = key.children()?;
        costs_at_least(self.track, key, MAX_SUBTREE_COST).then_some(halves)
    }

    /// Adds to `tops` the top tile of each subtree under `key`, in time order.
    fn list_subtrees(&self, key: TileKey, tops: &mut Vec<TileKey>) {
        match self.halves_above_subtrees(key) {
            Some([first, second]) => {
                self.list_subtrees(first, tops);
                self.list_subtrees(second, tops);
            }
            None => tops.push(key),
        }
    }

    /// Writes the subtrees under `key` and the tiles above them, and returns the tile at `key`.
    /// The subtrees must come in the order of [`Pyramid::list_subtrees`].
    fn write_from(
        &self,
        key: TileKey,
        subtrees: &mut dyn Iterator<Item = Subtree>,
        out: &mut impl Write,
    ) -> io::Result<Tile> {
        let Some([first, second]) = self.halves_above_subtrees(key) else {
            let subtree = subtrees.next().expect("every subtree is listed");
            out.write_all(&subtree.frames)?;
            return Ok(subtree.top);
        };
        let first_half = self.write_from(first, subtrees, out)?;
        let second_half = self.write_from(second, subtrees, out)?;
        let tile = Tile::merge(key, [first_half, second_half]);
        let mut frame = Vec::new();
        self.append_frame(&tile, &mut frame);
        out.write_all(&frame)?;
        Ok(tile)
    }

    fn build_subtree(&self, key: TileKey) -> Subtree {
        let mut frames = Vec::new();
        let top = self.build_tile(key, &mut TileMaker::new(self.track), &mut frames);
        Subtree { top, frames }
    }

    /// Makes a tile, and appends to `frames` every stored tile from that one down.
    fn build_tile(&self, key: TileKey, maker: &mut TileMaker, frames: &mut Vec<u8>) -> Tile {
        if !is_stored(self.track, key) {
            return maker.make(key);
        }
        let tile = match key.children() {
            Some([first, second]) if is_stored(self.track, first) || is_stored(self.track, second) => {
                let first_half = self.build_tile(first, maker, frames);
                let second_half = self.build_tile(second, maker, frames);
                Tile::merge(key, [first_half, second_half])
            }
            // One tile from the events costs half of what its two halves would.
            _ => maker.make(key),
        };
        self.append_frame(&tile, frames);
        tile
    }

    fn append_frame(&self, tile: &Tile, frames: &mut Vec<u8>) {
        let head = tile.key.head(self.track.meta.id);
        frame::append(frames, FrameKind::Tile, self.process, head.as_bytes(), &tile.encode());
    }
}
