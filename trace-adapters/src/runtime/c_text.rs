//! Strings that come from C.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

use trace_writer::Region;
use trace_writer::adapter;

/// A `const char *` argument: null, or a C string that lives for `'a`.
///
/// Rust can make one only from a `&CStr`. All others are arguments of functions that C calls.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct CText<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> CText<'a> {
    pub fn new(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }

    #[inline]
    pub fn as_ptr(self) -> *const c_char {
        self.0
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The string's bytes, or those of `stand_in` for a null pointer.
    #[inline]
    pub fn bytes_or(self, stand_in: &'a CStr) -> &'a [u8] {
        // SAFETY: a pointer that is not null is to a C string that lives for `'a`.
        let text = if self.is_null() { stand_in } else { unsafe { CStr::from_ptr(self.0) } };
        text.to_bytes()
    }

    /// The string's bytes, or `(null)`.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes_or(c"(null)")
    }

    /// The program's own region of this name.
    pub fn region(self) -> Region {
        adapter::region(self.bytes())
    }
}
