//! Taking names and events from another copy of the writer.
#![allow(unsafe_code)]

use std::ffi::c_void;

use trace_core::{Category, Detail, Meaning};

use crate::output::names::NameRequest;
use crate::thread::entrance::Entrance;
use crate::thread::forwarding::{Borrowed, Callback};
use crate::thread::guest::within_guest;
use crate::thread::skipped_scope::{SiteKind, make_entrance};
use crate::thread::{naming, record as hot_path};

/// Returns the id of a name, which is defined now if it is new.
pub extern "C" fn define(name: Borrowed<u8>, file: Borrowed<u8>, line: u32, category: u32) -> u32 {
    // The table is fixed, and carries only a category.
    let meaning = match Category::from_code(category) {
        Category::User => Meaning::USER,
        other => {
            trace_core::model::meaning::classify(str::from_utf8(name.items()).unwrap_or_default(), other)
        }
    };
    naming::id_of(&NameRequest { name: name.items(), file: file.items(), line, meaning }).0
}

/// Records an event on the calling thread. A detail that is longer than any that this copy knows is ignored.
pub extern "C" fn record(word: u64, words: Borrowed<u64>) {
    match words.items() {
        [] => hot_path::record(word),
        words if words.len() <= Detail::MAX_WORDS => hot_path::record_words(word, words),
        _ => {}
    }
}

/// Returns the entrance of a scope whose call site is not linked with this copy.
pub extern "C" fn entrance(name: Borrowed<u8>, file: Borrowed<u8>, line: u32) -> Entrance {
    make_entrance(&NameRequest::user(name.items(), file.items(), line), SiteKind::Foreign)
}

/// Calls `work` as a guest of this copy.
///
/// # Safety
/// `work` may be called with `argument`.
pub unsafe extern "C" fn as_guest(work: Callback, argument: *mut c_void) {
    // SAFETY: the caller promises the argument.
    within_guest(|_| unsafe { work(argument) });
}
