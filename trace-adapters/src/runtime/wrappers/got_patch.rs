//! Putting the writer's wrappers in front of the C library's functions, where the loader has not.
//!
//! A copy of this library that is loaded by `dlopen`, as Python's package loads it, comes after the C library in
//! every search. So it changes the GOT slots of the objects that were loaded before it.

use std::ffi::CStr;

use trace_writer::adapter::{self, Guest};

use crate::runtime::got::{self, SlotUse};
use crate::runtime::objects::{is_in_c_library, with_relocated_objects};
use crate::runtime::scope::Scope;

/// One of the C library's functions, and the function of the same type that is to take its place.
struct Wrapper {
    name: &'static CStr,
    function: *const (),
}

const WRAPPERS: [Wrapper; 4] = [
    Wrapper { name: c"_exit", function: adapter::exit_at_once as *const () },
    Wrapper { name: c"_Exit", function: adapter::exit_at_once as *const () },
    Wrapper { name: c"unshare", function: adapter::leave_namespaces as *const () },
    Wrapper { name: c"setns", function: adapter::join_namespace as *const () },
];

/// Whether the program's calls of this name go straight to the C library.
fn reaches_c_library(name: &CStr) -> bool {
    Scope::GLOBAL.address_of(name).is_some_and(is_in_c_library)
}

/// Redirects the imports of the objects that are loaded by now. The library's constructor calls this.
pub fn install(_: &Guest) {
    // Any copy of rtrace that the loader has put in front has all of these names.
    if !reaches_c_library(c"unshare") {
        return;
    }
    let needed: Vec<Wrapper> =
        WRAPPERS.into_iter().filter(|wrapper| reaches_c_library(wrapper.name)).collect();
    with_relocated_objects(|objects| {
        for import in objects.iter().flat_map(got::imports) {
            if import.used_for != SlotUse::Variable
                && let Some(wrapper) = needed.iter().find(|wrapper| wrapper.name == import.name)
            {
                // SAFETY: the object is relocated, the wrapper has the function's type, and this code stays loaded.
                unsafe { import.redirect(wrapper.function as u64) };
            }
        }
    });
}
