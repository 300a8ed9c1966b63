//! Rust functions that Python can call, in each of CPython's calling conventions.
//!
//! A function's first argument is the object that it is bound to. It returns `None` only with an exception set.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use super::c_api::{MethodDef, Owned, PyObject};

pub(super) const METH_VARARGS: c_int = 0x1;
const METH_KEYWORDS: c_int = 0x2;
pub(super) const METH_NOARGS: c_int = 0x4;
const METH_O: c_int = 0x8;
const METH_FASTCALL: c_int = 0x80;

type WithoutArguments = extern "C" fn(&PyObject, Option<&PyObject>) -> Option<Owned>;
type WithObject = extern "C" fn(&PyObject, &PyObject) -> Option<Owned>;
type WithTupleAndDict = unsafe extern "C" fn(&PyObject, &PyObject, Option<&PyObject>) -> Option<Owned>;
type WithArray = unsafe extern "C" fn(&PyObject, *const &PyObject, usize) -> Option<Owned>;
type WithArrayAndNames =
    unsafe extern "C" fn(&PyObject, *const &PyObject, usize, Option<&PyObject>) -> Option<Owned>;

impl MethodDef {
    const fn new(name: &'static CStr, function: *const c_void, flags: c_int) -> Self {
        Self { name: name.as_ptr(), function, flags, doc: ptr::null() }
    }

    /// A function with no arguments.
    pub const fn without_arguments(name: &'static CStr, function: WithoutArguments) -> Self {
        Self::new(name, function as *const c_void, METH_NOARGS)
    }

    /// A function with one argument.
    pub const fn with_one_argument(name: &'static CStr, function: WithObject) -> Self {
        Self::new(name, function as *const c_void, METH_O)
    }

    /// A function that is given its arguments as a tuple.
    pub const fn with_tuple(name: &'static CStr, function: WithObject) -> Self {
        Self::new(name, function as *const c_void, METH_VARARGS)
    }

    /// A function that is given its arguments as a tuple, and any keyword arguments as a dictionary.
    pub const fn with_tuple_and_dict(name: &'static CStr, function: WithTupleAndDict) -> Self {
        Self::new(name, function as *const c_void, METH_VARARGS | METH_KEYWORDS)
    }

    /// A function that is given an array of its arguments, and their number.
    pub const fn with_array(name: &'static CStr, function: WithArray) -> Self {
        Self::new(name, function as *const c_void, METH_FASTCALL)
    }

    /// Like [`MethodDef::with_array`], with a tuple of the names of any keyword arguments. Their values follow the
    /// others in the array, and are not counted.
    pub const fn with_array_and_names(name: &'static CStr, function: WithArrayAndNames) -> Self {
        Self::new(name, function as *const c_void, METH_FASTCALL | METH_KEYWORDS)
    }

    /// The same function, with a docstring.
    pub const fn documented(self, doc: &'static CStr) -> Self {
        Self { doc: doc.as_ptr(), ..self }
    }

    /// The function as a Python object, whose first argument is `receiver`.
    pub fn bound_to(&'static self, receiver: &PyObject) -> Option<Owned> {
        (receiver.python().PyCMethod_New)(self, receiver, None, None)
    }

    /// Makes the function a member of `module`.
    pub fn add_to_module(&'static self, module: &PyObject) -> Option<()> {
        let module_name = module.attribute(c"__name__")?;
        let function = (module.python().PyCMethod_New)(self, module, Some(&module_name), None)?;
        module.set_attribute(self.name(), &function)
    }

    /// Makes the function a method of `class`.
    ///
    /// # Safety
    /// `class` is a class.
    pub unsafe fn add_to_class(&'static self, class: &PyObject) -> Option<()> {
        // SAFETY: the caller promises the class.
        let method = unsafe { (class.python().PyDescr_NewMethod)(class, self) }?;
        class.set_attribute(self.name(), &method)
    }

    fn name(&self) -> &'static CStr {
        // SAFETY: `new` took the pointer from such a string.
        unsafe { CStr::from_ptr(self.name) }
    }
}

/// The arguments in an array that the interpreter has passed.
///
/// # Safety
/// The array has `count` items, and lives as long as they do.
#[inline(always)]
pub unsafe fn arguments(array: *const &PyObject, count: usize) -> &[&PyObject] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller promises the array.
    unsafe { std::slice::from_raw_parts(array, count) }
}
