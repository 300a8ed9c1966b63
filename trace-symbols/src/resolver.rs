//! One binary together with its debugging information, wherever that is kept.

use std::cell::{OnceCell, RefCell, RefMut};
use std::sync::Arc;

use trace_core::samples::{Binary, SourceFrame};

use crate::debug_files::{self, DebugFile, Supplement};
use crate::dwarf::{self, DebugInfo, DwarfFrame, Sections, SourceLine};
use crate::elf::{ElfFile, FunctionSymbol};
use crate::names::fortran::{self, Compiler};
use crate::options::Options;

/// How much is known of a binary's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Source lines and inlined functions, from the file at this path.
    Lines(String),
    /// Only symbols, since no debugging information was found.
    Symbols,
    /// Only symbols, since the debugging information inflates to more than the options allow.
    TooLarge,
    /// Only symbols, since the debugging information in the file at this path cannot be read.
    Unreadable(String),
    /// Only symbols, since the file that `dwz` made is not at this path.
    NoSupplement(String),
}

/// Answers for one binary. All but the search for its debug file waits until it is needed.
///
/// All addresses are those of the binary's own tables.
pub struct Resolver {
    /// The binary, unless only its debug file could be found.
    binary: Option<Arc<ElfFile>>,
    /// The file with the best symbol table: the binary, or the debug file of a stripped one.
    symbols: Arc<ElfFile>,
    /// The file with the DWARF sections, if there is one.
    dwarf_file: Option<Arc<ElfFile>>,
    max_inflated: u64,
    options: Options,
    debug_info: OnceCell<Result<RefCell<DebugInfo>, Detail>>,
}

impl Resolver {
    /// A resolver for a binary. It looks for a debug file if the binary lacks symbols or debugging information.
    pub fn new(binary: ElfFile, options: Options) -> Self {
        let is_complete = binary.has_full_symbol_table() && dwarf::has_dwarf(&binary);
        let debug_file = if is_complete { None } else { debug_files::of_binary(&binary, &options) };
        let mut resolver = Self::of_one_file(binary, options.max_inflated, options);
        resolver.binary = Some(resolver.symbols.clone());
        if let Some(debug_file) = debug_file {
            resolver.add(debug_file);
        }
        resolver
    }

    /// A resolver for a binary that is gone, if a debug file has its build id.
    pub(crate) fn of_debug_file(binary: &Binary, options: Options) -> Option<Self> {
        let debug_file = debug_files::by_build_id(&binary.id, &options)?;
        let max_inflated = max_inflated_from(&debug_file, &options);
        Some(Self::of_one_file(debug_file.file, max_inflated, options))
    }

    fn of_one_file(file: ElfFile, max_inflated: u64, options: Options) -> Self {
        let symbols = Arc::new(file);
        let dwarf_file = dwarf::has_dwarf(&symbols).then(|| symbols.clone());
        Self { binary: None, symbols, dwarf_file, max_inflated, options, debug_info: OnceCell::new() }
    }

    /// Takes from a debug file what the binary lacks.
    fn add(&mut self, debug_file: DebugFile) {
        let max_inflated = max_inflated_from(&debug_file, &self.options);
        let file = Arc::new(debug_file.file);
        if !self.symbols.has_full_symbol_table() && file.has_full_symbol_table() {
            self.symbols = file.clone();
        }
        if self.dwarf_file.is_none() && dwarf::has_dwarf(&file) {
            self.dwarf_file = Some(file);
            self.max_inflated = max_inflated;
        }
    }

    /// The binary itself, unless only its debug file could be found.
    pub fn binary(&self) -> Option<&ElfFile> {
        self.binary.as_deref()
    }

    /// The file with the best symbol table. The functions that the other methods take are from this file.
    pub fn symbols(&self) -> &ElfFile {
        &self.symbols
    }

    /// How much is known of the binary's code. This opens its debugging information.
    pub fn detail(&self) -> Detail {
        match (self.opened_debug_info(), &self.dwarf_file) {
            (Ok(_), Some(file)) => Detail::Lines(file.binary().path),
            (Ok(_), None) => Detail::Symbols,
            (Err(detail), _) => detail.clone(),
        }
    }

    /// Whether [`Resolver::frames`] may know more than [`ElfFile::function_name`] of the binary does.
    pub(crate) fn knows_more_than_binary(&self) -> bool {
        let has_other_symbols = self.binary.as_ref().is_none_or(|binary| !Arc::ptr_eq(binary, &self.symbols));
        has_other_symbols || self.opened_debug_info().is_ok()
    }

    /// Whether all the files are as they were when they were mapped. If not, no other method may be called.
    pub fn is_intact(&self) -> bool {
        let mut files = self.binary.iter().chain([&self.symbols]).chain(&self.dwarf_file);
        let is_debug_info_intact = match self.debug_info.get() {
            Some(Ok(debug_info)) => debug_info.borrow().is_intact(),
            _ => true,
        };
        is_debug_info_intact && files.all(|file| file.is_intact())
    }

    /// Lets more of the debugging information stay parsed, for one more process that shares this resolver.
    pub(crate) fn raise_budget(&self) {
        if let Some(mut debug_info) = self.debug_info() {
            debug_info.raise_budget();
        }
    }

