//! A map that cannot outgrow its budget, for things that wait for a partner who may never come.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A map of two generations. It keeps an entry until at least `KEPT` newer ones are in it too, and holds at most
/// twice as many.
pub struct BoundedMap<K, V, const KEPT: usize = { 1 << 20 }> {
    newer: FxHashMap<K, V>,
    older: FxHashMap<K, V>,
}

impl<K, V, const KEPT: usize> Default for BoundedMap<K, V, KEPT> {
    fn default() -> Self {
        Self { newer: FxHashMap::default(), older: FxHashMap::default() }
    }
}

impl<K: Hash + Eq, V, const KEPT: usize> BoundedMap<K, V, KEPT> {
    pub fn insert(&mut self, key: K, value: V) {
        self.make_room();
        self.older.remove(&key);
        self.newer.insert(key, value);
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.newer.get_mut(key).or_else(|| self.older.get_mut(key))
    }

    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.make_room();
        self.older.get_mut(&key).unwrap_or_else(|| self.newer.entry(key).or_default())
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.newer.remove(key).or_else(|| self.older.remove(key))
    }

    /// Drops the older generation if the newer is full.
    fn make_room(&mut self) {
        if self.newer.len() >= KEPT {
            self.older = std::mem::take(&mut self.newer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entries_that_stay_push_older_ones_out() {
        let mut map = BoundedMap::<u32, u32, 4>::default();
        map.insert(0, 0);
        for key in 1..100 {
            *map.get_or_default(key) += 1;
            assert_eq!(map.remove(&key), Some(1));
        }
        for key in 1..8 {
            map.insert(key, key);
        }
        assert_eq!(map.get(&0), Some(&0));
        map.insert(8, 8);
        assert_eq!((0..9).filter_map(|key| map.get(&key).copied()).collect::<Vec<_>>(), [4, 5, 6, 7, 8]);
    }
}
