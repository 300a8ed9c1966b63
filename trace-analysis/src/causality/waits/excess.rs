//! How much more time one rank has spent on something than the other ranks have on average.

use std::collections::BTreeMap;

/// The time of all ranks together, by function or by line.
pub struct AllRanks<Key> {
    ns_by_key: BTreeMap<Key, u64>,
    other_ranks: u64,
}

impl<Key: Ord> AllRanks<Key> {
    /// `times` are the sums of one rank and of `other_ranks` more.
    pub fn new(times: impl Iterator<Item = (Key, u64)>, other_ranks: u64) -> Self {
        Self { ns_by_key: times.collect(), other_ranks: other_ranks.max(1) }
    }

    /// By how much that one rank's `own_ns` for `key` is more than the other ranks' mean.
    pub fn excess_ns(&self, key: &Key, own_ns: u64) -> u64 {
        let others_ns = self.ns_by_key.get(key).map_or(0, |ns| ns.saturating_sub(own_ns));
        own_ns.saturating_sub(others_ns / self.other_ranks)
    }
}
