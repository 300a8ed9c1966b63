//! Hearing of calls as each thread's profile function, before Python 3.12.
//!
//! Debuggers and coverage tools use the trace function, which is another. A thread has only one profile function, so a
//! profiler of the program's own takes rtrace's place.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter;

use super::events;
use crate::python::c_api::{MethodDef, Owned, PyObject, Python};
use crate::python::call_stack;
use crate::runtime::c_text::CText;

/// `PyTrace_CALL` and `PyTrace_RETURN`.
const CALL_EVENT: c_int = 0;
const RETURN_EVENT: c_int = 3;

const REPLACED_WARNING: &str = "the program has set a profiler of its own, so that thread's later Python calls are not \
                                recorded. Python 3.12 and later can serve both";

static START_NEW_THREAD: MethodDef = MethodDef::with_tuple(c"start_new_thread", start_new_thread);
static RUN_THREAD: MethodDef = MethodDef::with_tuple_and_dict(c"run_thread", run_thread);

/// Follows the calling thread, and every thread that Python starts from now on.
pub fn start(python: Python) -> Option<()> {
    let module = python.imported_module(c"_thread")?;
    let original = module.attribute(c"start_new_thread")?;
    let wrapper = START_NEW_THREAD.bound_to(&original)?;
    module.set_attribute(c"start_new_thread", &wrapper)?;
    (python.PyEval_SetProfile)(on_event, None);
    (python.PySys_AddAuditHook)(on_audit_event, ptr::null_mut());
    Some(())
}

extern "C" fn on_event(_: Option<&PyObject>, frame: &PyObject, event: c_int, _: Option<&PyObject>) -> c_int {
    if event != CALL_EVENT && event != RETURN_EVENT {
        return 0;
    }
    // SAFETY: the interpreter has passed a frame.
    match unsafe { (frame.python().PyFrame_GetCode)(frame) } {
        Some(code) if event == CALL_EVENT => events::enter(&code),
        Some(code) => events::leave(&code),
        None => {}
    }
    0
}

/// `_thread.start_new_thread`, whose first argument is the thread's function. That is run by way of [`run_thread`].
extern "C" fn start_new_thread(original: &PyObject, arguments: &PyObject) -> Option<Owned> {
    let is_callable = |object: &&PyObject| (original.python().PyCallable_Check)(object) != 0;
    let Some(function) = arguments.tuple_items().next().filter(is_callable) else {
        return original.call(arguments.tuple_items());
    };
    let runner = RUN_THREAD.bound_to(function)?;
    let arguments = arguments.tuple_items().enumerate();
    original.call(arguments.map(|(index, argument)| if index == 0 { &*runner } else { argument }))
}

/// # Safety
/// `arguments` is a tuple, and `keywords` is a dictionary.
unsafe extern "C" fn run_thread(
    function: &PyObject,
    arguments: &PyObject,
    keywords: Option<&PyObject>,
) -> Option<Owned> {
    let python = function.python();
    (python.PyEval_SetProfile)(on_event, None);
    // SAFETY: the caller promises the arguments.
    unsafe { (python.PyObject_Call)(function, arguments, keywords) }
}

/// Learns that the calling thread's profile function is about to be replaced. A new thread has no calls to abandon.
extern "C" fn on_audit_event(event: CText, _: &PyObject, _: *mut c_void) -> c_int {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if event.bytes() == b"sys.setprofile" && call_stack::abandon() && !HAS_WARNED.swap(true, Relaxed) {
        adapter::as_guest(|_| adapter::say(REPLACED_WARNING));
        adapter::note(REPLACED_WARNING);
    }
    0
}
