//! The layer that the OpenCL loader puts between a program and its drivers: the entry points of `cl_layer.h`.
//!
//! The layer makes every queue profile, takes an event for every command, and hides both from the program.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::dispatch::{Dispatch, INVALID_VALUE, InfoDestination, SUCCESS, Word};
use super::{commands, completion, forced_profiling};

const LAYER_API_VERSION_QUERY: u32 = 0x4240;
const LAYER_NAME_QUERY: u32 = 0x4241;
const LAYER_API_VERSION: u32 = 100;
/// The length of OpenCL 3.0's dispatch table.
const SLOT_COUNT: usize = 149;

/// The layer's dispatch table. The loader fills the slots that stay 0 from the next one.
static LAYER_TABLE: [AtomicUsize; SLOT_COUNT] = [const { AtomicUsize::new(0) }; SLOT_COUNT];

/// # Safety
/// `value` is null or has `room` bytes, and `size_out` is null or points to a `size_t`.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(query: u32, room: Word, value: Word, size_out: Word) -> Word {
    let version = LAYER_API_VERSION.to_ne_bytes();
    let answer: &[u8] = match query {
        LAYER_API_VERSION_QUERY => &version,
        LAYER_NAME_QUERY => b"rtrace\0",
        _ => return INVALID_VALUE,
    };
    // SAFETY: the caller promises the destination.
    unsafe { InfoDestination { room, value, size_out }.answer(answer) }
}

/// Takes the table to pass calls on to, and gives the layer's own.
///
/// # Safety
/// `next_table` is a dispatch table of `next_len` slots, which lives as long as the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    next_len: u32,
    next_table: Word,
    own_len: &mut u32,
    own_table: &mut Word,
) -> Word {
    if (next_len as usize) < SLOT_COUNT {
        return INVALID_VALUE;
    }
    // SAFETY: the caller promises the table.
    let is_first_loader = unsafe { Dispatch::set_next_layer(next_table) };
    // A second loader in the process has a chain of its own, which our wrappers would leave.
    if !is_first_loader {
        return INVALID_VALUE;
    }
    for wrapper in commands::wrappers().chain(forced_profiling::WRAPPERS) {
        // SAFETY: the table has just been set, and has all of OpenCL 3.0's slots.
        let has_function = unsafe { Dispatch::next_layer().entry(wrapper.slot) } != 0;
        if has_function {
            LAYER_TABLE[wrapper.slot].store(wrapper.function as Word, Relaxed);
        }
    }
    *own_len = SLOT_COUNT as u32;
    *own_table = LAYER_TABLE.as_ptr().expose_provenance();
    SUCCESS
}

/// Newer loaders reject a layer that lacks this or [`clDeinitLayer`].
///
/// # Safety
/// `next_table` is a dispatch table of `next_len` slots, which lives as long as the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    next_len: u32,
    next_table: Word,
    own_len: &mut u32,
    own_table: &mut Word,
    _properties: Word,
) -> Word {
    // SAFETY: the caller promises the table.
    unsafe { clInitLayer(next_len, next_table, own_len, own_table) }
}

#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> Word {
    completion::collect_at_exit();
    SUCCESS
}
