//! The calling thread's `errno`, which rtrace puts back after its own calls.

use std::ffi::c_int;

#[inline]
pub fn get() -> c_int {
    // SAFETY: the C library gives the address of the calling thread's `errno`.
    unsafe { *libc::__errno_location() }
}

#[inline]
pub fn set(value: c_int) {
    // SAFETY: the C library gives the address of the calling thread's `errno`.
    unsafe { *libc::__errno_location() = value };
}
