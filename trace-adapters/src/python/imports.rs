//! Noticing that the program has imported a module, cheaply enough to ask at every event.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

use super::c_api::{PyObject, Python};

/// The address of the dictionary `sys.modules`, or 0 before the first [`note_as_seen`].
static MODULES: AtomicUsize = AtomicUsize::new(0);
/// How many modules there were at the last [`note_as_seen`].
static SEEN_COUNT: AtomicIsize = AtomicIsize::new(0);

/// Whether the number of modules has changed since [`note_as_seen`].
#[inline(always)]
pub fn have_changed(python: Python) -> bool {
    // SAFETY: the address is 0, or that of a dictionary whose reference is never given up.
    let modules = unsafe { ptr::with_exposed_provenance::<PyObject>(MODULES.load(Relaxed)).as_ref() };
    modules.is_none_or(|modules| (python.PyDict_Size)(modules) != SEEN_COUNT.load(Relaxed))
}

/// Notes that the caller has looked at the modules that there are now. This may set an exception.
pub fn note_as_seen(python: Python) -> Option<()> {
    let modules = python.sys_attribute(c"modules")?;
    let count = (python.PyDict_Size)(&modules);
    if count < 0 {
        return None;
    }
    SEEN_COUNT.store(count, Relaxed);
    if MODULES.load(Relaxed) != modules.address() {
        MODULES.store(modules.leak(), Relaxed);
    }
    Some(())
}
