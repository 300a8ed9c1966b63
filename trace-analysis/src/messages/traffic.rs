//! Who sends how much to whom.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::Run;

use super::Addresses;
use super::order::{self, Numbered};
use crate::scope::Scope;

/// The messages that are sent in a scope, from one of its ranks to another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// The ranks, which rise, in as many equal blocks as make a side of the matrix.
    pub blocks: Vec<Vec<u32>>,
    /// Messages and their bytes: a row for each sending block, with a cell for each receiving one.
    pub cells: Vec<Vec<[u64; 2]>>,
    /// Those to any other rank.
    pub elsewhere: [u64; 2],
}

fn add(sum: &mut [u64; 2], more: [u64; 2]) {
    *sum = [0, 1].map(|index| sum[index].saturating_add(more[index]));
}

/// The matrix of `scope`, with at most `side` rows. Sums saturate.
pub fn traffic(run: &Run, scope: &Scope, side: usize) -> Traffic {
    let mut ranks: Vec<u32> = run
        .processes()
        .iter()
        .map(|process| process.meta.rank)
        .filter(|&rank| scope.ranks.contains(rank))
        .collect();
    ranks.dedup();
    let size = ranks.len().div_ceil(side.max(1)).max(1);
    let blocks: Vec<Vec<u32>> = ranks.chunks(size).map(Vec::from).collect();
    let block_of = |rank| ranks.binary_search(&rank).map_or(blocks.len(), |place| place / size);
    let addresses = Addresses::of(run);
    let rows = run.processes().par_iter().enumerate().filter_map(|(index, process)| {
        let (window, mut row) = (scope.window(process)?, vec![[0; 2]; blocks.len() + 1]);
        let sent = |one: Numbered| {
            if (window.from..window.to).contains(&one.end.time) {
                add(&mut row[block_of(one.envelope.destination)], [1, one.bytes]);
            }
        };
        order::number(process, index, &addresses[index], sent, |_| {});
        Some((block_of(process.meta.rank), row))
    });
    let (mut cells, mut elsewhere) = (vec![vec![[0; 2]; blocks.len()]; blocks.len()], [0; 2]);
    for (block, row) in rows.collect::<Vec<_>>() {
        cells[block].iter_mut().chain([&mut elsewhere]).zip(row).for_each(|(sum, more)| add(sum, more));
    }
    Traffic { blocks, cells, elsewhere }
}
