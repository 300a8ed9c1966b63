//! Hearing of calls through `sys.monitoring`, from Python 3.12 on. It serves all threads, and several tools at once.
#![allow(unsafe_code)]

use std::ffi::CStr;

use super::events;
use crate::python::builtins::arguments;
use crate::python::c_api::{MethodDef, Owned, PyObject};

/// One of the two ids that are not set aside for a debugger, a coverage tool, a profiler or an optimiser.
const TOOL_ID: u64 = 4;

static ON_ENTER: MethodDef = MethodDef::with_array(c"rtrace_enter", on_enter);
static ON_LEAVE: MethodDef = MethodDef::with_array(c"rtrace_leave", on_leave);

static CALLBACKS: [(&CStr, &MethodDef); 6] = [
    (c"PY_START", &ON_ENTER),
    (c"PY_RESUME", &ON_ENTER),
    (c"PY_THROW", &ON_ENTER),
    (c"PY_RETURN", &ON_LEAVE),
    (c"PY_YIELD", &ON_LEAVE),
    (c"PY_UNWIND", &ON_LEAVE),
];

/// Registers the callbacks with the module `sys.monitoring`.
pub fn start(monitoring: &PyObject) -> Option<()> {
    let python = monitoring.python();
    let tool = python.integer(TOOL_ID)?;
    let tool_name = python.string(c"rtrace")?;
    monitoring.call_method(c"use_tool_id", &[&tool, &tool_name])?;

    let events_by_name = monitoring.attribute(c"events")?;
    let mut event_set = 0;
    for (name, callback) in CALLBACKS {
        let event = events_by_name.attribute(name)?;
        let callback = callback.bound_to(monitoring)?;
        monitoring.call_method(c"register_callback", &[&tool, &event, &callback])?;
        event_set |= event.to_integer() as u64;
    }
    let event_set = python.integer(event_set)?;
    monitoring.call_method(c"set_events", &[&tool, &event_set])?;
    Some(())
}

/// # Safety
/// The array has `count` arguments.
unsafe extern "C" fn on_enter(module: &PyObject, array: *const &PyObject, count: usize) -> Option<Owned> {
    // SAFETY: the caller promises the array.
    if let [code, ..] = unsafe { arguments(array, count) } {
        events::enter(code);
    }
    Some(module.python().none())
}

/// # Safety
/// The array has `count` arguments.
unsafe extern "C" fn on_leave(module: &PyObject, array: *const &PyObject, count: usize) -> Option<Owned> {
    // SAFETY: the caller promises the array.
    if let [code, ..] = unsafe { arguments(array, count) } {
        events::leave(code);
    }
    Some(module.python().none())
}
