//! Ids for distinct things.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Numbers things from 0, in the order in which they are first met.
pub struct Numbered<T> {
    in_order: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { in_order: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<T: Clone + Hash + Eq> Numbered<T> {
    pub fn id_of(&mut self, thing: T) -> u32 {
        *self.ids.entry(thing).or_insert_with_key(|thing| {
            self.in_order.push(thing.clone());
            self.in_order.len() as u32 - 1
        })
    }

    /// Each thing after its id.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.in_order)
    }
}
