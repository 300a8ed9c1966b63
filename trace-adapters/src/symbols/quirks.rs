//! What a module's symbols give away about its code.

use object::{Object, ObjectSection, ObjectSymbol};
use trace_symbols::{ElfFile, Resolver};

use crate::runtime::bytes::contains;

const ENTER_HOOK: &[u8] = b"__cyg_profile_func_enter";

/// What a module's code may do that recording it must allow for.
#[derive(Clone, Copy, Default)]
pub struct ModuleQuirks {
    /// The module has an allocator of its own.
    pub defines_calloc: bool,
    /// The module uses `longjmp` or `setcontext`, or catches exceptions and is from clang, whose throws call no exit hook.
    pub skips_exits: bool,
    /// The module was built with `-finstrument-functions`.
    pub calls_hooks: bool,
    /// The module has Fortran code.
    pub has_fortran: bool,
}

impl ModuleQuirks {
    pub fn of(resolver: &Resolver) -> Option<Self> {
        let elf = resolver.binary()?.object()?;
        // Each compiler that had a part in the file leaves its name here.
        let compilers = elf.section_by_name(".comment").and_then(|section| section.data().ok());
        let compilers = compilers.unwrap_or_default();
        let is_from_clang = contains(compilers, b"clang") || contains(compilers, b"oneAPI");
        let has_fortran = resolver.symbols().fortran_compiler().is_some();
        let mut quirks = Self { has_fortran, ..Self::default() };
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            match symbol.name_bytes().unwrap_or_default() {
                b"calloc" => quirks.defines_calloc |= symbol.is_definition(),
                b"__cxa_begin_catch" => quirks.skips_exits |= is_from_clang,
                b"setjmp" | b"_setjmp" | b"__sigsetjmp" => quirks.skips_exits = true,
                b"setcontext" => quirks.skips_exits |= symbol.is_undefined(),
                ENTER_HOOK => quirks.calls_hooks = true,
                _ => {}
            }
        }
        Some(quirks)
    }
}

/// Whether an ELF file calls the hooks of `-finstrument-functions` in another. It reads only the loader's table.
pub fn imports_hooks(file: &ElfFile) -> bool {
    let Some(elf) = file.object() else { return false };
    elf.dynamic_symbols().any(|symbol| symbol.is_undefined() && symbol.name_bytes() == Ok(ENTER_HOOK))
}
