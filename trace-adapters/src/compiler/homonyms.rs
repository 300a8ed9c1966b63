//! Telling apart different functions of one name, such as two static ones.
//!
//! Regions are equal if their names are, so such a function gets a qualifier: its source file, its
//! library, or both. The symbol tables decide that, and not the order of calls, so every rank agrees.

use std::path::Path;

use rustc_hash::FxHashMap;
use trace_symbols::SourceLine;
use trace_writer::Region;
use trace_writer::adapter::{self, Guest};

use crate::runtime::bytes::{contains, file_name};
use crate::symbols::{FunctionSymbol, Module, Modules};

/// The functions of `module` that are called `name`, as the one with `symbol` is.
fn functions_called<'a>(module: &'a Module, symbol: &[u8], name: &[u8]) -> Vec<FunctionSymbol<'a>> {
    let candidates = module.possible_namesakes(symbol);
    candidates.filter(|other| other.symbol == symbol || module.name_of(other) == name).collect()
}

fn is_in_header(line: &SourceLine) -> bool {
    Path::new(&*line.file).extension().is_none_or(|extension| extension.as_encoded_bytes().starts_with(b"h"))
}

/// What two symbols of one name in one module share if they are one function of the source.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity<'a> {
    /// The number of a static function's source file.
    file_number: Option<u32>,
    /// The symbol. It is left empty if it is mangled, since a C++ constructor has several.
    plain_symbol: &'a [u8],
}

impl<'a> Identity<'a> {
    fn of(module: &Module, function: &FunctionSymbol<'a>) -> Self {
        let is_mangled = function.is_cpp() || function.symbol.starts_with(b"_R");
        Self {
            file_number: module.source_file(function).map(|file| file.number),
            plain_symbol: if is_mangled { b"" } else { function.symbol },
        }
    }
}

/// Whether another function may have the name of this one, so that their source lines will be compared.
pub fn may_have_namesake(modules: &Modules, module: &Module, function: &FunctionSymbol) -> bool {
    let identity = Identity::of(module, function);
    if module.possible_namesakes(function.symbol).any(|other| Identity::of(module, &other) != identity) {
        return true;
    }
    let has_namesake = |other: &Module| other.possible_namesakes(function.symbol).next().is_some();
    may_be_qualified_by_library(module, function) && modules.other_instrumented(module).any(has_namesake)
}

/// Whether the function's name changes if another module's clashes with it. The executable's keep their names.
fn may_be_qualified_by_library(module: &Module, function: &FunctionSymbol) -> bool {
    !module.is_executable() && !is_inline(function)
}

/// Whether the function is a C++ inline function or template, which every module may have a copy of.
fn is_inline(function: &FunctionSymbol) -> bool {
    function.is_weak && function.is_cpp()
}

/// What tells `function` from the others of its module that are called `name`, if there are any.
fn qualifier_in_module(module: &Module, function: &FunctionSymbol, name: &[u8]) -> Option<Vec<u8>> {
    let identity = Identity::of(module, function);
    let mut others = functions_called(module, function.symbol, name);
    others.retain(|other| Identity::of(module, other) != identity);
    if others.is_empty() {
        return None;
    }
    // Each file that includes a header has a copy of its static functions.
    let line = module.first_line(function);
    if line.is_some() && others.iter().all(|other| module.first_line(other) == line) {
        return None;
    }
    let Some(file) = module.source_file(function) else {
        // A global function keeps its name, unless it is Fortran's `report_` beside C's `report`.
        let is_name_taken =
            others.iter().any(|other| other.symbol == name && module.source_file(other).is_none());
        return is_name_taken.then(|| function.symbol.into());
    };
    let file = file_name(file.name);
    others.retain(|other| module.source_file(other).is_some_and(|other| file_name(other.name) == file));
    if others.is_empty() {
        return Some(file.into());
    }
    // Even the files have one name, so they are numbered in the order of the symbol table.
    let mut earlier: Vec<Identity> = others.iter().map(|other| Identity::of(module, other)).collect();
    earlier.retain(|other| *other < identity);
    earlier.sort_unstable();
    earlier.dedup();
    Some([file, format!(" #{}", earlier.len() + 1).as_bytes()].concat())
}

/// What decides whether functions of one name in two modules are copies of one.
#[derive(Clone)]
struct Origin {
    module_path: Vec<u8>,
    /// The length of a C++ function that its module hides, and that may be inline. Copies have one length.
    hidden_len: Option<u64>,
    line: Option<SourceLine>,
}

impl Origin {
    fn without_line(module: &Module, function: &FunctionSymbol) -> Self {
        let is_static = function.symbol.starts_with(b"_ZL") || contains(function.symbol, b"_GLOBAL__N");
        let is_hidden = function.is_cpp() && function.is_local && !is_static;
        Self {
            module_path: module.path().into(),
            hidden_len: is_hidden.then_some(function.addresses.end - function.addresses.start),
            line: None,
        }
    }

    fn with_line(module: &Module, function: &FunctionSymbol) -> Self {
        Self { line: module.first_line(function), ..Self::without_line(module, function) }
    }

    /// Whether `other` is the origin of a different function, in a different module.
    fn clashes_with(&self, other: &Self) -> bool {
        if self.module_path == other.module_path {
            return false;
        }
        let may_be_inline = self.hidden_len.is_some();
        let is_copy = match (&self.line, &other.line) {
            (Some(line), Some(other_line)) => line == other_line && (may_be_inline || is_in_header(line)),
            _ => may_be_inline && self.hidden_len == other.hidden_len,
        };
        !is_copy
    }
}

