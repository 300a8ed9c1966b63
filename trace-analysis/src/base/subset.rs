//! Keeping a fair part of more items than memory holds.

use serde::{Deserialize, Serialize};

/// An item, with the hash that decides whether it is kept.
#[derive(Serialize, Deserialize)]
pub struct Hashed<T> {
    pub hash: u64,
    pub item: T,
}

/// The items whose hashes are lowest. Two subsets of the same items agree, as far as the smaller goes.
#[derive(Serialize, Deserialize)]
pub struct Subset<T> {
    items: Vec<Hashed<T>>,
    max_items: usize,
    /// The highest hash that is kept.
    max_hash: u64,
}

impl<T> Subset<T> {
    pub fn new(max_items: usize) -> Self {
        Self { items: Vec::new(), max_items, max_hash: u64::MAX }
    }

    #[inline]
    pub fn offer(&mut self, hash: u64, item: T) {
        if hash <= self.max_hash {
            self.items.push(Hashed { hash, item });
            while self.items.len() > self.max_items && self.max_hash > 0 {
                self.lower_max_hash(self.max_hash / 2);
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        if other.max_hash < self.max_hash {
            self.lower_max_hash(other.max_hash);
        }
        for Hashed { hash, item } in other.items {
            self.offer(hash, item);
        }
    }

    /// About what part of the offered items is kept.
    pub fn kept_part(&self) -> f64 {
        0.5_f64.powi(self.max_hash.leading_zeros() as i32)
    }

    pub fn into_items(self) -> Vec<Hashed<T>> {
        self.items
    }

    fn lower_max_hash(&mut self, max_hash: u64) {
        self.max_hash = max_hash;
        self.items.retain(|item| item.hash <= max_hash);
    }
}
