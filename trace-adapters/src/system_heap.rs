//! `malloc` and its kin, as this library's own code sees them.
//!
//! Rust's standard library takes thread handles from `malloc`, whatever the global allocator is, and
//! ringing the doorbell needs one. `build.rs` has the linker send those calls here, so that they reach
//! the library's own heap. The symbols are hidden: the program keeps its allocator.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ffi::c_char;
use std::ptr;

std::arch::global_asm!(
    ".hidden __wrap_malloc",
    ".hidden __wrap_calloc",
    ".hidden __wrap_realloc",
    ".hidden __wrap_free",
    ".hidden __wrap_realpath"
);

/// Each block follows its size, in a header that keeps `malloc`'s alignment.
const HEADER: usize = 16;

fn layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(HEADER)?, HEADER).ok()
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_malloc(size: usize) -> *mut u8 {
    let Some(layout) = layout(size) else { return ptr::null_mut() };
    // SAFETY: the layout is not empty, and the header lies within the block.
    unsafe {
        let start = alloc::alloc_zeroed(layout);
        if start.is_null() {
            return start;
        }
        start.cast::<usize>().write(size);
        start.add(HEADER)
    }
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_calloc(count: usize, size: usize) -> *mut u8 {
    __wrap_malloc(count.saturating_mul(size))
}

/// # Safety
/// The block is null, or from this module and no longer used.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_free(block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the caller promises that the header is there, and `layout` took its size before.
        unsafe {
            let start = block.sub(HEADER);
            let layout = layout(start.cast::<usize>().read()).unwrap_unchecked();
            alloc::dealloc(start, layout);
        }
    }
}

/// # Safety
/// As for [`__wrap_free`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_realloc(old: *mut u8, size: usize) -> *mut u8 {
    let new = __wrap_malloc(size);
    if !new.is_null() && !old.is_null() {
        // SAFETY: both blocks hold that many bytes, and they are distinct.
        unsafe {
            new.copy_from_nonoverlapping(old, old.sub(HEADER).cast::<usize>().read().min(size));
            __wrap_free(old);
        }
    }
    new
}

/// The real one's result belongs to the program's heap, and would be freed here. Only backtraces ask.
#[unsafe(no_mangle)]
extern "C" fn __wrap_realpath(_: *const c_char, _: *mut c_char) -> *mut c_char {
    ptr::null_mut()
}
