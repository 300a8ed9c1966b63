//! Putting a wrapper in the place of a built-in function's C code.
//!
//! The function object stays the same, so the program sees no difference, and references that it has taken earlier
//! lead to the wrapper too.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use super::builtins::{METH_NOARGS, METH_VARARGS};
use super::c_api::{MethodDef, Owned, PyObject};

/// `PyCFunction`, which is given its module, and a tuple of arguments or null.
type Function = unsafe extern "C" fn(&PyObject, Option<&PyObject>) -> Option<Owned>;

/// The wrapper of one built-in function.
pub struct Wrapper {
    wrapper: Function,
    /// The calling convention that the wrapper expects.
    flags: c_int,
    original: OnceLock<Function>,
}

impl Wrapper {
    /// The wrapper of a function that has no arguments.
    pub const fn without_arguments(wrapper: Function) -> Self {
        Self { wrapper, flags: METH_NOARGS, original: OnceLock::new() }
    }

    /// The wrapper of a function that is given its arguments as a tuple.
    pub const fn with_tuple(wrapper: Function) -> Self {
        Self { wrapper, flags: METH_VARARGS, original: OnceLock::new() }
    }

    /// Whether [`Wrapper::install`] has succeeded.
    pub fn is_installed(&self) -> bool {
        self.original.get().is_some()
    }

    /// Wraps `builtin`, unless a function is wrapped already. Gives nothing if it is no built-in of the expected kind.
    pub fn install(&self, builtin: &PyObject) -> Option<()> {
        if self.is_installed() {
            return Some(());
        }
        let python = builtin.python();
        let original = (python.PyCFunction_GetFunction)(builtin);
        if original.is_null() {
            return None;
        }
        // `None` is an object's header and no more. That header is larger in a free-threaded build.
        let header_size = python.none().attribute(c"__class__")?.attribute(c"__basicsize__")?.to_integer();
        let field = builtin.address() + usize::try_from(header_size).ok()?;
        // SAFETY: the object is a `PyCFunctionObject`, whose first field points to its definition. Definitions are
        // not constant in C, and the GIL keeps other threads from this one.
        let definition = unsafe { &mut **ptr::with_exposed_provenance::<*mut MethodDef>(field) };
        if definition.function != original || definition.flags != self.flags {
            return None;
        }
        // SAFETY: a function with these flags has this type.
        self.original.set(unsafe { std::mem::transmute::<*const c_void, Function>(original) }).ok()?;
        definition.function = self.wrapper as *const c_void;
        Some(())
    }

    /// Calls the function that was wrapped.
    ///
    /// # Safety
    /// The wrapper is installed, `module` is that function's, and `arguments` is as its convention says.
    pub unsafe fn call_original(&self, module: &PyObject, arguments: Option<&PyObject>) -> Option<Owned> {
        let original = self.original.get()?;
        // SAFETY: the caller promises the arguments.
        unsafe { original(module, arguments) }
    }
}