    fn debug_info(&self) -> Option<RefMut<'_, DebugInfo>> {
        self.opened_debug_info().as_ref().ok().map(RefCell::borrow_mut)
    }

    fn opened_debug_info(&self) -> &Result<RefCell<DebugInfo>, Detail> {
        self.debug_info.get_or_init(|| self.open_debug_info().map(RefCell::new))
    }

    fn open_debug_info(&self) -> Result<DebugInfo, Detail> {
        let file = self.dwarf_file.as_ref().ok_or(Detail::Symbols)?;
        let mut inflated_len = dwarf::inflated_len(file);
        if inflated_len > self.max_inflated {
            return Err(Detail::TooLarge);
        }
        let supplement = match debug_files::supplement_of(file, &self.options) {
            Supplement::NotNeeded => None,
            Supplement::Found(supplement) => Some(Arc::from(supplement)),
            Supplement::Missing(path) => return Err(Detail::NoSupplement(path)),
        };
        inflated_len = inflated_len.saturating_add(supplement.as_deref().map_or(0, dwarf::inflated_len));
        let may_allocate = self.options.may_allocate;
        if inflated_len > self.max_inflated || !usize::try_from(inflated_len).is_ok_and(may_allocate) {
            return Err(Detail::TooLarge);
        }
        let read = |file: &Arc<ElfFile>| {
            Sections::read(file.clone()).ok_or_else(|| Detail::Unreadable(file.binary().path))
        };
        let supplement = supplement.as_ref().map(read).transpose()?;
        Ok(DebugInfo::new(read(file)?, supplement, self.symbols.clone(), may_allocate))
    }

    /// The line at which a function's code starts.
    pub fn first_line(&self, function: &FunctionSymbol) -> Option<SourceLine> {
        self.debug_info()?.first_line(function.addresses.start)
    }

    /// Whether there is debugging information that has not been found to be useless.
    pub fn may_have_lines(&self) -> bool {
        self.dwarf_file.is_some() && self.debug_info.get().is_none_or(Result::is_ok)
    }

    /// Whether [`Resolver::first_line`] has nothing more to read for this function, and so is quick.
    pub fn knows_first_line(&self, function: &FunctionSymbol) -> bool {
        match self.debug_info.get() {
            Some(Ok(debug_info)) => debug_info.borrow().knows_first_line(function.addresses.start),
            _ => !self.may_have_lines(),
        }
    }

    /// What users call a function.
    pub fn name_of(&self, function: &FunctionSymbol) -> Vec<u8> {
        self.symbols.name_of(function, || self.fortran_compiler_of(function))
    }

    /// Whether a function is a Fortran procedure whose symbol is not its name.
    pub fn is_fortran(&self, function: &FunctionSymbol) -> bool {
        fortran::demangle(function.symbol, || self.fortran_compiler_of(function)).is_some()
    }

    fn fortran_compiler_of(&self, function: &FunctionSymbol) -> Option<Compiler> {
        let is_known_as_c = || self.first_line(function).is_some_and(|line| is_c_or_cpp(&line.file));
        self.symbols.fortran_compiler_of(function, is_known_as_c)
    }

    /// The functions that an address is in, outermost first, with inlined ones.
    ///
    /// There is at least one, unless the binary is gone and its debug file knows nothing of the address.
    pub fn frames(&self, address: u64) -> Vec<SourceFrame> {
        let binary = self.binary();
        if let Some(stub) = binary.and_then(|binary| binary.stub_name(address)) {
            return vec![SourceFrame { function: stub.into(), ..SourceFrame::default() }];
        }
        let entry_start = binary.and_then(|binary| binary.unwind_entry_start(address));
        // Assembly code may have a symbol with no length.
        let symbol =
            self.symbols.function_around(address).or_else(|| self.symbols.function_around(entry_start?));
        let start = symbol.as_ref().map(|symbol| symbol.addresses.start).or(entry_start);
        // The symbol names the outermost function, so that it has one name with and without debugging information.
        let name = symbol.map(|symbol| Arc::from(String::from_utf8_lossy(&self.name_of(&symbol))));
        let mut frames = match self.debug_info() {
            Some(mut debug_info) => described_frames(&mut debug_info, address, name.as_ref(), start),
            None => Vec::new(),
        };
        if frames.is_empty() {
            frames.push(SourceFrame { function: name.unwrap_or_default(), ..SourceFrame::default() });
        }
        if frames[0].function.is_empty() {
            let Some(binary) = binary else { return Vec::new() };
            frames[0].function = binary.function_name(address).into();
        }
        frames
    }
}

/// The frames that debugging information has for an address. The outermost function is called `name` if that is
/// given, starts at `start`, and has an empty name if none is known.
fn described_frames(
    debug_info: &mut DebugInfo,
    address: u64,
    name: Option<&Arc<str>>,
    start: Option<u64>,
) -> Vec<SourceFrame> {
    let found = debug_info.frames(address);
    let Some((outermost, inlined)) = found.split_first() else { return Vec::new() };
    let name = name.cloned().or_else(|| debug_info.function_name(outermost));
    // Assembly code and the bodies of OpenMP's constructs are declared nowhere.
    let file = debug_info.function_file(outermost);
    let file = file.or_else(|| Some(debug_info.frames(start?).first()?.line.file.clone()));
    let mut frames = vec![source_frame(outermost, name.unwrap_or_default(), file)];
    for frame in inlined {
        if let Some(name) = debug_info.function_name(frame) {
            frames.push(source_frame(frame, name, debug_info.function_file(frame)));
        }
    }
    frames
}

fn source_frame(frame: &DwarfFrame, function: Arc<str>, function_file: Option<Arc<str>>) -> SourceFrame {
    SourceFrame {
        function,
        function_file: function_file.unwrap_or_default(),
        file: frame.line.file.clone(),
        line: frame.line.number,
    }
}

fn max_inflated_from(debug_file: &DebugFile, options: &Options) -> u64 {
    if debug_file.is_from_system { options.max_inflated_from_system } else { options.max_inflated }
}

fn is_c_or_cpp(path: &str) -> bool {
    [".c", ".cc", ".cpp", ".cxx", ".C"].iter().any(|extension| path.ends_with(extension))
}
