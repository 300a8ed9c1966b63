//! Names for code addresses, from the symbol tables of the files that are mapped.
//!
//! `dladdr` knows no static function, and the loader's own list needs a lock that a forked child or a
//! signal handler may never get. So this reads `/proc/self/maps` and the ELF files.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use memmap2::Mmap;
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};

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
    defines_calloc: bool,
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

    /// Whether the module at `address` has an allocator in it.
    pub fn is_beside_allocator(&self, address: u64) -> bool {
        self.find(address).is_some_and(|module| module.defines_calloc)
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

    /// The function's name and its file, if its module is loaded. Without a symbol, the name is the
    /// file's with the address that `addr2line` takes.
    pub fn function_at(&self, address: u64) -> Option<(Vec<u8>, &[u8])> {
        let module = self.find(address)?;
        let (address, path) = (address.wrapping_sub(module.bias), module.mapping.path.as_slice());
        let nearest =
            module.functions.partition_point(|function| function.addresses.start <= address).checked_sub(1);
        let name = match nearest
            .map(|index| &module.functions[index])
            .filter(|function| function.addresses.contains(&address))
        {
            Some(function) => demangle(&module.names[function.name.clone()]),
            None => [path.rsplit(|&byte| byte == b'/').next()?, format!("+{address:#x}").as_bytes()].concat(),
        };
        Some((name, path))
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
            Self { mapping, bias, functions: Vec::new(), names: Vec::new(), defines_calloc: false };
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
        let mut found = Vec::new();
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            // In a program that is not position-independent, a library function's address is that of
            // its stub, which has an undefined symbol.
            if symbol.kind() == SymbolKind::Text
                && symbol.address() != 0
                && let Ok(name) = symbol.name_bytes()
            {
                let name = name.split(|&byte| byte == b'@').next().unwrap_or(name);
                self.defines_calloc |= name == b"calloc" && symbol.is_definition();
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

fn demangle(symbol: &[u8]) -> Vec<u8> {
    let rust = || {
        // Older Rust symbols look like C++ ones, but for the hash at their end.
        let text =
            str::from_utf8(symbol).ok().filter(|text| text.starts_with("_R") || text.contains("17h"))?;
        Some(format!("{:#}", rustc_demangle::try_demangle(text).ok()?))
    };
    let cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_return_type();
        symbol
            .starts_with(b"_Z")
            .then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok())?
    };
    rust().or_else(cpp).map_or_else(|| symbol.to_vec(), String::into_bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn demangles_cpp_and_rust_and_leaves_c_alone() {
        let cases = [
            ("_ZN4grid5relaxEid", "grid::relax(int, double)"),
            ("_ZN4grid5relax17h0123456789abcdefE", "grid::relax"),
            ("f", "f"),
            ("_Zoo", "_Zoo"),
        ];
        for (symbol, name) in cases {
            assert_eq!(super::demangle(symbol.as_bytes()), name.as_bytes(), "{symbol}");
        }
    }
}
