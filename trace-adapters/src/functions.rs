//! The hooks that `-finstrument-functions` calls.
//!
//! A function is named at its first call, on the calling thread. That way its name is in the trace
//! before its first event, whatever then happens to the process, the library or the binary.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use trace_writer::Region;
use trace_writer::adapter::{self, Guest, IdTable, ProcessLocal, lock};

use crate::symbols::Modules;

/// From a function's address to its region. Writers hold the lock of `MODULES`.
static REGIONS: IdTable = IdTable::new();
static MODULES: ProcessLocal<Mutex<Modules>> = ProcessLocal::new();

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: *const c_void, _call_site: *const c_void) {
    if let Some(region) = region_at(function.addr() as u64) {
        region.start();
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: *const c_void, _call_site: *const c_void) {
    if let Some(region) = region_at(function.addr() as u64) {
        region.end();
    }
}

#[inline(always)]
fn region_at(address: u64) -> Option<Region> {
    REGIONS.get(address).map(adapter::region_from_id).or_else(|| name_function(address))
}

#[cold]
#[inline(never)]
fn name_function(address: u64) -> Option<Region> {
    adapter::as_guest(|guest| define(guest, address, false))?.or_else(|| {
        // Reading a symbol table can take milliseconds, which must not pass for the caller's time.
        let _shown =
            adapter::has_recorded().then(|| adapter::tracer_region("rtrace: reading symbols").scope());
        adapter::as_guest(|guest| define(guest, address, true))?
    })
}

fn define(guest: &Guest, address: u64, may_load: bool) -> Option<Region> {
    let mut modules = lock(MODULES.get_or_init(Mutex::default)?);
    if may_load {
        modules.load(address);
    }
    let (name, file) = match modules.function_at(address) {
        Some(found) => found,
        None if may_load => (format!("{address:#x}").into_bytes(), &b""[..]),
        None => return None,
    };
    if modules.is_beside_allocator(address) {
        adapter::allocator_records();
    }
    let region = adapter::region_in(guest, &name, file);
    REGIONS.set(address, adapter::id_from_region(region));
    drop(modules);
    // No allocator holds its lock when `main` begins.
    if name == b"main" {
        adapter::start_writer(guest);
    }
    Some(region)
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
