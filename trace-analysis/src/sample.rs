//! Keeping a fair part of more items than memory holds.

/// The items whose hashes are lowest. Two samples of the same things agree, as far as the smaller goes.
pub struct Sample<T> {
    items: Vec<(u64, T)>,
    most: usize,
    /// The highest hash that is kept.
    limit: u64,
}

impl<T> Sample<T> {
    pub fn new(most: usize) -> Self {
        Self { items: Vec::new(), most, limit: u64::MAX }
    }

    #[inline]
    pub fn offer(&mut self, hash: u64, item: T) {
        if hash <= self.limit {
            self.items.push((hash, item));
            while self.items.len() > self.most && self.limit > 0 {
                self.lower(self.limit / 2);
            }
        }
    }

    fn lower(&mut self, limit: u64) {
        self.limit = limit;
        self.items.retain(|item| item.0 <= limit);
    }

    pub fn merge(&mut self, other: Self) {
        if other.limit < self.limit {
            self.lower(other.limit);
        }
        other.items.into_iter().for_each(|(hash, item)| self.offer(hash, item));
    }

    /// About what part of the items it has kept.
    pub fn part(&self) -> f64 {
        0.5_f64.powi(self.limit.leading_zeros() as i32)
    }

    /// Each with its hash.
    pub fn into_items(self) -> Vec<(u64, T)> {
        self.items
    }
}
