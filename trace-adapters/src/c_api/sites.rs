//! Defining a name with its source line, and having the macro's call site remember the result.

use std::ffi::{c_char, c_int, c_longlong};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicPtr, AtomicU8, AtomicU32};

use trace_writer::Region;
use trace_writer::adapter::{self, Entrance};

use super::function_names::qualified_name;
use crate::runtime::c_text::CText;

/// The result of [`rtrace_define_scope_`] which says that the site now holds all that the macro needs.
const SITE_IS_FILLED: c_longlong = -1;

/// `struct rtrace_site_`: a use of a macro, which remembers the first literal that it was given.
#[repr(C)]
struct MacroSite {
    /// The address of that literal. The macro uses the other fields only when it is given this very address.
    name: AtomicPtr<c_char>,
    region: AtomicU32,
    /// For a scope, the byte that says whether it is left out: see [`Entrance`].
    skip: AtomicPtr<AtomicU8>,
    /// For a scope, where the thread's count of left-out scopes is: see [`Entrance`].
    word_offset: AtomicIsize,
}

impl MacroSite {
    fn remember(&self, name: CText, region: Region) {
        let id = adapter::id_from_region(region) as u32;
        if id != 0 && self.region.compare_exchange(0, id, Relaxed, Relaxed).is_ok() {
            self.publish(name);
        }
    }

    /// Says whether the site now stands for this entrance. It does not if another came first.
    fn remember_scope(&self, name: CText, entrance: Entrance) -> bool {
        let skip = ptr::from_ref(entrance.skip).cast_mut();
        let is_first = entrance.is_cacheable()
            && self.skip.compare_exchange(ptr::null_mut(), skip, Relaxed, Relaxed).is_ok();
        if is_first {
            self.region.store(entrance.name.0, Relaxed);
            self.word_offset.store(entrance.word_offset, Relaxed);
            self.publish(name);
        }
        is_first
    }

    /// Lets the macro use the other fields, whenever it is given the literal `name`.
    fn publish(&self, name: CText) {
        // Pairs with the load in `rtrace.h`.
        self.name.store(name.as_ptr().cast_mut(), Release);
    }
}

fn line_number(line: c_int) -> u32 {
    line.max(0) as u32
}

#[unsafe(no_mangle)]
extern "C" fn rtrace_define_(site: Option<&MacroSite>, name: CText, file: CText, line: c_int) -> Region {
    let region = adapter::region_at(name.bytes(), || file.bytes(), line_number(line));
    if let Some(site) = site {
        site.remember(name, region);
    }
    region
}

/// Gives [`SITE_IS_FILLED`], or else the id of the scope's region.
///
/// If `pretty` is not null, the scope is a whole function: `name` is its `__func__`, and `pretty` its `__PRETTY_FUNCTION__`.
#[unsafe(no_mangle)]
extern "C" fn rtrace_define_scope_(
    site: &MacroSite,
    name: CText,
    pretty: CText,
    file: CText,
    line: c_int,
) -> c_longlong {
    let define_as = |text: &[u8]| {
        let file = file.bytes();
        let line = line_number(line);
        let is_site_free = site.skip.load(Relaxed).is_null();
        if is_site_free && site.remember_scope(name, Entrance::for_c(text, file, line)) {
            return SITE_IS_FILLED;
        }
        adapter::id_from_region(adapter::region_at(text, || file, line)) as c_longlong
    };
    if pretty.is_null() {
        return define_as(name.bytes());
    }
    // A guest cannot tell which stack the program is on.
    adapter::look_for_coroutine();
    adapter::as_guest(|_| define_as(&qualified_name(name.bytes(), pretty.bytes(), line))).unwrap_or(0)
}

/// Defines a region for Fortran, whose strings have a length and no terminator.
///
/// # Safety
/// Each pointer is to that many bytes, unless that is 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_define_counted_(
    name: *const u8,
    name_len: usize,
    file: *const u8,
    file_len: usize,
    line: c_int,
) -> Region {
    // SAFETY: the caller promises the name.
    let name = unsafe { counted_bytes(name, name_len) };
    // SAFETY: the caller promises the file.
    let file = unsafe { counted_bytes(file, file_len) };
    adapter::region_at(name, || file, line_number(line))
}

/// # Safety
/// `start` points to `len` bytes that live for `'a`, unless `len` is 0.
unsafe fn counted_bytes<'a>(start: *const u8, len: usize) -> &'a [u8] {
    if len == 0 {
        return &[];
    }
    // SAFETY: the caller promises the bytes.
    unsafe { std::slice::from_raw_parts(start, len) }
}
