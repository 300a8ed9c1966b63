//! The waits so far, summed by what caused them.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::TrackIndex;

use super::kind::WaitKind;
use crate::base::RankBlocks;
use crate::base::sums::add;
use crate::base::trie::Node;

/// The waits of so many ranks are kept for each pair of them.
pub const MOST_PAIRED_RANKS: u32 = 256;

/// Small causes are joined once there are this many sums, and twice as many as the last joining left.
const MANY_SUMS: usize = 1 << 18;

/// One wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// The part of the wait that the finding's cause is charged with.
    pub lost_ns: u64,
    /// The rank that waited.
    pub rank: u32,
    /// The rank that was waited for, which may itself have been waiting for the cause.
    pub awaited_rank: u32,
    /// The thread or stream that waited.
    pub track: TrackIndex,
    /// The thread or stream that was waited for.
    pub awaited: TrackIndex,
    /// When the wait began.
    pub from: RunNs,
    /// When the wait ended.
    pub to: RunNs,
}

/// What the waits that are summed together have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChargeKey {
    pub kind: WaitKind,
    pub waiting_path: Node,
    pub cause_rank: u32,
    pub cause_path: Node,
}

/// The waits of the ranks in scope.
#[derive(Default)]
pub struct Charges {
    pub lost_ns: FxHashMap<ChargeKey, u64>,
    /// By kind and causing rank, the wait with the largest part that is due to that rank.
    pub worst: FxHashMap<(WaitKind, u32), Instance>,
    /// The waits between ranks, by the causing rank and the waiting one, if both are below [`MOST_PAIRED_RANKS`].
    pub ns_by_pair: FxHashMap<[u32; 2], u64>,
    /// By waiting rank.
    pub waited_ns: FxHashMap<u32, u64>,
    /// The waits between ranks by whom they are for, if those are wanted.
    pub by_awaited: Option<PairWaits>,
    /// How many sums the last joining left in `lost_ns`.
    joined_count: usize,
}

impl Charges {
    /// Whether it is time for [`Charges::join_small_causes`]. Every path of every rank may cause some wait.
    pub fn has_too_many(&self) -> bool {
        self.lost_ns.len() >= MANY_SUMS.max(2 * self.joined_count)
    }

    /// Moves the smaller half of the sums to the cause path `small_paths`. Each keeps its kind, its waiting path and its rank.
    pub fn join_small_causes(&mut self, small_paths: Node) {
        let mut sums = Vec::from_iter(self.lost_ns.values().copied());
        let middle = sums.len() / 2;
        let (_, &mut median_ns, _) = sums.select_nth_unstable(middle);
        let small = Vec::from_iter(self.lost_ns.extract_if(|_, ns| *ns <= median_ns));
        for (key, ns) in small {
            add(self.lost_ns.entry(ChargeKey { cause_path: small_paths, ..key }).or_default(), ns);
        }
        self.joined_count = self.lost_ns.len();
    }
}

/// The waits between blocks of ranks.
pub struct PairWaits {
    blocks: RankBlocks,
    /// A row for each block that is waited for, with a cell for each that waits.
    pub ns: Vec<Vec<u64>>,
}

impl PairWaits {
    pub fn new(blocks: RankBlocks) -> Self {
        Self { ns: vec![vec![0; blocks.count()]; blocks.count()], blocks }
    }

    /// Adds a wait, if both its ranks are in a block.
    pub fn add(&mut self, awaited_rank: u32, waiting_rank: u32, ns: u64) {
        if let Some(row) = self.blocks.block_of(awaited_rank)
            && let Some(column) = self.blocks.block_of(waiting_rank)
        {
            add(&mut self.ns[row][column], ns);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn countless_causes_take_bounded_room_and_keep_their_sums_and_the_large_one() {
        const SMALL_PATHS: Node = 1;
        const LARGE_PATH: Node = 2;
        let key = |cause_rank, cause_path| ChargeKey {
            kind: WaitKind::LateSender,
            waiting_path: 0,
            cause_rank,
            cause_path,
        };
        let mut charges = Charges::default();
        for path in 10..1_000_010 {
            charges.lost_ns.insert(key(path % 2, path), 3);
            add(charges.lost_ns.entry(key(0, LARGE_PATH)).or_default(), 5);
            if charges.has_too_many() {
                charges.join_small_causes(SMALL_PATHS);
            }
        }
        assert!(charges.lost_ns.len() < MANY_SUMS);
        assert_eq!(charges.lost_ns[&key(0, LARGE_PATH)], 5_000_000);
        let of_rank_1 = charges.lost_ns.iter().filter(|(key, _)| key.cause_rank == 1);
        assert_eq!(of_rank_1.map(|(_, ns)| ns).sum::<u64>(), 1_500_000);
    }
}
