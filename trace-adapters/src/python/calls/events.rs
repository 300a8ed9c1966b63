//! What is recorded as a Python function starts or resumes, and as it returns, yields or raises.

use trace_writer::{Mode, Region};

use super::functions::{Function, Kind, import_region};
use crate::python::c_api::{PyObject, Python};
use crate::python::{call_stack, greenlets, thread_names};

/// Notes that the function with this code has become the thread's innermost.
#[inline(always)]
pub fn enter(code: &PyObject) {
    let Some(function) = Function::of(code) else { return };
    greenlets::follow_thread(code.python());
    let (region, folds) = match function.kind {
        Kind::Own => (function.region(code), false),
        Kind::Folding => (Region::NONE, true),
        _ if call_stack::is_folding() => (Region::NONE, true),
        Kind::Library => (function.region(code), false),
        Kind::Hidden => (Region::NONE, false),
        Kind::Import => (import_region(code.python()), true),
        Kind::ThreadStart => {
            name_new_thread(code.python());
            (function.region(code), false)
        }
        Kind::SendResult => {
            save_totals();
            (function.region(code), false)
        }
    };
    call_stack::push(code.address(), region, folds);
}

/// Notes that the function with this code has stopped running.
#[inline(always)]
pub fn leave(code: &PyObject) {
    call_stack::pop(code.address());
}

#[cold]
fn name_new_thread(python: Python) {
    // gevent runs a `threading.Thread` as a greenlet, on a thread that has its own name.
    if greenlets::is_in_greenlet() {
        return;
    }
    python.ignoring_errors(|| {
        let thread = python.local_variable(c"self")?;
        thread_names::name_after(&thread)
    });
}

/// Brings the time table up to date. Unlike a trace, it would lose its last calls to a kill.
#[cold]
fn save_totals() {
    if matches!(trace_writer::mode(), Mode::Time | Mode::Both) {
        trace_writer::flush();
    }
}
