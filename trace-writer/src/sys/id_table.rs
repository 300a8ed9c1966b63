//! A hash table that any thread, or signal handler, reads without a lock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

/// 2^64 divided by the golden ratio, for Fibonacci hashing.
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const FIRST_BUCKET_COUNT: usize = 256;
/// A table is a quarter full at most, so that nearly every lookup ends at its first bucket.
const BUCKETS_PER_KEY: usize = 4;

/// A key and its value. A key of 0 means that the bucket is empty.
#[derive(Default)]
struct Bucket {
    key: AtomicU64,
    value: AtomicU64,
}

/// A power of two of buckets, with linear probing.
struct Buckets(Box<[Bucket]>);

/// Where the search for a key ended.
struct Probe<'a> {
    bucket: &'a Bucket,
    /// Whether the bucket holds the key. If not, it is the empty one where the key belongs.
    has_key: bool,
}

impl Buckets {
    fn new(count: usize) -> Self {
        Self((0..count).map(|_| Bucket::default()).collect())
    }

    #[inline(always)]
    fn probe(&self, key: u64) -> Option<Probe<'_>> {
        let mut index = (key.wrapping_mul(HASH_MULTIPLIER) >> 32) as usize;
        loop {
            let bucket = self.0.get(index & (self.0.len() - 1))?;
            match bucket.key.load(Acquire) {
                found if found == key => return Some(Probe { bucket, has_key: true }),
                0 => return Some(Probe { bucket, has_key: false }),
                _ => index += 1,
            }
        }
    }

    fn set(&self, key: u64, value: u64) {
        if let Some(Probe { bucket, .. }) = self.probe(key) {
            // Both pair with the loads in `IdTable::get`: whoever sees a value sees what it stands for.
            bucket.value.store(value, Release);
            bucket.key.store(key, Release);
        }
    }
}

/// Maps non-zero keys to non-zero values. Callers see to it that one thread writes at a time, or a key may be lost.
///
/// The table is whole at every instant, so a forked child can go on with it. Outgrown arrays are never
/// freed, since a reader may be in one; together they are smaller than the current one.
#[derive(Default)]
pub struct IdTable {
    buckets: AtomicPtr<Buckets>,
    key_count: AtomicUsize,
}

impl IdTable {
    /// An empty table.
    pub const fn new() -> Self {
        Self { buckets: AtomicPtr::new(std::ptr::null_mut()), key_count: AtomicUsize::new(0) }
    }

    #[inline(always)]
    fn buckets(&self) -> Option<&Buckets> {
        // SAFETY: the pointer is null or was leaked by `make_room_for_key`.
        unsafe { self.buckets.load(Acquire).as_ref() }
    }

    /// The value under `key`.
    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<u64> {
        let probe = self.buckets()?.probe(key)?;
        let value = probe.bucket.value.load(Acquire);
        if probe.has_key && value != 0 { Some(value) } else { None }
    }

    /// Puts `value` under `key`. Zero removes the key's value.
    pub fn set(&self, key: u64, value: u64) {
        let probe = self.buckets().and_then(|buckets| buckets.probe(key));
        if !probe.is_some_and(|probe| probe.has_key) {
            self.make_room_for_key();
        }
        if let Some(buckets) = self.buckets() {
            buckets.set(key, value);
        }
    }

    /// Counts a new key, and moves to a larger array if the table would be too full with it.
    fn make_room_for_key(&self) {
        let key_count = self.key_count.fetch_add(1, Relaxed) + 1;
        let bucket_count = self.buckets().map_or(0, |buckets| buckets.0.len());
        if key_count * BUCKETS_PER_KEY <= bucket_count {
            return;
        }
        let larger = Buckets::new((bucket_count * 2).max(FIRST_BUCKET_COUNT));
        for (key, value) in self.entries() {
            larger.set(key, value);
        }
        // Pairs with the load in `buckets`.
        self.buckets.store(Box::into_raw(Box::new(larger)), Release);
    }

    /// How many keys the table has ever held.
    pub(crate) fn key_count(&self) -> usize {
        self.key_count.load(Relaxed)
    }

    /// Every key that has a value, with that value.
    pub fn entries(&self) -> impl Iterator<Item = (u64, u64)> {
        let buckets = self.buckets().map_or(&[][..], |buckets| &buckets.0);
        let pairs = buckets.iter().map(|bucket| (bucket.key.load(Acquire), bucket.value.load(Acquire)));
        pairs.filter(|&(key, value)| key != 0 && value != 0)
    }
}

/// An [`IdTable`] whose values are references to things that are never freed.
pub struct ReferenceTable<T: 'static> {
    addresses: IdTable,
    values: std::marker::PhantomData<fn(&'static T) -> &'static T>,
}

impl<T: Sync> ReferenceTable<T> {
    /// An empty table.
    #[expect(clippy::new_without_default, reason = "it is only of use as a static")]
    pub const fn new() -> Self {
        Self { addresses: IdTable::new(), values: std::marker::PhantomData }
    }

    /// The value under a key. This takes no lock.
    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<&'static T> {
        let address = self.addresses.get(key)?;
        // SAFETY: every address in the table came from the static reference that `set` was given.
        Some(unsafe { &*std::ptr::with_exposed_provenance(address as usize) })
    }

    /// Sets the value under a key, on the terms of [`IdTable::set`].
    pub fn set(&self, key: u64, value: &'static T) {
        self.addresses.set(key, std::ptr::from_ref(value).expose_provenance() as u64);
    }

    /// How many keys the table has ever held.
    pub fn key_count(&self) -> usize {
        self.addresses.key_count()
    }

    /// Every value, in no order.
    pub fn values(&self) -> impl Iterator<Item = &'static T> {
        self.addresses.entries().filter_map(|(key, _)| self.get(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_every_key_as_it_grows_and_forgets_on_zero() {
        let table = IdTable::new();
        for key in 1..=5000 {
            table.set(key * 16, key);
        }
        table.set(32, 0);
        assert!((3..=5000).all(|key| table.get(key * 16) == Some(key)));
        assert_eq!(table.get(32), None);
        assert_eq!(table.get(17), None);
        assert_eq!(table.entries().count(), 4999);
    }

    #[test]
    fn a_reference_table_gives_the_latest_value_of_a_key() {
        let table = ReferenceTable::new();
        table.set(7, &"old");
        table.set(7, &"new");
        assert_eq!(table.get(7), Some(&"new"));
        assert_eq!(table.get(8), None);
        assert_eq!(Vec::from_iter(table.values()), [&"new"]);
    }
}
