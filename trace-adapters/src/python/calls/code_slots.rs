//! What rtrace keeps in each code object, in the slots that PEP 523 gives to tools. It is freed with the code.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::python::c_api::{Owned, PyObject, Python};

/// The index of the slot that holds a number.
static WORD_SLOT: AtomicIsize = AtomicIsize::new(-1);
/// The index of the slot that holds a reference to a qualified name.
static NAME_SLOT: AtomicIsize = AtomicIsize::new(-1);

/// Asks the interpreter for the slots. This comes before any other function here.
pub fn reserve(python: Python) -> Option<()> {
    for (slot, free) in [(&WORD_SLOT, None), (&NAME_SLOT, Some(python.Py_DecRef))] {
        // SAFETY: a number needs no freeing, and `Py_DecRef` takes a reference or null.
        let index = unsafe { (python.PyUnstable_Eval_RequestCodeExtraIndex)(free) };
        if index < 0 {
            return None;
        }
        slot.store(index, Relaxed);
    }
    Some(())
}

/// A slot's value, which is 0 until it is set. Gives nothing, and sets no exception, if `code` is no code object.
#[inline(always)]
fn read(code: &PyObject, slot: &AtomicIsize) -> Option<usize> {
    let python = code.python();
    let mut value = 0;
    if (python.PyUnstable_Code_GetExtra)(code, slot.load(Relaxed), &mut value) != 0 {
        (python.PyErr_Clear)();
        return None;
    }
    Some(value)
}

/// The code's number, which is 0 until it is set.
#[inline(always)]
pub fn word(code: &PyObject) -> Option<usize> {
    read(code, &WORD_SLOT)
}

pub fn set_word(code: &PyObject, word: usize) {
    // SAFETY: the interpreter does nothing with this slot's value.
    unsafe { (code.python().PyUnstable_Code_SetExtra)(code, WORD_SLOT.load(Relaxed), word) };
}

pub fn qualified_name(code: &PyObject) -> Option<Owned> {
    let address = read(code, &NAME_SLOT)?;
    // SAFETY: the slot is null, or holds the reference from `set_qualified_name`.
    unsafe { ptr::with_exposed_provenance::<PyObject>(address).as_ref() }.map(PyObject::owned)
}

pub fn set_qualified_name(code: &PyObject, name: Owned) {
    // SAFETY: the slot takes over the reference.
    unsafe { (code.python().PyUnstable_Code_SetExtra)(code, NAME_SLOT.load(Relaxed), name.leak()) };
}
