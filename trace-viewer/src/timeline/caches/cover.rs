//! Choosing the tiles to paint: the right ones where they have arrived, and stand-ins elsewhere.

use std::iter::successors;

use trace_core::zoom::{BINS, TileKey};
use trace_source::Query;

use crate::data::Queries;

/// A blank stretch first asks for a tile this many levels coarser, which covers the screen.
const COARSE_LEVELS: usize = 3;
/// Stand-ins are at most this many levels coarser.
const MAX_STAND_IN_LEVELS: usize = 8;
/// About how many tiles make a screen.
const TILES_PER_SCREEN: u64 = 8;

/// The stretch of `part`, painted from the tile `source`, which is `part` or holds it.
#[derive(Clone, Copy)]
pub struct Piece {
    pub source: TileKey,
    pub part: TileKey,
}

/// The pieces that best show `keys` now. It asks for what is missing; `query_for` says how to ask for a key.
pub fn cover(queries: &mut Queries, keys: &[TileKey], query_for: impl Fn(TileKey) -> Query) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for &part in keys {
        let mut candidates = self_and_coarser(part).take(MAX_STAND_IN_LEVELS + 1);
        let source = candidates.find(|&key| queries.touch(&query_for(key)));
        if source != Some(part) {
            queries.want(query_for(part));
        }
        if let Some(source) = source {
            pieces.push(Piece { source, part });
            continue;
        }

        // After zooming out, the two finer tiles may still be here.
        let mut halves_found = 0;
        for half in part.children().into_iter().flatten() {
            if queries.touch(&query_for(half)) {
                pieces.push(Piece { source: half, part: half });
                halves_found += 1;
            }
        }
        if halves_found < 2 {
            queries.note_gap();
        }
        if let Some(coarse) = self_and_coarser(part).nth(COARSE_LEVELS) {
            queries.want_first(query_for(coarse));
        }
    }
    prefetch_stand_ins(queries, keys, query_for);
    pieces
}

fn self_and_coarser(key: TileKey) -> impl Iterator<Item = TileKey> {
    successors(Some(key), |key| key.parent())
}

/// Asks for coarse tiles of the view and of a screen on each side, so that the next move has stand-ins.
fn prefetch_stand_ins(queries: &mut Queries, keys: &[TileKey], query_for: impl Fn(TileKey) -> Query) {
    let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return };
    let screen_ns = first.bin_ns().saturating_mul(TILES_PER_SCREEN * BINS as u64);
    let from = first.start().saturating_sub(screen_ns);
    let to = last.end().saturating_add(screen_ns);
    for key in TileKey::covering(first.level() + COARSE_LEVELS as u32, from, to) {
        queries.prefetch(query_for(key));
    }
}
