//! Calls on files.
//!
//! `table` says what each wrapped function does, and `calls` handles it. `descriptors` knows which file a descriptor is
//! open on, and `paths` which files are the user's. `measure` then gives a call a span, or adds it to the thread's `counts`.

mod calls;
mod counts;
mod descriptors;
mod measure;
mod paths;
mod state;
mod stdio;
mod table;

pub use counts::{report_all, report_before_pause, stop_for_sandbox};

use crate::runtime::interpose::Definition;
use crate::runtime::objects::Object;

/// Wraps stdio's own calls, and returns the names of the other functions to wrap.
///
/// # Safety
/// The objects are from `with_relocated_objects`.
pub unsafe fn prepare(objects: &[Object]) -> Vec<&'static str> {
    // SAFETY: the caller promises the objects.
    unsafe { stdio::wrap_streams(objects) };
    table::CALLS.iter().map(|call| call.symbol).collect()
}

pub fn wrap(index: usize, definition: &Definition) -> Option<u64> {
    // SAFETY: the table's row is that of the function's name.
    unsafe { calls::stub_for(&table::CALLS[index], definition.function) }
}
