//! The modules whose symbols have been read, and finding an address among them.

use rustc_hash::FxHashSet;
use trace_core::samples::SourceFrame;
use trace_symbols::clones;
use trace_writer::adapter;

use super::mapping::code_mappings;
use super::module::Module;
use super::quirks::imports_hooks;
use crate::runtime::wrappers::dlclose::LoadedAddresses;

/// What is known of an address in the code.
#[derive(Default)]
pub struct CodeLocation {
    /// The name of the innermost function, inlined or not, or else the binary's with the address that `addr2line` takes.
    pub function: Vec<u8>,
    /// Where in its symbol the address is, such as `+0x2a` or `.cold+0x4`. It is empty if there is no symbol.
    pub offset: String,
    /// The source file, or else the binary.
    pub file: Vec<u8>,
    /// The line in the source file, or 0.
    pub line: u32,
}

/// The modules whose symbols have been read.
#[derive(Default)]
pub struct Modules {
    read: Vec<Module>,
    /// The paths of the mapped files that were found to call no hooks.
    uninstrumented: FxHashSet<Vec<u8>>,
}

impl Modules {
    /// The module that holds `address`, if it has been read.
    pub fn find(&self, address: u64) -> Option<&Module> {
        self.read.iter().find(|module| module.holds(address))
    }

    /// Reads the symbols of whatever is mapped at `address`, unless memory has run out.
    fn load(&mut self, address: u64) {
        if self.find(address).is_some() || adapter::is_out_of_memory() {
            return;
        }
        let mapping = code_mappings().into_iter().find(|mapping| mapping.addresses.contains(&address));
        if let Some(mapping) = mapping {
            self.read.push(Module::read(mapping));
        }
    }

    /// Reads all that naming the function at `address` takes. A library's functions must be told from
    /// those of the other instrumented modules, so those are read too.
    pub fn load_for_hooks(&mut self, address: u64) {
        self.load(address);
        let Some(module) = self.read.iter_mut().find(|module| module.holds(address)) else { return };
        let was_ready = std::mem::replace(&mut module.is_ready_for_hooks, true);
        if !was_ready && !module.is_executable() {
            self.load_all_instrumented();
        }
    }

    fn load_all_instrumented(&mut self) {
        for mapping in code_mappings() {
            let is_known =
                self.find(mapping.addresses.start).is_some() || self.uninstrumented.contains(&mapping.path);
            if is_known || adapter::is_out_of_memory() {
                continue;
            }
            if mapping.file().is_some_and(|file| imports_hooks(&file)) {
                self.read.push(Module::read(mapping));
            } else {
                self.uninstrumented.insert(mapping.path);
            }
        }
    }

    /// The modules that were built with `-finstrument-functions`, other than `module`.
    pub fn other_instrumented(&self, module: &Module) -> impl Iterator<Item = &Module> {
        self.read.iter().filter(|other| other.quirks().calls_hooks && other.path() != module.path())
    }

    pub(super) fn forget_unloaded(&mut self, loaded: &LoadedAddresses) {
        self.read.retain(|module| loaded.contains(module.middle_address()));
    }

    /// The functions that an address is in, outermost first, as the sampler names them. There is at least one.
    ///
    /// This may take reading the address's module and that module's lines.
    pub fn frames_at(&mut self, address: u64) -> Vec<SourceFrame> {
        self.load(address);
        match self.find(address) {
            Some(module) => module.frames_at(module.address_in_file(address)),
            None => vec![SourceFrame { function: format!("{address:#x}").into(), ..SourceFrame::default() }],
        }
    }

    /// What users call the variable at `address`, which is in the module whose code is at `code`.
    pub fn variable_name(&mut self, code: u64, address: u64) -> Option<String> {
        self.load(code);
        let module = self.find(code)?;
        module.variable_name(module.address_in_file(address))
    }

    /// All that can be learned of an address's innermost function.
    pub(super) fn locate(&mut self, address: u64) -> CodeLocation {
        let innermost = self.frames_at(address).pop().unwrap_or_default();
        let mut location =
            CodeLocation { function: innermost.function.as_bytes().into(), ..CodeLocation::default() };
        let Some(module) = self.find(address) else { return location };
        let address = module.address_in_file(address);
        let has_line = innermost.line != 0 && !innermost.file.is_empty();
        match module.function_around(address) {
            Some(function) => {
                let clone_suffix = &function.symbol[clones::original(function.symbol).len()..];
                let offset = address - function.addresses.start;
                location.offset = format!("{}+{offset:#x}", String::from_utf8_lossy(clone_suffix));
            }
            None if !has_line => location.function = module.name_of_address(address),
            None => {}
        }
        if has_line {
            location.file = innermost.file.as_bytes().into();
            location.line = innermost.line;
        } else {
            location.file = module.path().into();
        }
        location
    }
}
