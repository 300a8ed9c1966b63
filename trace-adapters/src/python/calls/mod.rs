//! A span for each call of a Python function. Each turn of a generator or a coroutine is a call, as it is for cProfile.
//!
//! `monitoring` or `profiler` hears from the interpreter, and tells `events`.

mod code_slots;
mod events;
mod functions;
mod monitoring;
mod profiler;
mod qualified_names;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::c_api::Python;
use super::forks;

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// Records the calls of this interpreter from now on. Gives nothing if that cannot be done.
pub fn start(python: Python) -> Option<()> {
    python.ignoring_errors(|| {
        code_slots::reserve(python)?;
        forks::count();
        match python.sys_attribute(c"monitoring") {
            Some(module) => monitoring::start(&module),
            None => profiler::start(python),
        }
    })?;
    HAS_STARTED.store(true, Relaxed);
    Some(())
}

/// Whether calls are recorded in this process.
pub fn has_started() -> bool {
    HAS_STARTED.load(Relaxed)
}
