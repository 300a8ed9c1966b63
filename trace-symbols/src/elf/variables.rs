//! The global and static variables of an ELF file, by address.

use object::{Object, ObjectSymbol, SymbolKind};

struct Variable {
    start: u64,
    size: u64,
    /// The symbol's index in the full table, or in the dynamic one if the file has no other.
    index: object::SymbolIndex,
}

/// The variables, in the order of their addresses.
#[derive(Default)]
pub struct VariableTable {
    variables: Vec<Variable>,
    is_dynamic: bool,
}

impl VariableTable {
    pub fn read(elf: &object::File) -> Self {
        let is_dynamic = elf.symbols().next().is_none();
        let symbols = if is_dynamic { elf.dynamic_symbols() } else { elf.symbols() };
        let mut variables = Vec::new();
        for symbol in symbols {
            if symbol.kind() == SymbolKind::Data && symbol.size() > 0 && !symbol.is_undefined() {
                variables.push(Variable {
                    start: symbol.address(),
                    size: symbol.size(),
                    index: symbol.index(),
                });
            }
        }
        variables.sort_unstable_by_key(|variable| (variable.start, variable.size));
        Self { variables, is_dynamic }
    }

    /// The symbol of the variable that holds `address`, and how far into the variable that is.
    pub fn around<'a>(&self, elf: &object::File<'a>, address: u64) -> Option<(&'a [u8], u64)> {
        let earlier = self.variables.partition_point(|variable| variable.start <= address);
        let variable = self.variables[..earlier].last()?;
        let offset = address - variable.start;
        if offset >= variable.size {
            return None;
        }
        let table = if self.is_dynamic { elf.dynamic_symbol_table() } else { elf.symbol_table() }?;
        let symbol = object::ObjectSymbolTable::symbol_by_index(&table, variable.index).ok()?;
        Some((symbol.name_bytes().ok()?, offset))
    }
}
