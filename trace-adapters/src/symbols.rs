//! Names for code addresses, from the symbol tables of the files that are mapped.
//!
//! `dladdr` knows no static function, and the loader's own list needs a lock that a forked child or a
//! signal handler may never get. So this reads `/proc/self/maps` and the ELF files.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use memmap2::Mmap;
use object::{
    Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, SymbolIndex, SymbolKind,
};

use crate::lines::Lines;
use crate::naming::{demangle, file_name};

/// One executable mapping of a file.
struct Mapping {
    addresses: Range<u64>,
    offset: u64,
    inode: u64,
    path: Vec<u8>,
}

struct Function {
    address: u64,
    len: u32,
    /// Its index in the full table, or with [`DYNAMIC`] in the loader's.
    symbol: u32,
}

const DYNAMIC: u32 = 1 << 31;

/// A large library has megabytes of names, so each is read only when it is asked for.
struct Module {
    mapping: Mapping,
    contents: Option<Mmap>,
    /// What turns an address in memory into one in the file's tables.
    bias: u64,
    /// By address, aliases included.
    functions: Vec<Function>,
    habits: OnceCell<Habits>,
    lines: OnceCell<Option<Lines>>,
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

/// What is known of any address in the code.
#[derive(Default)]
pub struct Place {
    /// The symbol of its function, or else its binary's name with the address that `addr2line` takes.
    pub function: Vec<u8>,
    /// How far into that function it is, if there is one.
    pub offset: Option<u64>,
    /// Its source file, or else its binary.
    pub file: Vec<u8>,
    /// Its line, or 0.
    pub line: u32,
}

/// The modules whose symbols have been read.
#[derive(Default)]
pub struct Modules(Vec<Module>);

impl Modules {
    fn find(&self, address: u64) -> Option<&Module> {
        self.0.iter().find(|module| module.mapping.addresses.contains(&address))
    }

    /// Reads the symbols of whatever is mapped at `address`.
    pub fn load(&mut self, address: u64) {
        if self.find(address).is_none() {
            let mapping = mappings().into_iter().find(|mapping| mapping.addresses.contains(&address));
            self.0.extend(mapping.map(Module::read));
        }
    }

    pub fn forget(&mut self, is_gone: impl Fn(u64) -> bool) {
        self.0
            .retain(|module| !is_gone(module.mapping.addresses.start.midpoint(module.mapping.addresses.end)));
    }

    /// The function at `address`, if its module is loaded. Without a symbol, the name is the
    /// file's with the address that `addr2line` takes.
    pub fn function_at(&self, address: u64) -> Option<Symbol<'_>> {
        let module = self.find(address)?;
        let address = address.wrapping_sub(module.bias);
        let (symbol, addresses) = module.symbol_at(address);
        let len = addresses.map_or(0, |addresses| addresses.end - address);
        let habits = module.habits.get_or_init(|| module.elf().as_ref().map(habits).unwrap_or_default());
        Some(Symbol { name: demangle(&symbol), file: &module.mapping.path, len, module: *habits })
    }

    pub fn place_of(&mut self, address: u64) -> Place {
        self.load(address);
        let Some(module) = self.find(address) else {
            return Place { function: format!("{address:#x}").into(), ..Place::default() };
        };
        let address = address.wrapping_sub(module.bias);
        let (function, addresses) = module.symbol_at(address);
        let offset = addresses.map(|addresses| address - addresses.start);
        let has_lines = || module.elf()?.section_by_name(".debug_line").map(drop);
        let lines =
            module.lines.get_or_init(|| has_lines().and_then(|()| Lines::read(module.mapping.contents()?)));
        match lines.as_ref().and_then(|lines| lines.at(address)) {
            Some(line) => Place {
                function: line.function.unwrap_or(function),
                offset,
                file: line.file,
                line: line.number,
            },
            None => Place { function, offset, file: module.mapping.path.clone(), line: 0 },
        }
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
        let (contents, bias) = (mapping.contents(), mapping.addresses.start.wrapping_sub(mapping.offset));
        let (functions, habits, lines) = Default::default();
        let module = Self { mapping, contents, bias, functions, habits, lines };
        match module.list_functions() {
            Some((shift, functions)) => Self { bias: bias.wrapping_add(shift), functions, ..module },
            None => module,
        }
    }

    fn elf(&self) -> Option<object::File<'_>> {
        object::File::parse(&**self.contents.as_ref()?).ok()
    }

    /// How far the code's offsets in the file are from its addresses, and the functions.
    fn list_functions(&self) -> Option<(u64, Vec<Function>)> {
        let elf = self.elf()?;
        // Segments may share a page of the file, so the one that is mapped is told by its code.
        let in_file = self.mapping.offset
            ..self.mapping.offset + (self.mapping.addresses.end - self.mapping.addresses.start);
        let segment = elf.segments().find(|segment| {
            let (offset, len) = segment.file_range();
            segment.permissions().executable() && offset < in_file.end && in_file.start < offset + len
        })?;
        let symbols = elf
            .symbols()
            .map(|symbol| (symbol, 0))
            .chain(elf.dynamic_symbols().map(|symbol| (symbol, DYNAMIC)));
        // In a program that is not position-independent, a library function's address is that of its
        // stub, which has an undefined symbol.
        let code = symbols.filter(|(symbol, _)| symbol.kind() == SymbolKind::Text && symbol.address() != 0);
        let mut functions: Vec<Function> = code
            .map(|(symbol, table)| Function {
                address: symbol.address(),
                len: symbol.size().clamp(1, u32::MAX.into()) as u32,
                symbol: table | symbol.index().0 as u32,
            })
            .collect();
        functions.sort_unstable_by_key(|function| function.address);
        Some((segment.file_range().0.wrapping_sub(segment.address()), functions))
    }

    /// The best name of the function that holds an address in the file's tables, and its addresses.
    fn function_around(&self, address: u64) -> Option<(Vec<u8>, Range<u64>)> {
        let before =
            &self.functions[..self.functions.partition_point(|function| function.address <= address)];
        let (elf, start) = (self.elf()?, before.last()?.address);
        let rank = |function: &Function| {
            let table =
                if function.symbol & DYNAMIC == 0 { elf.symbol_table() } else { elf.dynamic_symbol_table() };
            let symbol = table?.symbol_by_index(SymbolIndex((function.symbol & !DYNAMIC) as usize)).ok()?;
            let name = symbol.name_bytes().ok()?.split(|&byte| byte == b'@').next()?;
            Some((!symbol.is_global(), symbol.is_weak(), name, function.len))
        };
        let (.., name, len) =
            before.iter().rev().take_while(|function| function.address == start).filter_map(rank).min()?;
        (address - start < len.into()).then(|| (name.into(), start..start + u64::from(len)))
    }

    /// The same, or else the file's name with the address.
    fn symbol_at(&self, address: u64) -> (Vec<u8>, Option<Range<u64>>) {
        let unnamed =
            || ([file_name(&self.mapping.path), format!("+{address:#x}").as_bytes()].concat(), None);
        self.function_around(address).map_or_else(unnamed, |(name, addresses)| (name, Some(addresses)))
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
