//! Ranks in equal blocks, so that a picture of any number of them has a bounded size.

use trace_core::read::Run;

use super::ranks::Ranks;

/// Some ranks of a run, cut into equal blocks.
pub struct RankBlocks {
    ranks: Vec<u32>,
    size: usize,
}

impl RankBlocks {
    /// The ranks of `run` that are `wanted`, in at most `max_count` blocks.
    pub fn new(run: &Run, wanted: &Ranks, max_count: usize) -> Self {
        let mut ranks: Vec<u32> = run.processes().iter().map(|process| process.meta.rank).collect();
        ranks.retain(|&rank| wanted.contains(rank));
        ranks.dedup();
        let size = ranks.len().div_ceil(max_count.max(1)).max(1);
        Self { ranks, size }
    }

    /// How many blocks there are.
    pub fn count(&self) -> usize {
        self.ranks.len().div_ceil(self.size)
    }

    /// The index of the block that has `rank`, if any has.
    pub fn block_of(&self, rank: u32) -> Option<usize> {
        let index = self.ranks.binary_search(&rank).ok()?;
        Some(index / self.size)
    }

    /// The ranks of each block, rising.
    pub fn to_lists(&self) -> Vec<Vec<u32>> {
        self.ranks.chunks(self.size).map(Vec::from).collect()
    }
}
