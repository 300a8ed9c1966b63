//! Reading environment variables.
//!
//! The standard library's way takes a lock, which a forked child could find held for ever.

use std::ffi::{CStr, CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use trace_core::text::name_from_bytes;

/// The value of an environment variable that is set and not empty.
pub fn variable(name: &str) -> Option<Vec<u8>> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string.
    let pointer = unsafe { libc::getenv(name.as_ptr()) };
    if pointer.is_null() {
        return None;
    }
    // SAFETY: `getenv` gives a C string, which is copied at once.
    let value = unsafe { CStr::from_ptr(pointer) }.to_bytes();
    if value.is_empty() { None } else { Some(value.to_vec()) }
}

/// The value of an environment variable that is set and not empty, as text.
pub fn text_variable(name: &str) -> Option<String> {
    variable(name).map(|value| name_from_bytes(&value))
}

/// The value of an environment variable that is set and not empty, as a path.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    variable(name).map(|value| OsString::from_vec(value).into())
}
