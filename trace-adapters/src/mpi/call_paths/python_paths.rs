//! The paths of MPI calls that come from Python.
//!
//! The interpreter's own frames are alike for all Python callers. So a call's native path only says that there are
//! Python frames, and its name is then looked up by a hash of those.
#![allow(unsafe_code)]

use std::ptr;

use trace_core::NameId;
use trace_writer::adapter::{Guest, IdTable};

use super::own_interpreter::Interpreter;
use crate::symbols::with_modules;

/// From the name of a native path to the address of the leaked [`Interpreter`] that it goes through.
static INTERPRETERS: IdTable = IdTable::new();
/// From [`PythonPath::key`] to the path's name. Whoever adds to either table holds the modules.
static NAMES: IdTable = IdTable::new();

/// Notes that the native path with this name goes through the interpreter that has `address` in its code. Returns
/// false if that interpreter's frames cannot be read.
pub fn note_interpreter(guest: &Guest, native: NameId, address: u64) -> bool {
    let Some(interpreter) = Interpreter::around(address) else { return false };
    let leaked = Box::into_raw(Box::new(interpreter)).expose_provenance() as u64;
    with_modules(guest, |_| INTERPRETERS.set(native.0.into(), leaked)).is_some()
}

/// The calling thread's path, with its Python frames.
pub struct PythonPath {
    pub interpreter: &'static Interpreter,
    /// A hash of the native path and the Python frames, which is never 0.
    key: u64,
}

impl PythonPath {
    /// The path of the calling thread, whose native path is `native`, if that has Python frames.
    pub fn of(native: NameId) -> Option<Self> {
        let address = INTERPRETERS.get(native.0.into())?;
        // SAFETY: every value in the table is the address of an interpreter, which is never freed.
        let interpreter: &Interpreter = unsafe { &*ptr::with_exposed_provenance(address as usize) };
        Some(Self { interpreter, key: interpreter.hash_of_frames(native.0.into())?.max(1) })
    }

    /// The path's name, if it has one yet.
    pub fn name(&self) -> Option<NameId> {
        NAMES.get(self.key).map(|id| NameId(id as u32))
    }

    /// Remembers the path's name.
    pub fn set_name(&self, guest: &Guest, name: NameId) {
        with_modules(guest, |_| NAMES.set(self.key, name.0.into()));
    }
}
