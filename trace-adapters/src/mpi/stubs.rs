//! The stubs in `librtrace-mpi`: one for each name of each call, which passes its number to `dispatch`.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::Guest;

use super::names::{STUB_BYTES, stub_names};

/// Every name in the table starts with one of these.
pub const NAME_PREFIXES: [&[u8]; 3] = [b"MPI", b"PMPI", b"mpi"];

static FIRST_STUB: AtomicU64 = AtomicU64::new(0);

/// Says where the stubs are.
///
/// # Safety
/// The address is that of the first stub in a `librtrace-mpi` that was built from the same table.
pub unsafe fn set_first(address: u64) {
    FIRST_STUB.store(address, Relaxed);
}

/// The address of the first stub.
pub fn first() -> u64 {
    FIRST_STUB.load(Relaxed)
}

/// The address of the stub for a name, if that is of a recorded call.
pub fn address_of(_: &Guest, name: &CStr) -> Option<u64> {
    static NUMBERS: OnceLock<HashMap<CString, usize>> = OnceLock::new();
    if !NAME_PREFIXES.iter().any(|prefix| name.to_bytes().starts_with(prefix)) {
        return None;
    }
    let number = NUMBERS.get_or_init(numbers_by_symbol).get(name)?;
    Some(first() + (number * STUB_BYTES) as u64)
}

fn numbers_by_symbol() -> HashMap<CString, usize> {
    let mut numbers = HashMap::new();
    for (number, name) in stub_names().enumerate() {
        if let Ok(symbol) = CString::new(name.symbol()) {
            numbers.insert(symbol, number);
        }
    }
    numbers
}
