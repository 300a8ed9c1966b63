//! Answers "this track, this time range, this many pixels" at a cost set by the pixels.
//!
//! Time is cut into tiles of [`BINS`] bins, at every power-of-two bin width. A tile that covers many
//! events is stored in the index; any other is made on demand from the few chunks under it. Either
//! way it holds the same thing: see [`Tile`].

mod cache;
mod grid;
mod pyramid;
mod sampler;
mod tile;

pub use grid::{BINS, TileKey};
pub(crate) use pyramid::{Cores, build_pyramid};
pub use tile::{MAX_ROWS, Tile};

use crate::RunNs;
use crate::read::{Process, Run, Track, TrackIndex};

impl Track {
    /// One tile. The first that needs a missing index builds it, which reads the whole track.
    pub fn tile(&self, key: TileKey) -> Tile {
        self.stored_tile(key).unwrap_or_else(|| sampler::Sampler::new(self).tile(key))
    }

    /// Tiles that follow one another. No chunk is read twice for them.
    pub fn tiles_at(&self, keys: &[TileKey]) -> Vec<Tile> {
        let mut sampler = sampler::Sampler::new(self);
        keys.iter().map(|&key| self.stored_tile(key).unwrap_or_else(|| sampler.tile(key))).collect()
    }

    fn stored_tile(&self, key: TileKey) -> Option<Tile> {
        let index =
            pyramid::is_stored(self, key).then(|| self.tiles.get_or_init(|| cache::index_of(self)))?;
        // A damaged tile costs time and nothing else: the events are still there.
        Tile::decode(key, &index.get(&key)?.body().ok()?).ok()
    }
}

impl Process {
    /// The tiles that show `from..to` with bins one to two pixels wide.
    pub fn tile_keys(&self, from: RunNs, to: RunNs, pixels: u32) -> Vec<TileKey> {
        let Some((first, last)) = self.extent() else { return Vec::new() };
        let level = TileKey::level_for(to.abs_diff(from), pixels);
        TileKey::covering(level, self.local_from_run(from).max(first), self.local_from_run(to).min(last + 1))
            .collect()
    }
}

impl Run {
    /// For each of `tracks`, the tiles that show `from..to` on so many pixels.
    pub fn zoom(&self, tracks: &[TrackIndex], from: RunNs, to: RunNs, pixels: u32) -> Vec<Vec<Tile>> {
        let tiles = |&index: &TrackIndex| {
            let (process, track) = self.track(index);
            track.tiles_at(&process.tile_keys(from, to, pixels))
        };
        tracks.iter().map(tiles).collect()
    }
}
