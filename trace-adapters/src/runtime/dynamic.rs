//! The dynamic section of a loaded ELF object: its symbols and its relocations.
//!
//! Reading these calls neither the loader nor `malloc`, and leaves `dlerror` and `errno` alone.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::{ptr, slice};

use libc::Elf64_Sym;
use object::elf::{
    DT_GNU_HASH, DT_HASH, DT_JMPREL, DT_NULL, DT_PLTRELSZ, DT_RELA, DT_RELACOUNT, DT_RELASZ, DT_STRTAB,
    DT_SYMTAB, DT_VERDEF, DT_VERNEED, DT_VERSYM, DynamicTag, STT_FUNC,
};

use super::objects::Object;
use super::versions::VersionTables;

/// `Elf64_Dyn`.
#[repr(C)]
struct DynamicEntry {
    tag: u64,
    value: u64,
}

/// `Elf64_Rela`.
#[repr(C)]
pub struct Relocation {
    pub offset: u64,
    info: u64,
    pub addend: i64,
}

impl Relocation {
    /// The relocation's type, whose numbers differ between architectures.
    pub fn kind(&self) -> u32 {
        self.info as u32
    }

    /// The index of the symbol that the relocation names, or 0.
    pub fn symbol_index(&self) -> u32 {
        (self.info >> 32) as u32
    }
}

/// A symbol's name with its GNU hash, so that searching many objects hashes it once.
#[derive(Clone, Copy)]
pub struct HashedName<'a> {
    name: &'a CStr,
    gnu_hash: u32,
}

impl<'a> HashedName<'a> {
    pub fn new(name: &'a CStr) -> Self {
        Self { name, gnu_hash: object::elf::gnu_hash(name.to_bytes()) }
    }
}

fn pointer_to<T>(address: u64) -> *const T {
    ptr::with_exposed_provenance(address as usize)
}

/// An object's `PT_DYNAMIC` segment, which says where its tables are.
struct DynamicSection<'a> {
    object: &'a Object<'a>,
    entries: &'a [DynamicEntry],
}

impl<'a> DynamicSection<'a> {
    fn of(object: &'a Object) -> Option<Self> {
        let addresses = object.segments(libc::PT_DYNAMIC).next()?.addresses;
        let len = (addresses.end - addresses.start) as usize / size_of::<DynamicEntry>();
        // SAFETY: the loader has mapped the segment, and keeps the object loaded while it is borrowed.
        let entries = unsafe { slice::from_raw_parts(pointer_to(addresses.start), len) };
        Some(Self { object, entries })
    }

    fn value(&self, tag: DynamicTag) -> Option<u64> {
        let mut entries = self.entries.iter().take_while(|entry| entry.tag != DT_NULL.0 as u64);
        let entry = entries.find(|entry| entry.tag == tag.0 as u64)?;
        Some(entry.value)
    }

    /// The address in memory that an entry gives.
    fn address(&self, tag: DynamicTag) -> Option<u64> {
        let value = self.value(tag)?;
        // The loader has added the bias, unless the section is read-only.
        Some(if self.object.holds(value) { value } else { value.wrapping_add(self.object.bias()) })
    }

    /// The table of relocations that two entries describe.
    ///
    /// # Safety
    /// The tags are those of the address and the size of one table of relocations.
    unsafe fn relocations(&self, address_tag: DynamicTag, size_tag: DynamicTag) -> &'a [Relocation] {
        let Some(start) = self.address(address_tag) else { return &[] };
        let Some(size) = self.value(size_tag) else { return &[] };
        // SAFETY: the loader has read the same table.
        unsafe { slice::from_raw_parts(pointer_to(start), size as usize / size_of::<Relocation>()) }
    }
}

/// The start of a `DT_GNU_HASH` table.
#[repr(C)]
struct GnuHashHeader {
    bucket_count: u32,
    /// The index of the first symbol that is in the table.
    first_hashed_symbol: u32,
    /// The length of the Bloom filter, in words of 64 bits.
    filter_words: u32,
    filter_shift: u32,
}

/// The tables that the loader links an object by. They are valid while the object is borrowed.
#[derive(Clone, Copy)]
pub struct DynamicTables<'a> {
    symbols: *const Elf64_Sym,
    names: *const u8,
    data_relocations: &'a [Relocation],
    call_relocations: &'a [Relocation],
    gnu_hash: Option<*const GnuHashHeader>,
    sysv_hash: Option<*const u32>,
    versions: VersionTables,
    bias: u64,
}

