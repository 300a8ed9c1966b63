//! What is known of a return address: its functions, and the layout of its frame. Each is looked up once.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use trace_core::text::name_from_bytes;
use trace_symbols::python;
use trace_writer::adapter::Guest;

use super::unwind_tables::{Unwinding, unwinding_at};
use crate::symbols::{AddressTable, Module, Modules, with_modules};

/// From a return address to the address of its leaked [`Place`].
static PLACES: AddressTable = AddressTable::new(0);

/// The place in the code to which a call returns.
pub struct Place {
    pub return_address: u64,
    pub unwinding: Unwinding,
    /// Whether the code is an executable's or a library's, and not a JIT compiler's.
    pub is_in_object: bool,
    /// Whether the code is CPython's own.
    pub is_in_interpreter: bool,
    /// Whether the code is mpi4py's, which only passes a Python function's call on.
    pub is_in_mpi4py: bool,
    /// The call, after the calls by which its function was inlined. There is at least one.
    pub calls: Vec<SourceCall>,
    /// The call again, named by its own address, if its function is named by another address for lack of a symbol.
    pub call_by_address: Option<SourceCall>,
}

/// A call, as the trace describes it.
pub struct SourceCall {
    /// The function that makes the call.
    pub function: Arc<str>,
    /// The source file, or else the binary.
    pub file: Arc<str>,
    /// The line, or 0.
    pub line: u32,
}

impl Place {
    /// The place of a return address, unless there is no memory for it.
    pub fn at(guest: &Guest, return_address: u64) -> Option<&'static Self> {
        // The return address may be on the next line, or in the next function.
        let within_call = return_address.wrapping_sub(1).max(1);
        if let Some(address) = PLACES.get(within_call) {
            // SAFETY: every value in the table is the address of a place, which is never freed.
            return Some(unsafe { &*ptr::with_exposed_provenance(address as usize) });
        }
        // The loader is asked first, so that its lock is never waited for under that of the modules.
        let unwinding = unwinding_at(within_call);
        with_modules(guest, |modules| {
            let calls = calls_at(modules, within_call);
            let module = modules.find(within_call);
            let path = module.map(Module::path).unwrap_or_default();
            let place: &Self = Box::leak(Box::new(Self {
                return_address,
                unwinding: unwinding.unwrap_or(Unwinding::Unknown),
                is_in_object: unwinding.is_some(),
                is_in_interpreter: python::is_interpreter(path),
                is_in_mpi4py: path.rsplit(|&byte| byte == b'/').nth(1) == Some(b"mpi4py"),
                call_by_address: module.and_then(|module| call_by_address(module, within_call, &calls)),
                calls,
            }));
            PLACES.set(modules, within_call, ptr::from_ref(place).expose_provenance() as u64);
            place
        })
    }

    /// The name of the function that owns the frame.
    pub fn function(&self) -> &str {
        self.calls.first().map_or("", |call| &call.function)
    }
}

fn calls_at(modules: &mut Modules, address: u64) -> Vec<SourceCall> {
    let frames = modules.frames_at(address);
    let binary = text(modules.find(address).map(Module::path).unwrap_or_default());
    let mut calls = Vec::new();
    for frame in frames {
        if frame.line != 0 && !frame.file.is_empty() {
            calls.push(SourceCall { function: frame.function, file: frame.file, line: frame.line });
        } else {
            calls.push(SourceCall { function: frame.function, file: binary.clone(), line: 0 });
        }
    }
    calls
}

/// See [`Place::call_by_address`].
fn call_by_address(module: &Module, address: u64, calls: &[SourceCall]) -> Option<SourceCall> {
    let innermost = calls.last()?;
    let address = module.address_in_file(address);
    if innermost.line != 0 || module.function_around(address).is_some() {
        return None;
    }
    let function = text(&module.name_of_address(address));
    if function == innermost.function {
        return None;
    }
    Some(SourceCall { function, file: innermost.file.clone(), line: 0 })
}

fn text(bytes: &[u8]) -> Arc<str> {
    name_from_bytes(bytes).into()
}
