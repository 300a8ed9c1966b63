//! The functions in an ELF file's symbol tables, by address.

use std::collections::HashMap;
use std::ops::Range;

use object::{Object, ObjectSymbol, ObjectSymbolTable, SymbolIndex, SymbolKind};

/// A function, as a symbol table has it.
pub struct FunctionSymbol<'a> {
    /// The symbol's name, without any `@VERSION`.
    pub symbol: &'a [u8],
    /// The function's addresses in the file's tables.
    pub addresses: Range<u64>,
    /// Whether the function is static or hidden.
    pub is_local: bool,
    /// Whether another definition may take this one's place.
    pub is_weak: bool,
    /// False for the stub of a function that is in another module.
    pub is_defined: bool,
    /// The symbol's index in the full symbol table, unless it is from the loader's table.
    pub(super) full_table_index: Option<u32>,
}

impl FunctionSymbol<'_> {
    /// Whether the symbol is mangled as C++ does it.
    pub fn is_cpp(&self) -> bool {
        self.symbol.starts_with(b"_Z")
    }

    /// Orders the aliases of one function from the most public: `free` comes before `cfree` and `__libc_free`, and
    /// `MPI_Send` before `PMPI_Send`.
    fn obscurity(&self) -> impl Ord + use<'_> {
        let underscores = self.symbol.iter().take_while(|&&byte| byte == b'_').count();
        let is_for_tools = self.symbol.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"pmpi_"));
        (self.is_local, underscores, is_for_tools, self.is_weak, self.symbol.len(), self.symbol)
    }
}

/// The bit of [`Entry::symbol`] which says that the index is in the loader's table.
const IN_DYNAMIC_TABLE: u32 = 1 << 31;

/// What is kept of one function. A large file has megabytes of names, so each is read only when it is asked for.
struct Entry {
    address: u64,
    len: u32,
    /// The index of the function's symbol in the full table, or with [`IN_DYNAMIC_TABLE`] in the loader's.
    symbol: u32,
}

impl Entry {
    fn read<'a>(&self, elf: &object::File<'a>) -> Option<FunctionSymbol<'a>> {
        let is_in_full_table = self.symbol & IN_DYNAMIC_TABLE == 0;
        let table = if is_in_full_table { elf.symbol_table() } else { elf.dynamic_symbol_table() };
        let index = self.symbol & !IN_DYNAMIC_TABLE;
        let symbol = table?.symbol_by_index(SymbolIndex(index as usize)).ok()?;
        let name = symbol.name_bytes().ok()?.split(|&byte| byte == b'@').next()?;
        if name.is_empty() {
            return None;
        }
        Some(FunctionSymbol {
            symbol: name,
            addresses: self.address..self.address.saturating_add(self.len.into()),
            is_local: !symbol.is_global(),
            is_weak: symbol.is_weak(),
            is_defined: !symbol.is_undefined(),
            full_table_index: is_in_full_table.then_some(index),
        })
    }
}

/// Every function of one file, aliases included, in the order of their addresses.
///
/// Its methods take the file that it was made from.
#[derive(Default)]
pub struct FunctionTable(Vec<Entry>);

impl FunctionTable {
    /// Lists a file's functions. Without the memory for it, the list is empty.
    pub fn read(elf: &object::File) -> Self {
        let mut entries = Vec::new();
        if entries.try_reserve_exact(entries_in(elf).count()).is_err() {
            return Self::default();
        }
        entries.extend(entries_in(elf));
        entries.sort_unstable_by_key(|entry| (entry.address, entry.symbol));
        Self(entries)
    }

    /// How many functions [`FunctionTable::all`] gives, at most.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn all<'a>(&self, elf: object::File<'a>) -> impl Iterator<Item = FunctionSymbol<'a>> {
        self.0.iter().filter_map(move |entry| entry.read(&elf))
    }

    /// The addresses in `range` at which a function starts. An alias repeats its address.
    pub fn starts_in(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        let first = self.0.partition_point(|entry| entry.address < range.start);
        self.0[first..].iter().map(|entry| entry.address).take_while(move |&address| address < range.end)
    }

    /// The function that holds an address, under the best of its symbols.
    pub fn around<'a>(&self, elf: &object::File<'a>, address: u64) -> Option<FunctionSymbol<'a>> {
        let before = &self.0[..self.0.partition_point(|entry| entry.address <= address)];
        let start = before.last()?.address;
        let aliases = &before[before.partition_point(|entry| entry.address < start)..];
        best_of(aliases, elf).filter(|best| best.addresses.contains(&address))
    }

    /// From each plain symbol that has a better alias, to the function's address.
    pub fn lesser_aliases(&self, elf: &object::File) -> HashMap<Box<[u8]>, u64> {
        let mut addresses = HashMap::new();
        for aliases in self.0.chunk_by(|one, other| one.address == other.address) {
            if aliases.len() > 1
                && let Some(best) = best_of(aliases, elf)
            {
                for alias in aliases.iter().filter_map(|entry| entry.read(elf)) {
                    if alias.symbol != best.symbol && !alias.is_cpp() {
                        addresses.insert(alias.symbol.into(), alias.addresses.start);
                    }
                }
            }
        }
        addresses
    }
}

/// The most public of the symbols at one address, with the length of the longest.
fn best_of<'a>(aliases: &[Entry], elf: &object::File<'a>) -> Option<FunctionSymbol<'a>> {
    let symbols = aliases.iter().filter_map(|entry| entry.read(elf));
    let mut best = symbols.min_by(|one, other| one.obscurity().cmp(&other.obscurity()))?;
    let len = aliases.iter().map(|entry| entry.len).max()?;
    best.addresses.end = best.addresses.start.saturating_add(len.into());
    Some(best)
}

/// The functions in both of a file's symbol tables.
///
/// Undefined symbols that have an address are among them. In a program that is not position-independent, a library
/// function's address is that of its stub, which has such a symbol.
fn entries_in(elf: &object::File) -> impl Iterator<Item = Entry> {
    let in_full_table = elf.symbols().filter_map(|symbol| entry_of(&symbol, 0));
    let in_dynamic_table = elf.dynamic_symbols().filter_map(|symbol| entry_of(&symbol, IN_DYNAMIC_TABLE));
    in_full_table.chain(in_dynamic_table)
}

fn entry_of(symbol: &object::Symbol, table_bit: u32) -> Option<Entry> {
    if symbol.kind() != SymbolKind::Text || symbol.address() == 0 {
        return None;
    }
    Some(Entry {
        address: symbol.address(),
        len: symbol.size().clamp(1, u32::MAX.into()) as u32,
        symbol: table_bit | symbol.index().0 as u32,
    })
}
