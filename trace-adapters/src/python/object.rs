//! Safe operations on Python's objects. Where one gives `None`, an exception may be set.
//!
//! None of them may be used by a guest, since Python's code must run on its own stack and with its own signals.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr;

use super::c_api::{Owned, PyObject, Python};
use crate::runtime::c_text::CText;

impl Python {
    /// Runs `act`, and drops any exception that it has set. No exception may be set before.
    pub fn ignoring_errors<T>(self, act: impl FnOnce() -> Option<T>) -> Option<T> {
        let result = act();
        (self.PyErr_Clear)();
        result
    }

    /// Python's `None`.
    #[inline(always)]
    pub fn none(self) -> Owned {
        // SAFETY: this is the address of `None`, which is never freed.
        unsafe { &*ptr::with_exposed_provenance::<PyObject>(self._Py_NoneStruct) }.owned()
    }

    pub fn integer(self, value: u64) -> Option<Owned> {
        (self.PyLong_FromUnsignedLongLong)(value)
    }

    pub fn string(self, text: &CStr) -> Option<Owned> {
        (self.PyUnicode_FromString)(CText::new(text))
    }

    pub fn tuple<'a>(self, items: impl ExactSizeIterator<Item = &'a PyObject>) -> Option<Owned> {
        let tuple = (self.PyTuple_New)(items.len() as isize)?;
        for (index, item) in items.enumerate() {
            // SAFETY: nothing else has the tuple yet, and it takes over the new reference.
            unsafe { (self.PyTuple_SetItem)(&tuple, index as isize, item.owned()) };
        }
        Some(tuple)
    }

    /// An attribute of the module `sys`. This sets no exception.
    pub fn sys_attribute(self, name: &CStr) -> Option<Owned> {
        // SAFETY: the result is null or borrowed from `sys`, which nothing changes before it is owned.
        unsafe { (self.PySys_GetObject)(CText::new(name)).as_ref() }.map(PyObject::owned)
    }

    /// The module of this name, if the program has imported it.
    pub fn imported_module(self, name: &CStr) -> Option<Owned> {
        self.sys_attribute(c"modules")?.item_named(name)
    }

    /// The frame of the thread's innermost Python function. This sets no exception.
    pub fn current_frame(self) -> Option<Owned> {
        // SAFETY: the result is null or borrowed from the running function.
        unsafe { (self.PyEval_GetFrame)().as_ref() }.map(PyObject::owned)
    }

    /// The code of the thread's innermost Python function. This sets no exception.
    #[inline(always)]
    pub fn current_code(self) -> Option<Owned> {
        // SAFETY: the first call gives null or a frame, which the running function keeps alive.
        unsafe { (self.PyFrame_GetCode)((self.PyEval_GetFrame)().as_ref()?) }
    }

    /// A local variable of the thread's innermost Python function.
    pub fn local_variable(self, name: &CStr) -> Option<Owned> {
        self.current_frame()?.attribute(c"f_locals")?.item_named(name)
    }
}

impl PyObject {
    pub fn attribute(&self, name: &CStr) -> Option<Owned> {
        (self.python().PyObject_GetAttrString)(self, CText::new(name))
    }

    pub fn set_attribute(&self, name: &CStr, value: &Self) -> Option<()> {
        let status = (self.python().PyObject_SetAttrString)(self, CText::new(name), value);
        if status == 0 { Some(()) } else { None }
    }

    /// `self[key]`.
    pub fn item(&self, key: &Self) -> Option<Owned> {
        (self.python().PyObject_GetItem)(self, key)
    }

    /// `self["name"]`.
    pub fn item_named(&self, name: &CStr) -> Option<Owned> {
        let key = self.python().string(name)?;
        self.item(&key)
    }

    /// The value that a `dict` has for `key`. A missing key sets no exception.
    #[inline(always)]
    pub fn dict_value(&self, key: &Self) -> Option<Owned> {
        // SAFETY: the result is null or borrowed from the dictionary, which nothing changes before it is owned.
        unsafe { (self.python().PyDict_GetItemWithError)(self, key).as_ref() }.map(Self::owned)
    }

    /// The items of a tuple. Any other object has none.
    #[inline(always)]
    pub fn tuple_items(&self) -> impl ExactSizeIterator<Item = &Self> {
        let python = self.python();
        let count = (python.PyTuple_Size)(self).max(0);
        // SAFETY: the index is in range, and a tuple keeps its items for as long as it lives.
        (0..count).map(move |index| unsafe { &*(python.PyTuple_GetItem)(self, index) })
    }

    /// `self(*arguments)`.
    pub fn call<'a>(&self, arguments: impl ExactSizeIterator<Item = &'a Self>) -> Option<Owned> {
        let python = self.python();
        let arguments = python.tuple(arguments)?;
        // SAFETY: the arguments are a tuple.
        unsafe { (python.PyObject_Call)(self, &arguments, None) }
    }

    /// `self.name(*arguments)`.
    pub fn call_method(&self, name: &CStr, arguments: &[&Self]) -> Option<Owned> {
        self.attribute(name)?.call(arguments.iter().copied())
    }

    pub fn has_type_of(&self, other: &Self) -> bool {
        let type_of = |object| (self.python().PyObject_Type)(object).map(|class| class.address());
        type_of(self) == type_of(other)
    }

    /// The value of an `int`, or -1 with an exception set.
    #[inline(always)]
    pub fn to_integer(&self) -> i64 {
        (self.python().PyLong_AsLongLong)(self)
    }

    /// The contents of a `bytes`.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        let mut start = ptr::null();
        let mut len = 0;
        if (self.python().PyBytes_AsStringAndSize)(self, &mut start, &mut len) != 0 {
            return None;
        }
        // SAFETY: these are the object's own bytes, which never change.
        Some(unsafe { std::slice::from_raw_parts(start, len as usize) })
    }

    /// A `str` as the `bytes` of its UTF-8, with escapes for lone surrogates.
    pub fn encoded(&self) -> Option<Owned> {
        (self.python().PyUnicode_AsEncodedString)(self, CText::new(c"utf-8"), CText::new(c"backslashreplace"))
    }

    /// The two `str`s, joined.
    pub fn followed_by(&self, other: &Self) -> Option<Owned> {
        (self.python().PyUnicode_Concat)(self, other)
    }
}
