//! The part of CPython's C API that rtrace uses, found in the running interpreter.
//!
//! The functions' types carry their rules. An [`Owned`] result is a new reference, and `None` means that an exception
//! is set. A function that returns a borrowed reference, or steals one, is `unsafe`.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_int, c_longlong, c_ulong, c_void};
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use trace_writer::adapter::{self, Library};

use crate::runtime::c_text::CText;

/// Any Python object. Only the interpreter hands out references to one, so a reference shows that the GIL is held.
#[repr(C)]
pub struct PyObject(UnsafeCell<[u8; 0]>);

/// A strong reference, which is given up when this is dropped.
#[repr(transparent)]
pub struct Owned(NonNull<PyObject>);

/// `PyMethodDef`. `builtins.rs` has its constructors.
#[repr(C)]
pub struct MethodDef {
    pub(super) name: *const c_char,
    pub(super) function: *const c_void,
    pub(super) flags: c_int,
    pub(super) doc: *const c_char,
}

// SAFETY: a definition points only at constants, and nothing writes to it.
unsafe impl Sync for MethodDef {}

/// `Py_tracefunc`, which is given its own object, the frame, the kind of event and that event's argument.
pub type ProfileFunction = extern "C" fn(Option<&PyObject>, &PyObject, c_int, Option<&PyObject>) -> c_int;
/// `Py_AuditHookFunction`, which is given the event's name, its arguments and the hook's own data.
pub type AuditHook = extern "C" fn(CText, &PyObject, *mut c_void) -> c_int;

/// Declares [`Symbols`]. A name after `or` is the one that older versions have.
macro_rules! symbols {
    ($($name:ident $(or $older:ident)?: $type:ty;)*) => {
        /// The interpreter's functions, by their names in C.
        #[allow(non_snake_case)]
        pub struct Symbols {
            $(pub $name: $type,)*
        }

        impl Symbols {
            fn find() -> Option<Self> {
                // SAFETY: the types are those of Python's headers, from 3.9 on.
                Some(unsafe {
                    Self { $($name: find_any(&[concat!(stringify!($name), "\0") $(, concat!(stringify!($older), "\0"))?])?,)* }
                })
            }
        }
    };
}

