//! The zoom queries of a track, a process and a run.

use super::tile::Tile;
use super::tile_maker::TileMaker;
use super::{cache, pyramid};
use crate::RunNs;
use crate::format::tile_key::TileKey;
use crate::read::{Process, Run, Track, TrackIndex};

impl Track {
    /// One tile. The first query that needs a missing index builds that index, which reads the whole track.
    ///
    /// Tiles are whole even on a thread whose work is cancelled, so a caller may always keep them.
    pub fn tile(&self, key: TileKey) -> Tile {
        self.stored_tile(key).unwrap_or_else(|| TileMaker::new(self).make(key))
    }

    /// Tiles that follow one another in time. No chunk is read twice for them.
    pub fn tiles_at(&self, keys: &[TileKey]) -> Vec<Tile> {
        let mut maker = TileMaker::new(self);
        let mut tiles = Vec::with_capacity(keys.len());
        for &key in keys {
            tiles.push(self.stored_tile(key).unwrap_or_else(|| maker.make(key)));
        }
        tiles
    }

    /// The tile from the index. A damaged tile gives `None`, and so costs only time: the events are still there.
    fn stored_tile(&self, key: TileKey) -> Option<Tile> {
        if !pyramid::is_stored(self, key) {
            return None;
        }
        let index = self.tiles.get_or_init(|| cache::load_or_build_index(self));
        let body = index.get(&key)?.body().ok()?;
        Tile::decode(key, &body).ok()
    }
}

impl Process {
    /// The tiles that show `from..to` with bins one to two pixels wide.
    pub fn tile_keys(&self, from: RunNs, to: RunNs, pixels: u32) -> Vec<TileKey> {
        let Some((first_event, horizon)) = self.extent() else { return Vec::new() };
        let level = TileKey::level_for(to.abs_diff(from), pixels);
        let local_from = self.local_from_run(from).max(first_event);
        let local_to = self.local_from_run(to).min(horizon + 1);
        TileKey::covering(level, local_from, local_to).collect()
    }
}

impl Run {
    /// For each of `tracks`, the tiles that show `from..to` on so many pixels.
    pub fn zoom(&self, tracks: &[TrackIndex], from: RunNs, to: RunNs, pixels: u32) -> Vec<Vec<Tile>> {
        let mut tiles = Vec::with_capacity(tracks.len());
        for &index in tracks {
            let (process, track) = self.track(index);
            tiles.push(track.tiles_at(&process.tile_keys(from, to, pixels)));
        }
        tiles
    }
}