impl<'a> DynamicTables<'a> {
    /// The object's tables, unless it has no dynamic symbols.
    pub fn of(object: &'a Object) -> Option<Self> {
        let section = DynamicSection::of(object)?;
        // SAFETY: ELF pairs these two tags.
        let data_relocations = unsafe { section.relocations(DT_RELA, DT_RELASZ) };
        // SAFETY: ELF pairs these two tags.
        let call_relocations = unsafe { section.relocations(DT_JMPREL, DT_PLTRELSZ) };
        // The relative relocations come first. They are the bulk, and name no symbol.
        let relative_count = section.value(DT_RELACOUNT).unwrap_or(0) as usize;
        Some(Self {
            symbols: pointer_to(section.address(DT_SYMTAB)?),
            names: pointer_to(section.address(DT_STRTAB)?),
            data_relocations: data_relocations.get(relative_count..).unwrap_or_default(),
            call_relocations,
            gnu_hash: section.address(DT_GNU_HASH).map(pointer_to),
            sysv_hash: section.address(DT_HASH).map(pointer_to),
            versions: VersionTables {
                indexes: section.address(DT_VERSYM),
                defined: section.address(DT_VERDEF),
                needed: section.address(DT_VERNEED),
            },
            bias: object.bias(),
        })
    }

    /// Each relocation that names a symbol, with that name.
    pub fn named_relocations(self) -> impl Iterator<Item = (&'a Relocation, &'a CStr)> {
        let all = self.data_relocations.iter().chain(self.call_relocations);
        all.filter(|relocation| relocation.symbol_index() != 0).map(move |relocation| {
            // SAFETY: a relocation's index is in the object's table of symbols.
            let (_, name) = unsafe { self.symbol(relocation.symbol_index()) };
            (relocation, name)
        })
    }

    /// The address of a symbol that the object itself defines.
    pub fn definition(self, wanted: HashedName) -> Option<u64> {
        self.search(wanted, |_| true)
    }

    /// The address of the plain function that the loader would bind a name of this version to, in this object.
    ///
    /// With no version, only a name that has a single address is found.
    pub fn function(self, wanted: HashedName, version: Option<&CStr>) -> Option<u64> {
        // SAFETY: a search gives only indexes that are in the table of symbols.
        let (symbol_at, version_at) =
            unsafe { (|index| self.symbol(index).0, |index| self.version_of(index)) };
        let fits = |index| {
            let is_function = symbol_at(index).st_info & 0xf == STT_FUNC.0;
            is_function && version.zip(version_at(index)).is_none_or(|(wanted, own)| wanted == own)
        };
        let address = self.search(wanted, fits)?;
        let is_elsewhere =
            |index| fits(index) && self.bias.wrapping_add(symbol_at(index).st_value) != address;
        self.search(wanted, is_elsewhere).is_none().then_some(address)
    }