symbols! {
    _Py_NoneStruct: usize;
    Py_IncRef: extern "C" fn(&PyObject);
    Py_DecRef: unsafe extern "C" fn(*mut PyObject);
    PyErr_Clear: extern "C" fn();

    PyObject_Call: unsafe extern "C" fn(&PyObject, &PyObject, Option<&PyObject>) -> Option<Owned>;
    PyObject_GetAttrString: extern "C" fn(&PyObject, CText) -> Option<Owned>;
    PyObject_SetAttrString: extern "C" fn(&PyObject, CText, &PyObject) -> c_int;
    PyObject_GetItem: extern "C" fn(&PyObject, &PyObject) -> Option<Owned>;
    PyObject_Type: extern "C" fn(&PyObject) -> Option<Owned>;
    PyCallable_Check: extern "C" fn(&PyObject) -> c_int;
    PyCFunction_GetFunction: extern "C" fn(&PyObject) -> *const c_void;
    PyCMethod_New: extern "C" fn(&'static MethodDef, &PyObject, Option<&PyObject>, Option<&PyObject>) -> Option<Owned>;
    PyDescr_NewMethod: unsafe extern "C" fn(&PyObject, &'static MethodDef) -> Option<Owned>;

    PyBytes_AsStringAndSize: extern "C" fn(&PyObject, &mut *const u8, &mut isize) -> c_int;
    PyDict_GetItemWithError: unsafe extern "C" fn(&PyObject, &PyObject) -> *mut PyObject;
    PyDict_Size: extern "C" fn(&PyObject) -> isize;
    PyFloat_AsDouble: extern "C" fn(&PyObject) -> f64;
    PyLong_AsLongLong: extern "C" fn(&PyObject) -> c_longlong;
    PyLong_FromUnsignedLongLong: extern "C" fn(u64) -> Option<Owned>;
    PyTuple_GetItem: unsafe extern "C" fn(&PyObject, isize) -> *mut PyObject;
    PyTuple_New: extern "C" fn(isize) -> Option<Owned>;
    PyTuple_SetItem: unsafe extern "C" fn(&PyObject, isize, Owned) -> c_int;
    PyTuple_Size: extern "C" fn(&PyObject) -> isize;
    PyUnicode_AsEncodedString: extern "C" fn(&PyObject, CText, CText) -> Option<Owned>;
    PyUnicode_Concat: extern "C" fn(&PyObject, &PyObject) -> Option<Owned>;
    PyUnicode_FromString: extern "C" fn(CText) -> Option<Owned>;

    PyEval_GetFrame: unsafe extern "C" fn() -> *mut PyObject;
    PyEval_SetProfile: extern "C" fn(ProfileFunction, Option<&PyObject>);
    PyFrame_GetCode: unsafe extern "C" fn(&PyObject) -> Option<Owned>;
    PySys_AddAuditHook: extern "C" fn(AuditHook, *mut c_void) -> c_int;
    PySys_GetObject: unsafe extern "C" fn(CText) -> *mut PyObject;
    PyThread_get_thread_ident: extern "C" fn() -> c_ulong;

    PyUnstable_Eval_RequestCodeExtraIndex or _PyEval_RequestCodeExtraIndex:
        unsafe extern "C" fn(Option<unsafe extern "C" fn(*mut PyObject)>) -> isize;
    PyUnstable_Code_GetExtra or _PyCode_GetExtra: extern "C" fn(&PyObject, isize, &mut usize) -> c_int;
    PyUnstable_Code_SetExtra or _PyCode_SetExtra: unsafe extern "C" fn(&PyObject, isize, usize) -> c_int;
}

static SYMBOLS: OnceLock<Option<Symbols>> = OnceLock::new();

/// The first of these symbols that the process has. Each name ends with a zero byte.
///
/// # Safety
/// `T` is the type of the symbol's address.
unsafe fn find_any<T: Copy>(names: &[&str]) -> Option<T> {
    names.iter().find_map(|name| {
        let name = CStr::from_bytes_with_nul(name.as_bytes()).ok()?;
        // SAFETY: the caller promises the type.
        unsafe { Library::global_scope().function(name) }
    })
}

/// The interpreter, for a thread that holds its GIL.
#[derive(Clone, Copy)]
pub struct Python(&'static Symbols, PhantomData<*mut ()>);

impl Python {
    /// Finds the interpreter's functions. Every entry from the interpreter comes after a call of this that has succeeded.
    ///
    /// # Safety
    /// The thread holds the GIL of CPython 3.9 or later, for as long as it keeps the result.
    pub unsafe fn bind() -> Option<Self> {
        let symbols = adapter::as_guest(|_| SYMBOLS.get_or_init(Symbols::find))?;
        Some(Self(symbols.as_ref()?, PhantomData))
    }
}

impl Deref for Python {
    type Target = Symbols;

    #[inline(always)]
    fn deref(&self) -> &Symbols {
        self.0
    }
}

impl PyObject {
    /// The interpreter that this object belongs to.
    #[inline(always)]
    pub fn python(&self) -> Python {
        // SAFETY: no object reaches rtrace before `Python::bind` has succeeded.
        let symbols = unsafe { SYMBOLS.get().and_then(Option::as_ref).unwrap_unchecked() };
        Python(symbols, PhantomData)
    }

    /// The object's address, which is its `id`.
    #[inline(always)]
    pub fn address(&self) -> usize {
        ptr::from_ref(self).expose_provenance()
    }

    /// A strong reference to the object.
    #[inline(always)]
    pub fn owned(&self) -> Owned {
        (self.python().Py_IncRef)(self);
        Owned(NonNull::from(self))
    }
}

impl Owned {
    /// Gives the object's address, and keeps the reference for good.
    pub fn leak(self) -> usize {
        let address = self.address();
        std::mem::forget(self);
        address
    }
}

impl Deref for Owned {
    type Target = PyObject;

    #[inline(always)]
    fn deref(&self) -> &PyObject {
        // SAFETY: the reference keeps the object alive.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Owned {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the reference is this value's own.
        unsafe { (self.python().Py_DecRef)(self.0.as_ptr()) };
    }
}
