//! Choosing the tiles to paint: the right ones where they have arrived, and stand-ins elsewhere.

use std::iter::successors;

use trace_core::zoom::{BINS, TileKey};
use trace_query::Query;

use crate::data::Store;

/// A blank stretch first asks for a tile this many levels coarser, which covers the screen.
const COARSE: usize = 3;
/// Stand-ins are at most this many levels coarser.
const COARSEST: usize = 8;

/// The stretch of `part`, painted from the tile `source`, which is `part` or holds it.
#[derive(Clone, Copy)]
pub struct Piece {
    pub source: TileKey,
    pub part: TileKey,
}

/// The pieces that best show `keys` now. It asks for what is missing.
pub fn cover(store: &mut Store, keys: &[TileKey], query: impl Fn(TileKey) -> Query) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for &part in keys {
        let lineage = || successors(Some(part), |key| key.parent());
        let source = lineage().take(COARSEST + 1).find(|&key| store.has(&query(key)));
        if source != Some(part) {
            store.want(query(part));
        }
        if let Some(source) = source {
            pieces.push(Piece { source, part });
            continue;
        }
        let halves = part.children().into_iter().flatten().filter(|&key| store.has(&query(key)));
        let before = pieces.len();
        pieces.extend(halves.map(|key| Piece { source: key, part: key }));
        store.has_gaps |= pieces.len() < before + 2;
        if let Some(coarse) = lineage().nth(COARSE) {
            store.want_first(query(coarse));
        }
    }
    // Coarse tiles of the view and of a screen on each side, so that the next move has stand-ins.
    if let Some((first, last)) = keys.first().zip(keys.last()) {
        let reach = first.bin_ns().saturating_mul(8 * BINS as u64);
        let around = TileKey::covering(
            first.level() + COARSE as u32,
            first.start().saturating_sub(reach),
            last.end().saturating_add(reach),
        );
        around.for_each(|key| store.want_spare(query(key)));
    }
    pieces
}
