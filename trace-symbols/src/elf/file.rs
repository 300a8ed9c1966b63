//! One executable, shared library or debug file.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use object::{Object, ObjectSection, ObjectSymbol, SymbolIndex, SymbolKind};
use trace_core::samples::Binary;

use super::contents::Contents;
use super::functions::{FunctionSymbol, FunctionTable};
use super::plt::{self, StubTarget};
use super::unwind_entries::UnwindEntries;
use super::variables::VariableTable;
use crate::names::fortran::{self, Compiler};
use crate::names::{self, clones};

/// An ELF file. Each of its tables is read when it is first needed.
///
/// All addresses are those of the file's own tables, as `nm` shows them.
pub struct ElfFile {
    contents: Contents,
    binary: Binary,
    functions: OnceLock<FunctionTable>,
    variables: OnceLock<VariableTable>,
    lesser_aliases: OnceLock<HashMap<Box<[u8]>, u64>>,
    unwind_entries: UnwindEntries,
    /// The indexes of the `STT_FILE` symbols. Each is followed by its file's local symbols.
    file_symbols: OnceLock<Vec<u32>>,
    fortran_compiler: OnceLock<Option<Compiler>>,
}

/// The source file of one of the objects that a binary was linked from.
pub struct ObjectSource<'a> {
    /// Tells two files of one name apart.
    pub number: u32,
    /// The name as the compiler was given it, as a rule without its folder.
    pub name: &'a [u8],
}

impl ElfFile {
    /// Maps an open file, which is known by `path`. Fails if it is no ELF file.
    pub fn map(file: &File, path: &str) -> io::Result<Self> {
        let modified = file.metadata()?.modified()?;
        let seconds = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        Self::new(Contents::map(file)?, path, seconds)
    }

