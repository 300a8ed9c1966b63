//! A thread's time since its latest event, by call path.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::event::PathTime;
use crate::base::trie::Node;

/// So many paths are found by looking at each.
const FEW_PATHS: usize = 8;

/// The paths are in the order in which they first had any time, which does not depend on their numbers.
#[derive(Default)]
pub struct Spent {
    times: Vec<PathTime>,
    /// The index in `times` of each path after the first few.
    later_indexes: FxHashMap<Node, u32>,
}

impl Spent {
    #[inline]
    pub fn add(&mut self, path: Node, ns: u64) {
        // A thread with many paths mostly comes back to one that it has had.
        if self.times.len() > FEW_PATHS
            && let Some(&index) = self.later_indexes.get(&path)
        {
            self.times[index as usize].ns += ns;
        } else if let Some(known) = self.times.iter_mut().take(FEW_PATHS).find(|known| known.path == path) {
            known.ns += ns;
        } else {
            if self.times.len() >= FEW_PATHS {
                self.later_indexes.insert(path, self.times.len() as u32);
            }
            self.times.push(PathTime { path, ns });
        }
    }

    #[inline]
    pub fn so_far(&self) -> SmallVec<[PathTime; 2]> {
        SmallVec::from_slice(&self.times)
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.times.len() > FEW_PATHS {
            // Clearing a map takes as long as its room is, which one long stretch may have made large.
            self.later_indexes.shrink_to(2 * self.times.len());
            self.later_indexes.clear();
        }
        self.times.clear();
    }
}
