//! The hooks that `-finstrument-functions` calls.
//!
//! A function is named at its first call, on the calling thread. That way its name is in the trace
//! before its first event, whatever then happens to the process, the library or the binary.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::{self, Guest};

use crate::places::{self, FUNCTIONS};
use crate::symbols::{Modules, Symbol};
use crate::unwound::{self, Frame, SKIPS_EXITS};

/// Stands in `FUNCTIONS` for a function that is not recorded.
const IGNORED: u64 = u64::MAX;
/// These enter and leave regions for their callers, which their own spans would cut short.
const ANNOTATING: [&[u8]; 4] = [b"__rtrace_MOD_", b"rtrace_mp_", b"_QMrtraceP", b"nvtx"];

/// Passes on its stack pointer and its return address, which Rust has no way to name.
#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn __cyg_profile_func_enter(function: u64, call_site: u64) {
    std::arch::naked_asm!("mov rdx, rsp", "mov rcx, [rsp]", "jmp {}", sym enter)
}

#[cfg(not(target_arch = "x86_64"))]
#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: u64, call_site: u64) {
    enter(function, call_site, 0, 0);
}

extern "C" fn enter(function: u64, call_site: u64, stack: u64, hook_site: u64) {
    match FUNCTIONS.get(function) {
        Some(IGNORED) => {}
        Some(known) if !SKIPS_EXITS.load(Relaxed) => adapter::region_from_id(known).start(),
        _ => enter_carefully(function, call_site, stack, hook_site),
    }
}

#[inline(never)]
extern "C" fn enter_carefully(function: u64, call_site: u64, stack: u64, hook_site: u64) {
    let Some(known) = known(function) else { return };
    let region = adapter::region_from_id(known);
    if SKIPS_EXITS.load(Relaxed) && stack != 0 {
        unwound::enter(Frame {
            region,
            code: (function, function + (known >> 32)),
            call_site,
            stack,
            hook_site,
        });
    }
    region.start();
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: u64, _call_site: u64) {
    match FUNCTIONS.get(function) {
        Some(IGNORED) => {}
        Some(known) if !SKIPS_EXITS.load(Relaxed) => adapter::region_from_id(known).end(),
        _ => exit_carefully(function),
    }
}

#[inline(never)]
extern "C" fn exit_carefully(function: u64) {
    if let Some(region) = known(function).map(adapter::region_from_id) {
        region.end();
        if SKIPS_EXITS.load(Relaxed) {
            unwound::leave(region);
        }
    }
}

fn known(function: u64) -> Option<u64> {
    FUNCTIONS.get(function).or_else(|| name_function(function)).filter(|&known| known != IGNORED)
}

#[cold]
#[inline(never)]
fn name_function(address: u64) -> Option<u64> {
    let attempt = |may_load| {
        adapter::as_guest(|guest| {
            places::with_modules(guest, |modules| define(guest, modules, address, may_load))
        })
    };
    let (known, is_main) = attempt(false)?.or_else(|| {
        // Reading a symbol table can take milliseconds, which must not pass for the caller's time.
        let _shown = adapter::has_recorded().then(|| adapter::tracer_region(places::READING).scope());
        attempt(true)?
    })?;
    // No allocator holds its lock when `main` begins.
    if is_main {
        adapter::start_writer();
    }
    Some(known)
}

/// The function's entry in `FUNCTIONS`, and whether it is `main`.
fn define(guest: &Guest, modules: &mut Modules, address: u64, may_load: bool) -> Option<(u64, bool)> {
    if may_load {
        modules.load(address);
    }
    let symbol = match modules.function_at(address) {
        Some(found) => found,
        None if may_load => Symbol { name: format!("{address:#x}").into_bytes(), ..Symbol::default() },
        None => return None,
    };
    if symbol.module.defines_calloc {
        adapter::allocator_records();
    }
    SKIPS_EXITS.fetch_or(symbol.module.skips_exits, Relaxed);
    let is_ignored = ANNOTATING.iter().any(|start| symbol.name.starts_with(start))
        || adapter::is_excluded(guest, &symbol.name);
    let known = match is_ignored {
        true => IGNORED,
        false => {
            symbol.len.min(u32::MAX.into()) << 32
                | adapter::id_from_region(adapter::region_in(guest, &symbol.name, symbol.file, 0))
        }
    };
    let is_main = symbol.name == b"main";
    FUNCTIONS.set(modules, address, known);
    Some((known, is_main))
}
