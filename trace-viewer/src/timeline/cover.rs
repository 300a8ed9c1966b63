//! Choosing the tiles to paint: the right ones where they have arrived, and stand-ins elsewhere.

use std::iter::successors;

use trace_core::zoom::TileKey;

use crate::data::{Query, Store};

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
        let source = lineage().take(COARSEST + 1).find(|&key| store.has(query(key)));
        if source != Some(part) {
            store.want(query(part));
        }
        if let Some(source) = source {
            pieces.push(Piece { source, part });
            continue;
        }
        let halves = part.children().into_iter().flatten().filter(|&key| store.has(query(key)));
        pieces.extend(halves.map(|key| Piece { source: key, part: key }));
        if let Some(coarse) = lineage().nth(COARSE) {
            store.want_first(query(coarse));
        }
    }
    pieces
}
