//! The process's one set of modules, and tables that remember what was made of addresses in them.
//!
//! Both forget a library's addresses when it is unloaded.

use std::sync::Mutex;

use trace_writer::adapter::{Guest, IdTable, ProcessLocal, lock};

use super::modules::Modules;
use crate::runtime::static_ref::StaticRef;
use crate::runtime::wrappers::dlclose::{self, LoadedAddresses, UnloadListener};

static MODULES: ProcessLocal<Mutex<Modules>> = ProcessLocal::new();
/// The first in the list of the tables that have ever had an entry. A forked child inherits them.
static FIRST_TABLE: StaticRef<AddressTable> = StaticRef::new();

/// Runs `act` under the lock of the modules, unless there is no memory for them.
pub fn with_modules<R>(_: &Guest, act: impl FnOnce(&mut Modules) -> R) -> Option<R> {
    static LISTENER: UnloadListener = forget_unloaded;
    dlclose::set_listener(&LISTENER);
    let mut modules = lock(MODULES.get_or_init(Mutex::default)?);
    Some(act(&mut modules))
}

fn forget_unloaded(guest: &Guest, loaded: &LoadedAddresses) {
    with_modules(guest, |modules| {
        modules.forget_unloaded(loaded);
        for table in tables_in_use() {
            table.forget_unloaded(loaded);
        }
    });
}

fn tables_in_use() -> impl Iterator<Item = &'static AddressTable> {
    std::iter::successors(FIRST_TABLE.get(), |table| table.next.get())
}

/// A table from code addresses to values other than 0, which any thread reads without a lock.
///
/// A key is an address, shifted left to make room for a tag that tells several entries for that address apart.
pub struct AddressTable {
    entries: IdTable,
    tag_bits: u32,
    /// Is given each value that the table forgets.
    listener: fn(u64),
    /// The next in the list that starts at [`FIRST_TABLE`].
    next: StaticRef<AddressTable>,
}

impl AddressTable {
    /// An empty table, each of whose keys is `address << tag_bits | tag`.
    pub const fn new(tag_bits: u32) -> Self {
        Self::with_listener(tag_bits, |_| ())
    }

    /// An empty table that calls `listener` with the value of each entry whose address is unloaded.
    pub const fn with_listener(tag_bits: u32, listener: fn(u64)) -> Self {
        Self { entries: IdTable::new(), tag_bits, listener, next: StaticRef::new() }
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<u64> {
        self.entries.get(key)
    }

    /// Adds an entry. Holding the modules shows that no other thread is writing.
    pub fn set(&'static self, _: &mut Modules, key: u64, value: u64) {
        if !tables_in_use().any(|table| std::ptr::eq(table, self)) {
            if let Some(first) = FIRST_TABLE.get() {
                self.next.set(first);
            }
            FIRST_TABLE.set(self);
        }
        self.entries.set(key, value);
    }

    fn forget_unloaded(&self, loaded: &LoadedAddresses) {
        for (key, value) in self.entries.entries() {
            if !loaded.contains(key >> self.tag_bits) {
                self.entries.set(key, 0);
                (self.listener)(value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use trace_writer::adapter::within_guest;

    use super::*;

    #[test]
    fn every_table_forgets_the_addresses_that_are_in_no_object() {
        static PLAIN: AddressTable = AddressTable::new(0);
        static TAGGED: AddressTable = AddressTable::new(8);
        let loaded = forget_unloaded as *const () as u64;
        let unloaded = 0x10;
        within_guest(|guest| {
            with_modules(guest, |modules| {
                for address in [loaded, unloaded] {
                    PLAIN.set(modules, address, 1);
                    TAGGED.set(modules, address << 8 | 3, 2);
                }
            });
            forget_unloaded(guest, &LoadedAddresses::now());
        });
        assert_eq!([PLAIN.get(loaded), PLAIN.get(unloaded)], [Some(1), None]);
        assert_eq!([TAGGED.get(loaded << 8 | 3), TAGGED.get(unloaded << 8 | 3)], [Some(2), None]);
    }
}
