//! Forgetting the addresses in a library that is unloaded, since another may get them.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use trace_writer::adapter;

use crate::loaded::{Scope, for_each_object};
use crate::places;

/// The C library's `dlclose`.
///
/// # Safety
/// As for that.
pub unsafe fn close(handle: *mut c_void) -> c_int {
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: the next `dlclose` has this type, and gets what the caller gave.
    unsafe { Scope::Next.function::<Close>(c"dlclose").map_or(0, |close| close(handle)) }
}

/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: the caller promises it.
    let status = unsafe { close(handle) };
    if places::are_in_use() {
        adapter::as_guest(|_| {
            let mut loaded = Vec::new();
            for_each_object(|object| loaded.extend(object.segments(libc::PT_LOAD).map(|segment| segment.0)));
            loaded.sort_by_key(|addresses| addresses.start);
            places::forget(&|address| {
                let after = loaded.partition_point(|addresses| addresses.end <= address);
                loaded.get(after).is_none_or(|addresses| !addresses.contains(&address))
            });
        });
    }
    status
}
