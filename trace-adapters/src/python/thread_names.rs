//! Giving threads the names that the module `threading` has for them.

use trace_writer::adapter::{self, PerThread};

use super::c_api::{PyObject, Python};

/// The name that `threading` gives the main thread, whose track is called `main` in every language.
const DEFAULT_MAIN_NAME: &[u8] = b"MainThread";

/// Whether the thread's name has been looked for.
static IS_NAMED: PerThread<bool> = PerThread::new();

/// Names the calling thread's track, the first time that the thread calls this.
#[inline(always)]
pub fn name_once(python: Python) {
    if IS_NAMED.with(|is_named| std::mem::replace(is_named, true)) == Some(false) {
        name_current_thread(python);
    }
}

/// `threading.current_thread` would add a dummy for a thread that it does not know, so this reads its table instead.
#[cold]
fn name_current_thread(python: Python) {
    python.ignoring_errors(|| {
        let running_threads = python.imported_module(c"threading")?.attribute(c"_active")?;
        let identifier = python.integer((python.PyThread_get_thread_ident)())?;
        let thread = running_threads.item(&identifier)?;
        name_after(&thread)
    });
}

/// Gives the calling thread's track the name of a `threading.Thread`.
pub fn name_after(thread: &PyObject) -> Option<()> {
    let name = thread.attribute(c"_name")?.encoded()?;
    let name = name.as_bytes()?;
    if name != DEFAULT_MAIN_NAME {
        adapter::thread_name(name);
    }
    Some(())
}
