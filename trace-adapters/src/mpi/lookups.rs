//! Catching the MPI calls that a program makes through `dlsym`, as Python's ctypes does.
//!
//! A search of the global scope that finds a recorded function gets its stub. The loader itself answers
//! every other search, so one that fails does so as it would untraced.
#![allow(unsafe_code)]

use trace_writer::adapter;

use super::imports::{self, Moment};
use super::stubs;
use crate::runtime::dynamic::defines;
use crate::runtime::scope::{Scope, find_from_library};
use crate::runtime::wrappers::dlsym::{self, Interceptor, Lookup};

/// Has the wrapper of `dlsym` ask [`stub_for`] about every search.
pub fn intercept_from_now_on() {
    static INTERCEPTOR: Interceptor = stub_for;
    // SAFETY: it gives only a stub that leads to the function that the search would have found.
    unsafe { dlsym::set_interceptor(dlsym::Answerer::Mpi, &INTERCEPTOR) };
}

/// The stub that is to be the result of a search, if any is.
fn stub_for(lookup: &Lookup) -> Option<u64> {
    let is_mpi_name = stubs::NAME_PREFIXES.iter().any(|prefix| lookup.name_starts_with(prefix));
    // Sanitizers and allocators look up the next `strlen` or `malloc` before they are able to run their own.
    if lookup.is_in(Scope::NEXT) && !(lookup.name_starts_with(b"M") || lookup.name_starts_with(b"P")) {
        return None;
    }
    // A search may be the first sign of an object that has not announced itself, for lack of the usual `_init`.
    if is_mpi_name || lookup.is_on_new_handle || imports::is_load_hook_taken() {
        imports::redirect_new_objects(Moment::Later);
    }
    if !is_mpi_name {
        return None;
    }
    adapter::as_guest(|guest| {
        let stub = stubs::address_of(guest, lookup.name())?;
        finds_what_stub_calls(lookup).then_some(stub)
    })?
}

/// Whether a search is of the global scope, and would find the function that the name's stub calls.
fn finds_what_stub_calls(lookup: &Lookup) -> bool {
    let name = lookup.name();
    let caller = lookup.caller;
    let behind_stub = Scope::NEXT.find(name);
    if lookup.is_in(Scope::NEXT) {
        let is_other_tool_ahead =
            || imports::any_object_ahead(|object| !object.holds(caller) && defines(object, name));
        return behind_stub.is_some()
            && imports::any_object_ahead(|object| object.holds(caller))
            && !is_other_tool_ahead();
    }
    if lookup.is_in(Scope::GLOBAL) {
        // A privately loaded library also searches those that it needs, and with `RTLD_DEEPBIND` does so first.
        let global = Scope::GLOBAL.find(name);
        let local = find_from_library(caller, name);
        if global.is_none() {
            return local.is_some();
        }
        return global == behind_stub && (local.is_none() || local == global);
    }
    let Some(program) = Scope::program() else { return false };
    lookup.is_in(program) && behind_stub.is_some() && program.find(name) == behind_stub
}
