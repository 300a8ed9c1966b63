//! A tree whose branches are labelled with numbers. Each node stands for the sequence of labels that leads to it.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A node's number, which is higher than its parent's.
pub type Node = u32;

/// The empty sequence.
pub const ROOT: Node = 0;

/// How many children the cache holds.
const CACHE_SLOTS: usize = 4096;
/// Spreads the parents over the cache. Labels are small and dense, so they need no mixing.
const PARENT_STRIDE: u32 = 0x9e5;

/// How a node hangs in the tree.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Branch {
    pub parent: Node,
    pub label: u32,
}

impl Branch {
    /// Both fields in one word, which is compared and hashed at once.
    #[inline]
    fn key(self) -> u64 {
        u64::from(self.parent) << 32 | u64::from(self.label)
    }
}

#[derive(Clone, Copy)]
struct CachedChild {
    key: u64,
    node: Node,
}

/// A tree that only grows. Its indexes are not serialised, so one that was received can be read and must not grow.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trie {
    /// By node.
    branches: Vec<Branch>,
    /// By [`Branch::key`].
    #[serde(skip)]
    children: FxHashMap<u64, Node>,
    /// A direct-mapped cache of `children`. It spares nearly every call the map's search.
    #[serde(skip)]
    cache: Vec<CachedChild>,
}

impl Default for Trie {
    fn default() -> Self {
        Self {
            branches: vec![Branch { parent: ROOT, label: 0 }],
            children: FxHashMap::default(),
            cache: Vec::new(),
        }
    }
}

impl Trie {
    /// The number of nodes, with the root.
    pub fn len(&self) -> usize {
        self.branches.len()
    }

    #[inline]
    pub fn branch(&self, node: Node) -> Branch {
        self.branches[node as usize]
    }

    /// Finds or makes a child.
    #[inline]
    pub fn child(&mut self, parent: Node, label: u32) -> Node {
        let key = Branch { parent, label }.key();
        let slot = parent.wrapping_mul(PARENT_STRIDE).wrapping_add(label) as usize % CACHE_SLOTS;
        match self.cache.get(slot) {
            Some(cached) if cached.key == key => cached.node,
            _ => self.find_and_cache(key, slot),
        }
    }

    #[cold]
    fn find_and_cache(&mut self, key: u64, slot: usize) -> Node {
        let node = *self.children.entry(key).or_insert_with(|| {
            self.branches.push(Branch { parent: (key >> 32) as Node, label: key as u32 });
            self.branches.len() as Node - 1
        });
        self.cache.resize(CACHE_SLOTS, CachedChild { key: u64::MAX, node: ROOT });
        self.cache[slot] = CachedChild { key, node };
        node
    }
}