    /// The version that the symbol at `index` has or asks for, if any.
    ///
    /// # Safety
    /// The index is in the table of symbols.
    pub unsafe fn version_of(self, index: u32) -> Option<&'a CStr> {
        // SAFETY: the caller promises the index, and a version's name is a C string in the table of names.
        unsafe { Some(CStr::from_ptr(self.names.add(self.versions.name_offset(index)?).cast())) }
    }

    /// The address of the first definition of a name whose index passes a test.
    fn search(self, wanted: HashedName, passes: impl Fn(u32) -> bool) -> Option<u64> {
        if self.gnu_hash.is_some() {
            self.search_gnu_hash(wanted, passes)
        } else {
            self.search_sysv_hash(wanted.name, passes)
        }
    }

    fn search_gnu_hash(self, wanted: HashedName, passes: impl Fn(u32) -> bool) -> Option<u64> {
        /// The bit of a chain's word that marks its last symbol. The other bits are those of the symbol's hash.
        const END_OF_CHAIN: u32 = 1;
        let table = self.gnu_hash?;
        // SAFETY: the header is followed by the Bloom filter, the buckets and the chains. The chains have a word
        // for each hashed symbol, and each chain has an end.
        unsafe {
            let header = table.read();
            let buckets = table.add(1).cast::<u32>().add(2 * header.filter_words as usize);
            let chains = buckets.add(header.bucket_count as usize);
            let bucket = wanted.gnu_hash.checked_rem(header.bucket_count)?;
            let first_symbol = buckets.add(bucket as usize).read();
            if first_symbol == 0 {
                return None;
            }
            for index in first_symbol..u32::MAX {
                let word = chains.add(index.checked_sub(header.first_hashed_symbol)? as usize).read();
                if word | END_OF_CHAIN == wanted.gnu_hash | END_OF_CHAIN
                    && let Some(address) = self.definition_at(index, wanted.name)
                    && passes(index)
                {
                    return Some(address);
                }
                if word & END_OF_CHAIN != 0 {
                    break;
                }
            }
            None
        }
    }

    fn search_sysv_hash(self, name: &CStr, passes: impl Fn(u32) -> bool) -> Option<u64> {
        let table = self.sysv_hash?;
        let hash = object::elf::hash(name.to_bytes());
        // SAFETY: two lengths are followed by the buckets, and by each symbol's successor in its chain.
        unsafe {
            let bucket_count = table.read();
            let buckets = table.add(2);
            let chains = buckets.add(bucket_count as usize);
            let mut index = buckets.add(hash.checked_rem(bucket_count)? as usize).read();
            while index != 0 {
                if let Some(address) = self.definition_at(index, name)
                    && passes(index)
                {
                    return Some(address);
                }
                index = chains.add(index as usize).read();
            }
            None
        }
    }

    /// The address of the symbol at `index`, if the object defines it and its name is `wanted`.
    ///
    /// # Safety
    /// The index is in the table of symbols.
    unsafe fn definition_at(self, index: u32, wanted: &CStr) -> Option<u64> {
        // SAFETY: the caller promises the index.
        let (symbol, name) = unsafe { self.symbol(index) };
        let is_defined = symbol.st_shndx != 0;
        (is_defined && name == wanted).then(|| self.bias.wrapping_add(symbol.st_value))
    }

    /// The symbol at `index`, and its name.
    ///
    /// # Safety
    /// The index is in the table of symbols.
    unsafe fn symbol(self, index: u32) -> (&'a Elf64_Sym, &'a CStr) {
        // SAFETY: the caller promises the symbol, and its name is a C string in the table of names.
        unsafe {
            let symbol = &*self.symbols.add(index as usize);
            let name = CStr::from_ptr(self.names.add(symbol.st_name as usize).cast());
            (symbol, name)
        }
    }
}

/// Whether the object itself defines a dynamic symbol of this name.
pub fn defines(object: &Object, name: &CStr) -> bool {
    DynamicTables::of(object).is_some_and(|tables| tables.definition(HashedName::new(name)).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::objects::find_in_objects;
    use crate::runtime::scope::Scope;

    #[test]
    fn a_definition_is_where_the_loader_finds_it() {
        let in_c_library = |name: &CStr| {
            find_in_objects(|object| {
                let tables = DynamicTables::of(&object)?;
                let is_c_library = object.file_name().starts_with(b"libc.so");
                if is_c_library { tables.definition(HashedName::new(name)) } else { None }
            })
        };
        for name in [c"getpid", c"opendir", c"qsort"] {
            assert_eq!(in_c_library(name).unwrap(), Scope::NEXT.address_of(name).unwrap(), "{name:?}");
        }
        assert_eq!(in_c_library(c"no_such_function"), None);
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn each_version_of_a_function_is_where_the_loader_finds_it() {
        const NAME: &CStr = c"pthread_cond_wait";
        let in_c_library = |version| {
            find_in_objects(|object| {
                let is_c_library = object.file_name().starts_with(b"libc.so");
                if is_c_library {
                    DynamicTables::of(&object)?.function(HashedName::new(NAME), version)
                } else {
                    None
                }
            })
        };
        for version in [c"GLIBC_2.2.5", c"GLIBC_2.3.2"] {
            // SAFETY: both are C strings.
            let address = unsafe { libc::dlvsym(libc::RTLD_NEXT, NAME.as_ptr(), version.as_ptr()) };
            assert_eq!(in_c_library(Some(version)), Some(address as u64), "{version:?}");
        }
        assert_eq!(in_c_library(None), None);
    }
}
