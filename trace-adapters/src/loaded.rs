//! The objects that the loader has loaded, and the symbols in them.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::ptr::{self, NonNull};

/// Where to look a symbol up.
#[derive(Clone, Copy)]
pub enum Scope {
    /// The executable, and all libraries that were not loaded privately.
    Global,
    /// Those of them that come after this library.
    Next,
    /// One library, and those that it needs.
    Library(NonNull<c_void>),
}

impl Scope {
    pub fn find(self, symbol: &CStr) -> Option<NonNull<c_void>> {
        let handle = match self {
            Self::Global => libc::RTLD_DEFAULT,
            Self::Next => libc::RTLD_NEXT,
            Self::Library(handle) => handle.as_ptr(),
        };
        // SAFETY: the handle is never closed. `dlerror` clears our own error.
        NonNull::new(unsafe { (libc::dlsym(handle, symbol.as_ptr()), libc::dlerror()).0 })
    }

    /// # Safety
    /// `F` is a pointer to a function of the type that this one has.
    pub unsafe fn function<F: Copy>(self, symbol: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<NonNull<c_void>>()) };
        // SAFETY: the caller promises the type.
        self.find(symbol).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// The first of the loaded libraries in which `wanted` finds something. That one stays loaded.
    ///
    /// It starts with the library that holds `near`, which is where that address's own calls would go.
    pub fn search<R>(near: u64, wanted: impl Fn(Self) -> Option<R>) -> Option<(Self, R)> {
        let mut libraries = Vec::new();
        for_each_object(|object| libraries.push((!object.holds(near), CString::from(object.path()))));
        libraries.retain(|(_, path)| !path.is_empty());
        libraries.sort_by_key(|&(is_far, _)| is_far);
        libraries.iter().find_map(|(_, path)| {
            // SAFETY: `RTLD_NOLOAD` runs no code, and only our own reference is closed.
            unsafe {
                let handle =
                    (libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD), libc::dlerror()).0;
                let scope = Self::Library(NonNull::new(handle)?);
                let found = wanted(scope);
                if found.is_none() {
                    crate::unload::close(handle);
                }
                Some((scope, found?))
            }
        })
    }
}

/// An executable or a library.
pub struct Object<'a>(&'a libc::dl_phdr_info);

/// Calls `visit`, which must not call the loader, on each object.
pub fn for_each_object(mut visit: impl FnMut(Object)) {
    unsafe extern "C" fn one(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes its own record, and the closure from below.
        unsafe { (*visit.cast::<&mut dyn FnMut(Object)>())(Object(&*info)) };
        0
    }
    let mut visit: &mut dyn FnMut(Object) = &mut visit;
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(one), (&raw mut visit).cast()) };
}

impl Object<'_> {
    /// Empty for the executable.
    pub fn path(&self) -> &CStr {
        // SAFETY: it is a C string for as long as the object is loaded.
        if self.0.dlpi_name.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0.dlpi_name) } }
    }

    /// How many objects the process has ever loaded.
    pub fn loads(&self) -> u64 {
        self.0.dlpi_adds
    }

    /// What turns an address in the file into one in memory.
    pub fn bias(&self) -> u64 {
        self.0.dlpi_addr
    }

    /// The addresses and flags of its segments of one type.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<u64>, u32)> {
        // SAFETY: the loader keeps that many headers there.
        let headers = unsafe { &*ptr::slice_from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias().wrapping_add(header.p_vaddr);
            (start..start + header.p_memsz, header.p_flags)
        })
    }

    pub fn holds(&self, address: u64) -> bool {
        self.segments(libc::PT_LOAD).any(|(addresses, _)| addresses.contains(&address))
    }
}
