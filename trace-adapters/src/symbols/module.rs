//! One executable or shared library, and what its file says of its code.

use std::cell::OnceCell;

use object::{Object, ObjectSegment};
use trace_core::samples::SourceFrame;
use trace_symbols::{ElfFile, FunctionSymbol, ObjectSource, Options, Resolver, SourceLine};
use trace_writer::adapter;

use super::mapping::Mapping;
use super::name_index::NameIndex;
use super::quirks::ModuleQuirks;
use crate::runtime::bytes::file_name;
use crate::runtime::heap;

/// An executable or a shared library. Each of its tables is read when it is first asked for.
pub struct Module {
    mapping: Mapping,
    /// The file and its debugging information, unless the file cannot be opened.
    resolver: Option<Resolver>,
    /// What is subtracted from an address in memory to get the one in the file's tables.
    bias: u64,
    /// Whether [`super::Modules::load_for_hooks`] has read all that naming this module's functions takes.
    pub(super) is_ready_for_hooks: bool,
    quirks: OnceCell<ModuleQuirks>,
    name_index: OnceCell<NameIndex>,
}

impl Module {
    pub(super) fn read(mapping: Mapping) -> Self {
        // Until the file says more, its addresses are taken to be its offsets.
        let mut bias = mapping.addresses.start.wrapping_sub(mapping.offset);
        let mut resolver = None;
        if let Some(file) = mapping.file()
            && let Some(shift) = offset_minus_address(&file, &mapping)
        {
            bias = bias.wrapping_add(shift);
            resolver = Some(Resolver::new(file, Options { may_allocate, ..Options::for_recording() }));
        }
        Self {
            mapping,
            resolver,
            bias,
            is_ready_for_hooks: false,
            quirks: OnceCell::new(),
            name_index: OnceCell::new(),
        }
    }

    /// The file with the module's best symbol table, which may be its debug file.
    fn symbols(&self) -> Option<&ElfFile> {
        self.resolver.as_ref().map(Resolver::symbols)
    }

    pub fn path(&self) -> &[u8] {
        &self.mapping.path
    }

    /// Whether this address in memory is in the module's code.
    pub(super) fn holds(&self, address: u64) -> bool {
        self.mapping.addresses.contains(&address)
    }

    /// An address in memory that is well inside the module's code. Its ends are rounded to pages.
    pub(super) fn middle_address(&self) -> u64 {
        self.mapping.addresses.start.midpoint(self.mapping.addresses.end)
    }

    #[allow(unsafe_code)]
    pub fn is_executable(&self) -> bool {
        // SAFETY: the call only reads the auxiliary vector.
        let entry_point = unsafe { libc::getauxval(libc::AT_ENTRY) };
        self.holds(entry_point)
    }

    /// Whether the module's functions can be named without reading any other module.
    pub fn is_ready_for_hooks(&self) -> bool {
        self.is_ready_for_hooks
    }

    pub fn quirks(&self) -> ModuleQuirks {
        *self.quirks.get_or_init(|| self.resolver.as_ref().and_then(ModuleQuirks::of).unwrap_or_default())
    }

    /// Turns an address in memory into one in the file's tables, which the other methods take.
    pub fn address_in_file(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }

    /// The function that holds an address, under the best of its symbols.
    pub fn function_around(&self, address: u64) -> Option<FunctionSymbol<'_>> {
        self.symbols()?.function_around(address)
    }

    /// What users call the variable at an address.
    pub(super) fn variable_name(&self, address: u64) -> Option<String> {
        self.symbols()?.variable_name(address)
    }

    /// The functions that may have the same name as `symbol`, in the order of their addresses.
    pub fn possible_namesakes(&self, symbol: &[u8]) -> impl Iterator<Item = FunctionSymbol<'_>> + use<'_> {
        let index = self.name_index.get_or_init(|| match self.symbols() {
            Some(symbols) => NameIndex::new(symbols.function_count(), symbols.functions()),
            None => NameIndex::default(),
        });
        index.candidates(symbol).filter_map(|address| self.function_around(address))
    }

    /// The name for code that has no symbol: the file's, with the address that `addr2line` takes.
    pub fn name_of_address(&self, address: u64) -> Vec<u8> {
        [file_name(self.path()), format!("+{address:#x}").as_bytes()].concat()
    }

    /// What users call the function.
    pub fn name_of(&self, function: &FunctionSymbol) -> Vec<u8> {
        self.resolver.as_ref().map_or_else(|| function.symbol.into(), |resolver| resolver.name_of(function))
    }

    /// Whether the function is a Fortran procedure whose symbol is not its name.
    pub fn is_fortran(&self, function: &FunctionSymbol) -> bool {
        self.resolver.as_ref().is_some_and(|resolver| resolver.is_fortran(function))
    }

    /// The source file of a static function. Symbol tables have none for the others.
    pub fn source_file(&self, function: &FunctionSymbol) -> Option<ObjectSource<'_>> {
        self.symbols()?.object_source(function)
    }

    /// Whether there may be debugging information with source lines.
    pub fn may_have_lines(&self) -> bool {
        self.resolver.as_ref().is_some_and(Resolver::may_have_lines)
    }

    /// Whether [`Module::first_line`] has nothing more to read for this function.
    pub fn knows_first_line(&self, function: &FunctionSymbol) -> bool {
        self.resolver.as_ref().is_none_or(|resolver| resolver.knows_first_line(function))
    }

    /// The line at which a function's code starts.
    pub fn first_line(&self, function: &FunctionSymbol) -> Option<SourceLine> {
        if adapter::is_out_of_memory() {
            return None;
        }
        self.resolver.as_ref()?.first_line(function)
    }

    /// The functions that an address is in, outermost first, as the sampler names them. There is at least one.
    pub(super) fn frames_at(&self, address: u64) -> Vec<SourceFrame> {
        match &self.resolver {
            Some(resolver) if !adapter::is_out_of_memory() => resolver.frames(address),
            _ => {
                let function = String::from_utf8_lossy(&self.name_of_address(address)).into();
                vec![SourceFrame { function, ..SourceFrame::default() }]
            }
        }
    }
}

/// Parsing cannot stop half way when memory runs out, so the heap sets aside what it will take.
fn may_allocate(bytes: usize) -> bool {
    !adapter::is_out_of_memory() && heap::set_aside(bytes)
}

/// How far the mapped code's offsets in the file are from its addresses in the file's tables.
fn offset_minus_address(file: &ElfFile, mapping: &Mapping) -> Option<u64> {
    let elf = file.object()?;
    let mapped = mapping.file_range();
    // Segments may share a page of the file, so the one that is mapped is told by its code.
    let segment = elf.segments().find(|segment| {
        let (offset, len) = segment.file_range();
        segment.permissions().executable() && offset < mapped.end && mapped.start < offset + len
    })?;
    let (offset, _) = segment.file_range();
    Some(offset.wrapping_sub(segment.address()))
}
