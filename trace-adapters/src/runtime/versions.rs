//! The versions of a loaded object's symbols, such as `GLIBC_2.3.2`.
#![allow(unsafe_code)]

use std::ptr;

/// The bit of a version's index which says that the version is not the symbol's default.
const HIDDEN: u16 = 0x8000;
/// Lower indexes stand for no version.
const FIRST_VERSION: u16 = 2;

/// `Elf64_Verdef`. The first word at `names` is the offset of the version's name.
#[repr(C)]
struct Defined {
    revision: u16,
    flags: u16,
    index: u16,
    name_count: u16,
    hash: u32,
    names: u32,
    next: u32,
}

/// `Elf64_Verneed`: the versions that are needed of one library.
#[repr(C)]
struct NeededLibrary {
    revision: u16,
    version_count: u16,
    file: u32,
    versions: u32,
    next: u32,
}

/// `Elf64_Vernaux`.
#[repr(C)]
struct Needed {
    hash: u32,
    flags: u16,
    index: u16,
    name: u32,
    next: u32,
}

/// The addresses of an object's three tables of versions.
#[derive(Clone, Copy)]
pub struct VersionTables {
    /// `DT_VERSYM`, which has a version's index for each symbol.
    pub indexes: Option<u64>,
    /// `DT_VERDEF`.
    pub defined: Option<u64>,
    /// `DT_VERNEED`.
    pub needed: Option<u64>,
}

/// # Safety
/// The address is that of a `T` in a loaded object.
unsafe fn read<T>(address: u64) -> T {
    // SAFETY: the caller promises the value.
    unsafe { ptr::with_exposed_provenance::<T>(address as usize).read_unaligned() }
}

/// The entries of a list, each with its address. `next` gives the distance from an entry to the next, or 0 for the last.
///
/// # Safety
/// `first` is the start of such a list in a loaded object.
unsafe fn entries<T>(first: Option<u64>, next: fn(&T) -> u32) -> impl Iterator<Item = (u64, T)> {
    // SAFETY: the caller promises the list.
    let entry_at = |address| (address, unsafe { read::<T>(address) });
    let after = move |(address, entry): &(u64, T)| {
        (next(entry) != 0).then(|| entry_at(address + u64::from(next(entry))))
    };
    std::iter::successors(first.map(entry_at), after)
}

impl VersionTables {
    /// Where the name of a symbol's version is in the object's table of names, if the symbol has a version.
    ///
    /// # Safety
    /// The tables are those of a loaded object, which has a symbol with this index.
    pub unsafe fn name_offset(self, symbol: u32) -> Option<usize> {
        // SAFETY: the caller promises the tables, which the loader has walked in the same way.
        unsafe {
            let index = read::<u16>(self.indexes? + 2 * u64::from(symbol)) & !HIDDEN;
            if index < FIRST_VERSION {
                return None;
            }
            for (address, library) in entries::<NeededLibrary>(self.needed, |library| library.next) {
                let mut versions =
                    entries::<Needed>(Some(address + u64::from(library.versions)), |it| it.next);
                if let Some((_, version)) = versions.find(|(_, version)| version.index & !HIDDEN == index) {
                    return Some(version.name as usize);
                }
            }
            let mut versions = entries::<Defined>(self.defined, |version| version.next);
            let (address, version) = versions.find(|(_, version)| version.index == index)?;
            Some(read::<u32>(address + u64::from(version.names)) as usize)
        }
    }
}
