//! Answers "this track, this time range, this many pixels" at a cost set by the pixels.
//!
//! Time is cut into tiles of [`BINS`] bins, at every power-of-two bin width. A tile that covers many
//! events is stored in the index, which `pyramid` builds. Any other tile is made on demand by `tile_maker`, from the
//! few chunks under it. Either way a tile holds the same thing: see [`Tile`]. The way in is `query`.

mod cache;
mod pyramid;
mod query;
mod sweep;
mod tile;
mod tile_bytes;
mod tile_maker;

pub(crate) use pyramid::{Cores, build_pyramid};
pub use tile::{MAX_ROWS, Tile};

pub use crate::format::tile_key::{BINS, TileKey};