    /// Maps the file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(&open_regular(path)?, &path.to_string_lossy())
    }

    /// Takes an image that is in no file, such as the vDSO.
    pub fn from_bytes(bytes: Vec<u8>, path: &str) -> io::Result<Self> {
        Self::new(Contents::Owned(bytes), path, 0)
    }

    fn new(contents: Contents, path: &str, modified_seconds: u64) -> io::Result<Self> {
        let elf = object::File::parse(contents.bytes())
            .map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "it is no ELF file, or a damaged one"))?;
        let id = match elf.build_id() {
            Ok(Some(build_id)) if !build_id.is_empty() => hex(build_id),
            _ => format!("{}-{modified_seconds}", contents.bytes().len()),
        };
        Ok(Self {
            contents,
            binary: Binary { path: path.into(), id },
            functions: OnceLock::new(),
            variables: OnceLock::new(),
            lesser_aliases: OnceLock::new(),
            unwind_entries: UnwindEntries::default(),
            file_symbols: OnceLock::new(),
            fortran_compiler: OnceLock::new(),
        })
    }

    /// The whole file. Reading a file that has been cut short raises `SIGBUS`, so see [`ElfFile::is_intact`].
    pub fn bytes(&self) -> &[u8] {
        self.contents.bytes()
    }

    /// Whether the file has been neither cut short nor overwritten since it was mapped. It takes one system call.
    pub fn is_intact(&self) -> bool {
        self.contents.is_intact()
    }

    /// The file's path, and what tells this build from others.
    pub fn binary(&self) -> Binary {
        self.binary.clone()
    }

    /// The file's headers and sections.
    pub fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(self.bytes()).ok()
    }

    /// What users call the function around an address, by this file's symbol tables alone.
    ///
    /// A stub of the PLT is `NAME@plt`. Code with no symbol is `FILE+0xADDRESS`, with the address at which its
    /// unwind entry starts.
    pub fn function_name(&self, address: u64) -> String {
        if !self.is_intact() {
            return self.name_of_address(address);
        }
        if let Some(stub) = self.stub_name(address) {
            return stub;
        }
        let start = self.unwind_entry_start(address).unwrap_or(address);
        // Assembly code may have a symbol with no length.
        match self.function_around(address).or_else(|| self.function_around(start)) {
            Some(function) => {
                let name = self.name_of(&function, || self.fortran_compiler_of(&function, || false));
                String::from_utf8_lossy(&name).into_owned()
            }
            None => self.name_of_address(start),
        }
    }

    /// What users call the data at an address: `queue_lock`, or `pool+0x28` for a part of a variable.
    pub fn variable_name(&self, address: u64) -> Option<String> {
        if !self.is_intact() {
            return None;
        }
        let elf = self.object()?;
        let (symbol, offset) =
            self.variables.get_or_init(|| VariableTable::read(&elf)).around(&elf, address)?;
        let name = String::from_utf8_lossy(&names::function_name(symbol, || None)).into_owned();
        Some(if offset == 0 { name } else { format!("{name}+{offset:#x}") })
    }

    /// The name for code that has no symbol: the file's, with the address that `addr2line` takes.
    fn name_of_address(&self, address: u64) -> String {
        format!("{}+{address:#x}", self.file_name())
    }

    fn file_name(&self) -> &str {
        self.binary.path.rsplit('/').next().unwrap_or_default()
    }

    /// The name of the PLT's stub at an address, if there is one.
    pub(crate) fn stub_name(&self, address: u64) -> Option<String> {
        let symbol = match plt::stub_at(&self.object()?, address)? {
            StubTarget::Symbol(symbol) => Some(symbol),
            StubTarget::ChosenBy(resolver) => self.function_around(resolver).map(|function| function.symbol),
            StubTarget::Unknown => None,
        };
        let Some(symbol) = symbol else { return Some(format!("{}@plt", self.file_name())) };
        Some(format!("{}@plt", String::from_utf8_lossy(&names::function_name(symbol, || None))))
    }

    /// The first address of the unwind entry that holds `address`.
    pub(crate) fn unwind_entry_start(&self, address: u64) -> Option<u64> {
        self.unwind_entries.start_around(&self.object()?, address)
    }

    fn function_table(&self) -> &FunctionTable {
        self.functions.get_or_init(|| self.object().map(|elf| FunctionTable::read(&elf)).unwrap_or_default())
    }

    /// How many functions [`ElfFile::functions`] gives, at most.
    pub fn function_count(&self) -> usize {
        self.function_table().len()
    }

    /// Every function, aliases included, in the order of their addresses.
    pub fn functions(&self) -> impl Iterator<Item = FunctionSymbol<'_>> {
        self.object().into_iter().flat_map(|elf| self.function_table().all(elf))
    }

    /// The function that holds an address, under the most public of its symbols.
    pub fn function_around(&self, address: u64) -> Option<FunctionSymbol<'_>> {
        self.function_table().around(&self.object()?, address)
    }

    /// The addresses in `range` at which a function starts.
    pub(crate) fn function_starts_in(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        self.function_table().starts_in(range)
    }

    /// Whether the file has the full symbol table, which stripping removes.
    pub(crate) fn has_full_symbol_table(&self) -> bool {
        self.object().is_some_and(|elf| elf.symbols().next().is_some())
    }

    /// What users call one of this file's functions. `fortran_compiler` is asked only where the name depends on it.
    pub(crate) fn name_of(
        &self,
        function: &FunctionSymbol,
        fortran_compiler: impl FnOnce() -> Option<Compiler>,
    ) -> Vec<u8> {
        let symbol = self.public_original(function).unwrap_or(function.symbol);
        names::function_name(symbol, fortran_compiler)
    }

    /// For a clone whose original goes by an alias, that alias: `_IO_fflush.cold` is a part of `fflush`.
    fn public_original(&self, function: &FunctionSymbol) -> Option<&[u8]> {
        if function.is_cpp() || !clones::is_clone(function.symbol) {
            return None;
        }
        let elf = self.object()?;
        let aliases = self.lesser_aliases.get_or_init(|| self.function_table().lesser_aliases(&elf));
        let address = aliases.get(clones::original(function.symbol))?;
        Some(self.function_around(*address)?.symbol)
    }

    /// The source file of a static function. Symbol tables have none for the others.
    pub fn object_source(&self, function: &FunctionSymbol) -> Option<ObjectSource<'_>> {
        if !function.is_local {
            return None;
        }
        let function_index = function.full_table_index?;
        let elf = self.object()?;
        let file_symbols = self.file_symbols.get_or_init(|| {
            let files = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
            files.map(|symbol| symbol.index().0 as u32).collect()
        });
        let earlier_files = file_symbols.partition_point(|&file| file < function_index);
        let number = *file_symbols[..earlier_files].last()?;
        let name = elf.symbol_by_index(SymbolIndex(number as usize)).ok()?.name_bytes().ok()?;
        // The linker lists the functions that it has made local under a file with no name.
        (!name.is_empty()).then_some(ObjectSource { number, name })
    }

    /// The compiler of the file's Fortran code, if it has any. The first call reads every symbol's name.
    pub fn fortran_compiler(&self) -> Option<Compiler> {
        *self.fortran_compiler.get_or_init(|| find_fortran_compiler(&self.object()?))
    }

    /// The compiler of the function, if it is from Fortran. Where its source file is unknown, it is taken to be if the
    /// file has any Fortran, unless `is_known_as_c` says otherwise.
    pub(crate) fn fortran_compiler_of(
        &self,
        function: &FunctionSymbol,
        is_known_as_c: impl FnOnce() -> bool,
    ) -> Option<Compiler> {
        let compiler = self.fortran_compiler()?;
        let is_fortran = match self.object_source(function) {
            Some(file) if file.name.contains(&b'.') => fortran::is_source_file(file.name),
            _ => !is_known_as_c(),
        };
        is_fortran.then_some(compiler)
    }
}

fn find_fortran_compiler(elf: &object::File) -> Option<Compiler> {
    const INTEL: &[u8] = b"Intel(R) Fortran";
    // Each compiler that had a part in the file leaves its name here.
    let compilers = elf.section_by_name(".comment").and_then(|section| section.data().ok());
    if compilers.unwrap_or_default().windows(INTEL.len()).any(|text| text == INTEL) {
        return Some(Compiler::Intel);
    }
    let mut found = None;
    for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
        let name = symbol.name_bytes().unwrap_or_default();
        if symbol.kind() == SymbolKind::File && fortran::is_source_file(name) {
            found = Some(Compiler::Other);
        } else {
            found = fortran::compiler_of(name).or(found);
        }
        if found == Some(Compiler::Intel) {
            break;
        }
    }
    found
}

/// Opens a file, unless it is a pipe or a device, whose opening may block or act.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is no regular file"));
    }
    File::open(path)
}

/// Bytes in hexadecimal, as build ids are written.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
