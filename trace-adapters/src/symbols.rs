//! Names for code addresses, from the symbol tables of the files that are mapped.
//!
//! `dladdr` knows no static function, and the loader's own list needs a lock that a forked child or a
//! signal handler may never get. So this reads `/proc/self/maps` and the ELF files.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use memmap2::Mmap;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use crate::naming::demangle;

/// One executable mapping of a file.
#[derive(PartialEq, Eq)]
struct Mapping {
    addresses: Range<u64>,
    offset: u64,
    inode: u64,
    path: Vec<u8>,
}

struct Function {
    addresses: Range<u64>,
    /// Where its name is in [`Module::names`].
    name: Range<usize>,
}

struct Module {
    mapping: Mapping,
    /// What turns an address in memory into one in the file's tables.
    bias: u64,
    /// By address, and among aliases the best name first.
    functions: Vec<Function>,
    names: Vec<u8>,
    habits: Habits,
}

/// What a module's code may do.
#[derive(Clone, Copy, Default)]
pub struct Habits {
    pub defines_calloc: bool,
    /// It uses `longjmp`, or catches exceptions and is from clang, whose throws call no exit hook.
    pub skips_exits: bool,
}

/// What is known of the function at an address.
#[derive(Default)]
pub struct Symbol<'a> {
    pub name: Vec<u8>,
    pub file: &'a [u8],
    /// The bytes of code from that address on, or 0.
    pub len: u64,
    pub module: Habits,
}

/// The modules whose symbols have been read.
#[derive(Default)]
pub struct Modules(Vec<Module>);

impl Modules {
    fn find(&self, address: u64) -> Option<&Module> {
        self.0.iter().find(|module| module.mapping.addresses.contains(&address))
    }

    pub fn holds(&self, address: u64) -> bool {
        self.find(address).is_some()
    }

    /// Reads the symbols of whatever is mapped at `address`.
    pub fn load(&mut self, address: u64) {
        if !self.holds(address) {
            let mapping = mappings().into_iter().find(|mapping| mapping.addresses.contains(&address));
            self.0.extend(mapping.map(Module::read));
        }
    }

    pub fn forget_unmapped(&mut self) {
        let mapped = mappings();
        self.0.retain(|module| mapped.contains(&module.mapping));
    }

    /// The function at `address`, if its module is loaded. Without a symbol, the name is the
    /// file's with the address that `addr2line` takes.
    pub fn function_at(&self, address: u64) -> Option<Symbol<'_>> {
        let module = self.find(address)?;
        let (address, path) = (address.wrapping_sub(module.bias), module.mapping.path.as_slice());
        let nearest =
            module.functions.partition_point(|function| function.addresses.start <= address).checked_sub(1);
        let function = nearest
            .map(|index| &module.functions[index])
            .filter(|function| function.addresses.contains(&address));
        let name = match function {
            Some(function) => demangle(&module.names[function.name.clone()]),
            None => [path.rsplit(|&byte| byte == b'/').next()?, format!("+{address:#x}").as_bytes()].concat(),
        };
        let len = function.map_or(0, |function| function.addresses.end - address);
        Some(Symbol { name, file: path, len, module: module.habits })
    }
}

fn mappings() -> Vec<Mapping> {
    let parse = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let (range, permissions, offset, _device, inode) = (field()?, field()?, field()?, field()?, field()?);
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = range.split_once('-')?;
        let path = fields.next()?.trim_ascii_start();
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path).to_vec();
        let mapping = Mapping {
            addresses: hex(start)?..hex(end)?,
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            path,
        };
        (permissions.contains('x') && mapping.inode != 0).then_some(mapping)
    };
    // A process whose main thread has exited shows no maps under `self`.
    let maps = std::fs::read("/proc/thread-self/maps").or_else(|_| std::fs::read("/proc/self/maps"));
    maps.unwrap_or_default().split(|&byte| byte == b'\n').filter_map(parse).collect()
}

impl Mapping {
    /// The very file that is mapped, even if it has been deleted or rebuilt since.
    #[allow(unsafe_code)]
    fn contents(&self) -> Option<Mmap> {
        use std::os::unix::fs::MetadataExt;
        let by_range = format!("/proc/self/map_files/{:x}-{:x}", self.addresses.start, self.addresses.end);
        let places = [OsStr::from_bytes(&self.path), "/proc/self/exe".as_ref(), by_range.as_ref()];
        let same = |file: &File| file.metadata().is_ok_and(|metadata| metadata.ino() == self.inode);
        let file = places.into_iter().find_map(|place| File::open(place).ok().filter(same))?;
        // SAFETY: the program is running code from this file, so it already relies on its not changing.
        unsafe { Mmap::map(&file) }.ok()
    }
}

impl Module {
    fn read(mapping: Mapping) -> Self {
        let bias = mapping.addresses.start.wrapping_sub(mapping.offset);
        let mut module =
            Self { mapping, bias, functions: Vec::new(), names: Vec::new(), habits: Habits::default() };
        if let Some(contents) = module.mapping.contents()
            && let Ok(elf) = object::File::parse(&*contents)
        {
            module.add_symbols(&elf);
        }
        module
    }

    fn add_symbols(&mut self, elf: &object::File) {
        // Segments may share a page of the file, so the one that is mapped is told by its code.
        let in_file = self.mapping.offset
            ..self.mapping.offset + (self.mapping.addresses.end - self.mapping.addresses.start);
        let segment = elf.segments().find(|segment| {
            let (offset, len) = segment.file_range();
            segment.permissions().executable() && offset < in_file.end && in_file.start < offset + len
        });
        let Some(segment) = segment else { return };
        self.bias = self.bias.wrapping_add(segment.file_range().0).wrapping_sub(segment.address());
        self.habits = habits(elf);
        let mut found = Vec::new();
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            // In a program that is not position-independent, a library function's address is that of
            // its stub, which has an undefined symbol.
            if symbol.kind() == SymbolKind::Text
                && symbol.address() != 0
                && let Ok(name) = symbol.name_bytes()
            {
                let name = name.split(|&byte| byte == b'@').next().unwrap_or(name);
                found.push((symbol.address(), !symbol.is_global(), symbol.is_weak(), name, symbol.size()));
            }
        }
        found.sort_unstable();
        found.dedup_by_key(|symbol| symbol.0);
        for (address, _, _, name, size) in found {
            let start = self.names.len();
            self.names.extend_from_slice(name);
            self.functions
                .push(Function { addresses: address..address + size.max(1), name: start..self.names.len() });
        }
    }
}

fn habits(elf: &object::File) -> Habits {
    let comment = elf.section_by_name(".comment").and_then(|section| section.data().ok()).unwrap_or_default();
    let from_clang = [&b"clang"[..], b"oneAPI"]
        .iter()
        .any(|maker| comment.windows(maker.len()).any(|part| part == *maker));
    let mut habits = Habits::default();
    for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
        match symbol.name_bytes().unwrap_or_default() {
            b"calloc" => habits.defines_calloc |= symbol.is_definition(),
            b"__cxa_begin_catch" => habits.skips_exits |= from_clang,
            b"setjmp" | b"_setjmp" | b"__sigsetjmp" => habits.skips_exits = true,
            _ => {}
        }
    }
    habits
}
