//! The calls that stdio makes to the kernel.
//!
//! They never leave the C library, so no import leads to them. But every file's stream makes them through one table of
//! functions. Wrapping four of its entries counts `printf`, `putc` and the rest alike, and costs a buffered call nothing.

use std::ffi::CStr;
use std::ptr;

use super::calls::stub_for;
use super::table::{Action, CLOSE, Call, Handle, SEEK, STDIO_READ, STDIO_WRITE};
use crate::runtime::dynamic::{DynamicTables, HashedName};
use crate::runtime::got::Patcher;
use crate::runtime::objects::Object;

/// The tables of the streams of bytes and of wide characters.
const TABLES: [&CStr; 2] = [c"_IO_file_jumps", c"_IO_wfile_jumps"];
/// How many words a table has.
const TABLE_WORDS: u64 = 21;

const ACCESS: Action = Action::Access { handle: Handle::Stream, is_positioned: false };
static ENTRIES: [(&CStr, Call); 4] = [
    (c"_IO_file_read", Call::new("", &STDIO_READ, ACCESS)),
    (c"_IO_file_write", Call::new("", &STDIO_WRITE, ACCESS)),
    (c"_IO_file_seek", Call::new("", &SEEK, Action::Seek(Handle::Stream))),
    (c"_IO_file_close", Call::new("", &CLOSE, Action::Close(Handle::Stream))),
];

/// # Safety
/// The objects are from `with_relocated_objects`.
pub unsafe fn wrap_streams(objects: &[Object]) {
    let Some(library) = objects.iter().find(|object| object.file_name().starts_with(b"libc.so")) else {
        return;
    };
    let Some(symbols) = DynamicTables::of(library) else { return };
    let address_of = |name| symbols.definition(HashedName::new(name));
    // SAFETY: the caller promises the object.
    let mut patcher = unsafe { Patcher::new(library) };
    for (name, call) in &ENTRIES {
        let Some(function) = address_of(name) else { continue };
        // SAFETY: the call's action is what this function does.
        let Some(stub) = (unsafe { stub_for(call, function) }) else { continue };
        for table in TABLES.into_iter().filter_map(address_of) {
            for entry in (0..TABLE_WORDS).map(|index| table + index * size_of::<u64>() as u64) {
                // SAFETY: the entry is a word of the table, and is replaced only by the stub of the function in it.
                unsafe {
                    if *ptr::with_exposed_provenance::<u64>(entry as usize) == function {
                        patcher.store(entry, stub);
                    }
                }
            }
        }
    }
}
