//! Giving a function its region, at its first call.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::{self, Guest, ProcessLocal, lock};

use super::homonyms::{self, LibraryFunctions};
use super::known_functions::KnownFunction;
use super::missed_exits::SKIPS_EXITS;
use crate::symbols::{FunctionSymbol, Module, Modules, READING_SYMBOLS, with_modules};

/// How the functions' names start that enter and leave regions for their callers. Their own spans would cut those short.
const ANNOTATING_PREFIXES: [&[u8]; 4] = [b"__rtrace_MOD_", b"rtrace_mp_", b"_QMrtraceP", b"nvtx"];

static LIBRARY_FUNCTIONS: ProcessLocal<Mutex<LibraryFunctions>> = ProcessLocal::new();

/// How much work naming a function may take.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    /// Only what has been read already is used.
    Quick,
    /// Symbol tables and debugging information are read as needed, which can take milliseconds.
    Full,
}

/// A function that has just been named.
struct NewFunction {
    known: KnownFunction,
    is_main: bool,
}

/// Names the function at `address` and adds it to the table, unless that cannot be done now.
#[cold]
#[inline(never)]
pub fn name_function(address: u64) -> Option<KnownFunction> {
    if adapter::is_out_of_memory() {
        return None;
    }
    // Where the switches are unseen, the hooks' addresses help to tell the stacks apart.
    if adapter::look_for_coroutine() {
        SKIPS_EXITS.store(true, Relaxed);
    }
    let attempt = |effort| {
        adapter::as_guest(|guest| {
            with_modules(guest, |modules| add_function(guest, modules, address, effort))?
        })
    };
    let new = match attempt(Effort::Quick)? {
        Some(new) => new,
        None => {
            // The time of reading must not pass for the caller's own.
            let _stall = adapter::has_recorded().then(|| adapter::tracer_region(READING_SYMBOLS).scope());
            attempt(Effort::Full)??
        }
    };
    // No allocator holds its lock when `main` begins.
    if new.is_main {
        adapter::start_writer();
    }
    Some(new.known)
}

/// Names a function and adds it to the table, unless that would take more than `effort`.
fn add_function(guest: &Guest, modules: &mut Modules, address: u64, effort: Effort) -> Option<NewFunction> {
    if effort == Effort::Full {
        modules.load_for_hooks(address);
    }
    let new = match modules.find(address) {
        Some(module) if module.is_ready_for_hooks() => {
            name_in_module(guest, modules, module, address, effort)?
        }
        _ if effort == Effort::Full => without_symbol(guest, format!("{address:#x}").as_bytes(), b""),
        _ => return None,
    };
    new.known.remember(modules, address);
    Some(new)
}

fn name_in_module(
    guest: &Guest,
    modules: &Modules,
    module: &Module,
    address: u64,
    effort: Effort,
) -> Option<NewFunction> {
    allow_for_quirks(module);
    let in_file = module.address_in_file(address);
    let Some(function) = module.function_around(in_file) else {
        return Some(without_symbol(guest, &module.name_of_address(in_file), module.path()));
    };
    if effort == Effort::Quick && may_need_lines(modules, module, &function) {
        return None;
    }
    let known = with_symbol(guest, modules, module, &function, function.addresses.end - in_file, effort)?;
    Some(NewFunction { known, is_main: function.symbol == b"main" })
}

/// A function that has no symbol, under a `name` that is made of its address.
fn without_symbol(guest: &Guest, name: &[u8], binary: &[u8]) -> NewFunction {
    let known = if adapter::admits_function(guest, name, &[]) {
        KnownFunction::new(adapter::function_region(guest, name, binary, None), 0)
    } else {
        KnownFunction::IGNORED
    };
    NewFunction { known, is_main: false }
}

fn allow_for_quirks(module: &Module) {
    let quirks = module.quirks();
    if quirks.defines_calloc {
        adapter::allocator_records();
    }
    if quirks.skips_exits {
        SKIPS_EXITS.store(true, Relaxed);
    }
}

/// Whether naming the function may read debugging information, to tell its language or its copies.
fn may_need_lines(modules: &Modules, module: &Module, function: &FunctionSymbol) -> bool {
    let may_be_fortran = module.quirks().has_fortran && function.symbol.ends_with(b"_");
    if may_be_fortran && !module.knows_first_line(function) {
        return true;
    }
    module.may_have_lines() && homonyms::may_have_namesake(modules, module, function)
}

/// A function that has a symbol and `code_len` bytes of code, unless finding its line would take more than `effort`.
fn with_symbol(
    guest: &Guest,
    modules: &Modules,
    module: &Module,
    function: &FunctionSymbol,
    code_len: u64,
    effort: Effort,
) -> Option<KnownFunction> {
    let name = module.name_of(function);
    if ANNOTATING_PREFIXES
        .iter()
        .any(|prefix| function.symbol.starts_with(prefix) || name.starts_with(prefix))
    {
        return Some(KnownFunction::IGNORED);
    }
    let mut library_functions = lock(LIBRARY_FUNCTIONS.get_or_init(Mutex::default)?);
    let qualified = library_functions.qualify(guest, modules, module, function, &name);
    // A filter may give the name without its qualifier, and a Fortran procedure's symbol.
    let mut aliases = vec![&name[..]];
    if module.is_fortran(function) {
        aliases.push(function.symbol);
    }
    let text = qualified.text();
    if !adapter::admits_function(guest, &text, &aliases) {
        return Some(KnownFunction::IGNORED);
    }
    if effort == Effort::Quick && !module.knows_first_line(function) {
        return None;
    }
    let line = module.first_line(function);
    let source = line.as_ref().map(|line| (line.file.as_bytes(), line.number));
    let is_new = !adapter::has_user_region(&text);
    let region = adapter::function_region(guest, &text, module.path(), source);
    library_functions.remember(qualified, region, is_new);
    Some(KnownFunction::new(region, code_len))
}
