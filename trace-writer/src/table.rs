//! A hash table that any thread, or signal handler, reads without a lock.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

#[derive(Default)]
struct Cell {
    key: AtomicU64,
    value: AtomicU64,
}

struct Cells(Box<[Cell]>);

/// Maps non-zero keys to non-zero values. Callers see to it that one thread writes at a time.
///
/// It is whole at every instant, so a forked child can go on with it. Outgrown arrays are never
/// freed, since a reader may be in one; together they are smaller than the current one.
#[derive(Default)]
pub struct IdTable {
    cells: AtomicPtr<Cells>,
    used: AtomicUsize,
}

impl Cells {
    /// The cell that holds `key`, or the empty one where it belongs, and which of the two it is.
    #[inline(always)]
    fn probe(&self, key: u64) -> Option<(&Cell, bool)> {
        let mut index = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        loop {
            let cell = self.0.get(index & (self.0.len() - 1))?;
            match cell.key.load(Acquire) {
                found if found == key => return Some((cell, true)),
                0 => return Some((cell, false)),
                _ => index += 1,
            }
        }
    }

    fn set(&self, key: u64, value: u64) {
        if let Some((cell, _)) = self.probe(key) {
            // Both pair with the loads in `get`: whoever sees a value sees what it stands for.
            cell.value.store(value, Release);
            cell.key.store(key, Release);
        }
    }
}

impl IdTable {
    /// An empty table.
    pub const fn new() -> Self {
        Self { cells: AtomicPtr::new(std::ptr::null_mut()), used: AtomicUsize::new(0) }
    }

    #[inline(always)]
    fn cells(&self) -> Option<&Cells> {
        // SAFETY: the pointer is null or was leaked by `set`.
        unsafe { self.cells.load(Acquire).as_ref() }
    }

    /// The value under `key`.
    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<u64> {
        let (cell, found) = self.cells()?.probe(key)?;
        Some(cell.value.load(Acquire)).filter(|&value| found && value != 0)
    }

    /// Puts `value` under `key`. Zero removes the key's value.
    pub fn set(&self, key: u64, value: u64) {
        let known = self.cells().and_then(|cells| cells.probe(key)).is_some_and(|(_, found)| found);
        let len = self.cells().map_or(0, |cells| cells.0.len());
        // A quarter full at most, so that nearly every lookup ends at its first cell.
        if !known && (self.used.fetch_add(1, Relaxed) + 1) * 4 > len {
            let larger = Cells((0..(len * 2).max(256)).map(|_| Cell::default()).collect());
            self.entries().for_each(|(key, value)| larger.set(key, value));
            // Pairs with the load in `cells`.
            self.cells.store(Box::into_raw(Box::new(larger)), Release);
        }
        self.cells().into_iter().for_each(|cells| cells.set(key, value));
    }

    /// Every key that has a value, with it.
    pub fn entries(&self) -> impl Iterator<Item = (u64, u64)> {
        let cells = self.cells().into_iter().flat_map(|cells| &cells.0);
        cells
            .map(|cell| (cell.key.load(Acquire), cell.value.load(Acquire)))
            .filter(|&(key, value)| key != 0 && value != 0)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_every_key_as_it_grows_and_forgets_on_zero() {
        let table = super::IdTable::new();
        (1..=5000).for_each(|key| table.set(key * 16, key));
        table.set(32, 0);
        assert!((3..=5000).all(|key| table.get(key * 16) == Some(key)));
        assert_eq!((table.get(32), table.get(17), table.entries().count()), (None, None, 4999));
    }
}
