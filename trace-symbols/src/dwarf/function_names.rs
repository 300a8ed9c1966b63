//! Naming a function from its entry in `.debug_info`, as its symbol would name it.

use addr2line::gimli::constants;

use super::entry::Declaration;
use super::units::{UnitId, Units};
use crate::elf::ElfFile;
use crate::names::{self, fortran};

/// Scopes that are nested deeper than this are left out of a name.
const MAX_SCOPES: usize = 16;

/// What users call a function. `symbols` has the binary's symbol table.
pub fn name_of(units: &mut Units, symbols: &ElfFile, function: &Declaration) -> Option<String> {
    name_within(units, symbols, function.entries.first()?.unit, function, MAX_SCOPES)
}

/// What users call a function or a scope, whose code is in `code_unit`.
fn name_within(
    units: &mut Units,
    symbols: &ElfFile,
    code_unit: UnitId,
    entry: &Declaration,
    scopes_left: usize,
) -> Option<String> {
    let file = entry.file.as_deref().unwrap_or_default();
    let is_fortran = fortran::is_source_file(file.as_bytes());
    let demangle = |symbol: &[u8]| {
        let name = names::function_name(symbol, || symbols.fortran_compiler().filter(|_| is_fortran));
        String::from_utf8_lossy(&name).into_owned()
    };
    if entry.tag == constants::DW_TAG_subprogram {
        if is_fortran && entry.is_main {
            return Some(fortran::MAIN_PROGRAM.into());
        }
        // A C function's linkage name is an internal alias, such as `__GI_memchr`.
        if let Some(symbol) = &entry.linkage_name
            && (is_fortran || is_mangled(symbol) || entry.name.is_none())
        {
            return Some(demangle(symbol));
        }
        if file.ends_with(".c") {
            return entry.name.clone();
        }
        if let Some(name) = own_symbol(units, symbols, code_unit, entry).map(demangle)
            && is_name_of(entry, &name)
        {
            return Some(name);
        }
    }
    let name = own_name(entry)?;
    let Some(scope) = entry.scope(units) else { return Some(name) };
    // The symbols of Fortran's internal procedures do not name their hosts.
    if scopes_left == 0 || (is_fortran && scope.tag != constants::DW_TAG_module) {
        return Some(name);
    }
    match name_within(units, symbols, code_unit, &scope, scopes_left - 1) {
        Some(scope) => Some(format!("{scope}::{name}")),
        None => Some(name),
    }
}

fn is_mangled(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z") || symbol.starts_with(b"_R")
}

/// The symbol of a copy of the function that is not inlined, if its unit has one.
fn own_symbol<'a>(
    units: &mut Units,
    symbols: &'a ElfFile,
    code_unit: UnitId,
    function: &Declaration,
) -> Option<&'a [u8]> {
    let outline = units.outline(code_unit)?;
    let address = function.entries.iter().find_map(|id| outline.own_code_of(id.reference()))?;
    Some(symbols.function_around(address)?.symbol)
}

/// Whether a demangled name can be this function's. Functions with equal code may have been given one address.
fn is_name_of(function: &Declaration, name: &str) -> bool {
    let plain = function.name.as_deref().and_then(|name| name.split('<').next());
    plain.is_some_and(|plain| name.contains(plain))
}

/// The name of a function or a scope, without the scopes around it.
fn own_name(entry: &Declaration) -> Option<String> {
    if entry.name.is_some() {
        return entry.name.clone();
    }
    match (entry.tag, entry.line) {
        (constants::DW_TAG_subprogram | constants::DW_TAG_inlined_subroutine | constants::DW_TAG_null, _) => {
            None
        }
        (constants::DW_TAG_namespace, _) => Some("(anonymous namespace)".into()),
        // A class that has functions and no name is nearly always a lambda's.
        (_, Some(line)) => Some(format!("{{lambda at line {line}}}")),
        (_, None) => Some("{lambda}".into()),
    }
}