/// The origins of the functions called `name` in the other instrumented modules, except inline ones.
fn origins_elsewhere(modules: &Modules, module: &Module, symbol: &[u8], name: &[u8]) -> Vec<Origin> {
    let mut origins = Vec::new();
    for other_module in modules.other_instrumented(module) {
        for function in functions_called(other_module, symbol, name) {
            if !is_inline(&function) {
                origins.push(Origin::with_line(other_module, &function));
            }
        }
    }
    origins
}

/// The shortest end of `path` that none of `others` ends with: its file's name, as a rule.
fn distinct_end<'a>(path: &'a [u8], others: &[Vec<u8>]) -> &'a [u8] {
    for start in (0..path.len()).rev() {
        if path[start] == b'/' && !others.iter().any(|other| other.ends_with(&path[start..])) {
            return &path[start + 1..];
        }
    }
    path
}

/// A function's name, with what tells the function from others of that name.
pub struct QualifiedName {
    name: Vec<u8>,
    /// What tells the function from others in its own module.
    qualifier: Option<Vec<u8>>,
    /// Where the function is from, if another module's function can clash with it.
    origin: Option<Origin>,
    /// The paths of the other modules that have a different function of this name.
    rival_paths: Vec<Vec<u8>>,
}

impl QualifiedName {
    /// The name in the trace: `setup`, `setup (mesh.c)`, `setup (libmesh.so)` or `setup (mesh.c in libmesh.so)`.
    pub fn text(&self) -> Vec<u8> {
        let mut parts: Vec<&[u8]> = Vec::new();
        if let Some(qualifier) = &self.qualifier {
            parts.push(qualifier);
        }
        if let Some(origin) = &self.origin
            && !self.rival_paths.is_empty()
        {
            parts.push(distinct_end(&origin.module_path, &self.rival_paths));
        }
        if parts.is_empty() {
            return self.name.clone();
        }
        [&self.name[..], b" (", &parts.join(&b" in "[..]), b")"].concat()
    }
}

/// A library's function that has a region.
struct RecordedFunction {
    name: QualifiedName,
    region: Region,
    /// False if an annotation or a function of the executable had the name first, and so keeps it.
    owns_region: bool,
}

/// The libraries' functions that have regions, by their plain names. A library that is loaded later
/// may bring another function of such a name, even after the first one is gone.
#[derive(Default)]
pub struct LibraryFunctions(FxHashMap<Vec<u8>, Vec<RecordedFunction>>);

impl LibraryFunctions {
    /// Qualifies `function` of `module`, which is called `name`. Earlier functions of that name are
    /// renamed if this one is the first to clash with them.
    pub fn qualify(
        &mut self,
        guest: &Guest,
        modules: &Modules,
        module: &Module,
        function: &FunctionSymbol,
        name: &[u8],
    ) -> QualifiedName {
        let qualifier = qualifier_in_module(module, function, name);
        if !may_be_qualified_by_library(module, function) {
            return QualifiedName { name: name.into(), qualifier, origin: None, rival_paths: Vec::new() };
        }
        let mut others = origins_elsewhere(modules, module, function.symbol, name);
        let recorded = self.0.get_mut(name).map(Vec::as_mut_slice).unwrap_or_default();
        // Lines are slow to read, and most names need none.
        let origin = if others.is_empty() && recorded.is_empty() {
            Origin::without_line(module, function)
        } else {
            Origin::with_line(module, function)
        };
        for earlier in recorded {
            let Some(remembered) = &earlier.name.origin else { continue };
            // A module that is still loaded is among the others already, with its lines.
            let with_line = others.iter().find(|other| other.module_path == remembered.module_path);
            let earlier_origin = with_line.unwrap_or(remembered).clone();
            if origin.clashes_with(&earlier_origin) && !earlier.name.rival_paths.contains(&origin.module_path)
            {
                earlier.name.rival_paths.push(origin.module_path.clone());
                if earlier.owns_region {
                    adapter::rename_function(guest, earlier.region, &earlier.name.text());
                }
            }
            others.push(earlier_origin);
        }
        others.retain(|other| origin.clashes_with(other));
        let rival_paths = others.into_iter().map(|other| other.module_path).collect();
        QualifiedName { name: name.into(), qualifier, origin: Some(origin), rival_paths }
    }

    /// Notes the region that a function has got, and whether the region was made for that function.
    pub fn remember(&mut self, name: QualifiedName, region: Region, owns_region: bool) {
        if name.origin.is_none() {
            return;
        }
        let recorded = self.0.entry(name.name.clone()).or_default();
        if recorded.iter().all(|earlier| earlier.region != region) {
            recorded.push(RecordedFunction { name, region, owns_region });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::distinct_end;

    #[test]
    fn a_library_is_called_by_as_much_of_its_path_as_tells_it_apart() {
        let path = b"/opt/new/libmesh.so";
        assert_eq!(distinct_end(path, &[b"/opt/new/libgrid.so".into()]), b"libmesh.so");
        assert_eq!(distinct_end(path, &[b"/opt/old/libmesh.so".into()]), b"new/libmesh.so");
        assert_eq!(distinct_end(path, &[b"/home/opt/new/libmesh.so".into()]), path);
    }
}
