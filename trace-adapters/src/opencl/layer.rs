//! The layer that the OpenCL loader puts between a program and its drivers.
//!
//! It makes every queue profile, takes an event for every command, and hides both from the program.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::api::{Api, Word};
use super::{commands, properties, watch};

const INVALID_VALUE: Word = -30_isize as Word;
/// The entries of OpenCL 3.0's table.
const ENTRIES: usize = 149;

/// The table that we pass calls on to.
static NEXT: AtomicUsize = AtomicUsize::new(0);
static OURS: [AtomicUsize; ENTRIES] = [const { AtomicUsize::new(0) }; ENTRIES];

pub fn next() -> Api {
    Api(NEXT.load(Relaxed))
}

/// Answers a `clGet…Info` call with `bytes`.
///
/// # Safety
/// The last three are that call's arguments.
pub unsafe fn answer(bytes: &[u8], room: Word, value: Word, len: Word) -> Word {
    if value != 0 && room < bytes.len() {
        return INVALID_VALUE;
    }
    // SAFETY: each is null or has room, as was just checked.
    unsafe {
        if value != 0 {
            with_exposed_provenance_mut::<u8>(value).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        with_exposed_provenance_mut::<usize>(len).as_mut().into_iter().for_each(|len| *len = bytes.len());
    }
    0
}

/// # Safety
/// As `cl_layer.h` says. So for the next two.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, room: Word, value: Word, len: Word) -> Word {
    let version = 100_u32.to_ne_bytes();
    let bytes: &[u8] = match name {
        0x4240 => &version,
        0x4241 => b"rtrace\0",
        _ => return INVALID_VALUE,
    };
    // SAFETY: the caller promises it.
    unsafe { answer(bytes, room, value, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(entries: u32, target: Word, our_entries: &mut u32, ours: &mut Word) -> Word {
    // A second loader in the process has a chain of its own, which our wrappers would leave.
    if (entries as usize) < ENTRIES || NEXT.compare_exchange(0, target, Relaxed, Relaxed).is_err() {
        return INVALID_VALUE;
    }
    // SAFETY: the table has these entries.
    let is_there = |&(slot, _): &(usize, _)| unsafe { next().entry(slot) } != 0;
    commands::wrappers()
        .chain(properties::wrappers())
        .filter(is_there)
        .for_each(|(slot, wrapper)| OURS[slot].store(wrapper as Word, Relaxed));
    (*our_entries, *ours) = (ENTRIES as u32, OURS.as_ptr().expose_provenance());
    0
}

/// Newer loaders reject a layer that lacks this or the next.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    entries: u32,
    target: Word,
    our_entries: &mut u32,
    ours: &mut Word,
    _: Word,
) -> Word {
    // SAFETY: the caller promises it.
    unsafe { clInitLayer(entries, target, our_entries, ours) }
}

#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> Word {
    watch::at_exit();
    0
}
