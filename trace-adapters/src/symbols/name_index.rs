//! Finding a module's functions by their names, without demangling every symbol.

use std::hash::Hasher;

use rustc_hash::FxHasher;
use trace_symbols::fortran::{self, Compiler};
use trace_symbols::{FunctionSymbol, clones};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    name_hash: u64,
    address: u64,
}

/// The functions that a module defines, sorted by the hashes of their names.
#[derive(Default)]
pub struct NameIndex(Vec<Entry>);

impl NameIndex {
    /// Indexes up to `most` functions. An index that cannot get its memory is empty.
    pub fn new<'a>(most: usize, functions: impl Iterator<Item = FunctionSymbol<'a>>) -> Self {
        let mut entries = Vec::new();
        if entries.try_reserve_exact(most).is_err() {
            return Self::default();
        }
        for function in functions {
            if function.is_defined && !clones::is_clone(function.symbol) {
                entries
                    .push(Entry { name_hash: name_hash(function.symbol), address: function.addresses.start });
            }
        }
        entries.sort_unstable();
        entries.dedup();
        Self(entries)
    }

    /// The addresses of the functions that may have the same name as `symbol`, in rising order.
    pub fn candidates(&self, symbol: &[u8]) -> impl Iterator<Item = u64> + use<'_> {
        let hash = name_hash(symbol);
        let first = self.0.partition_point(|entry| entry.name_hash < hash);
        self.0[first..].iter().take_while(move |entry| entry.name_hash == hash).map(|entry| entry.address)
    }
}

/// A hash that symbols share if they stand for one name.
fn name_hash(symbol: &[u8]) -> u64 {
    let procedure = fortran::demangle(symbol, || Some(Compiler::Other));
    let name = procedure.as_ref().map_or(symbol, |name| name.as_bytes());
    let is_cpp = symbol.starts_with(b"_Z");
    let mut hasher = FxHasher::default();
    let mut previous = 0;
    for &byte in name {
        // In C++, `L` marks a static function, and a digit the variant of a constructor or destructor.
        let marks_static = byte == b'L';
        let marks_variant = matches!(previous, b'C' | b'D') && matches!(byte, b'0'..=b'2');
        if !(is_cpp && (marks_static || marks_variant)) {
            hasher.write_u8(byte);
        }
        previous = byte;
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::name_hash;

    #[test]
    fn symbols_of_one_name_share_a_hash() {
        assert_eq!(name_hash(b"_ZL5setupv"), name_hash(b"_Z5setupv"));
        assert_eq!(name_hash(b"_ZN4GridC1Ev"), name_hash(b"_ZN4GridC2Ev"));
        assert_eq!(name_hash(b"report_"), name_hash(b"report"));
        assert_ne!(name_hash(b"loadL"), name_hash(b"load"));
    }
}
