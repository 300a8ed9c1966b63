//! The hooks that `-finstrument-functions` calls.
//!
//! A function is named at its first call, on the calling thread. That way its name is in the trace
//! before its first event, whatever then happens to the process, the library or the binary.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::{self, Guest, IdTable, ProcessLocal, lock};

use crate::symbols::{Modules, Symbol};
use crate::unwound::{self, Frame, SKIPS_EXITS};

/// From a function's address to its length and its region, in 32 bits each. Writers hold the lock of
/// `MODULES`.
static REGIONS: IdTable = IdTable::new();
static MODULES: ProcessLocal<Mutex<Modules>> = ProcessLocal::new();
/// Stands in `REGIONS` for a function that is not recorded.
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
    match REGIONS.get(function) {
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
    match REGIONS.get(function) {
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
    REGIONS.get(function).or_else(|| name_function(function)).filter(|&known| known != IGNORED)
}

#[cold]
#[inline(never)]
fn name_function(address: u64) -> Option<u64> {
    let (known, is_main) = adapter::as_guest(|guest| define(guest, address, false))?.or_else(|| {
        // Reading a symbol table can take milliseconds, which must not pass for the caller's time.
        let _shown =
            adapter::has_recorded().then(|| adapter::tracer_region("rtrace: reading symbols").scope());
        adapter::as_guest(|guest| define(guest, address, true))?
    })?;
    // No allocator holds its lock when `main` begins.
    if is_main {
        adapter::start_writer();
    }
    Some(known)
}

/// The function's entry in `REGIONS`, and whether it is `main`.
fn define(guest: &Guest, address: u64, may_load: bool) -> Option<(u64, bool)> {
    let mut modules = lock(MODULES.get_or_init(Mutex::default)?);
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
    REGIONS.set(address, known);
    Some((known, symbol.name == b"main"))
}

/// Passes the call on, then forgets the functions that it unloaded: others may get their addresses.
///
/// # Safety
/// As for the C library's `dlclose`.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: the next `dlclose` has this type, and gets what the caller gave.
    let status = unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"dlclose".as_ptr());
        std::mem::transmute::<*mut c_void, Option<Close>>(next).map_or(0, |close| close(handle))
    };
    if REGIONS.entries().next().is_some() {
        adapter::as_guest(|_| {
            let mut modules = lock(MODULES.get_or_init(Mutex::default)?);
            modules.forget_unmapped();
            let gone = REGIONS.entries().filter(|&(address, _)| !modules.holds(address));
            gone.for_each(|(address, _)| REGIONS.set(address, 0));
            Some(())
        });
    }
    status
}
