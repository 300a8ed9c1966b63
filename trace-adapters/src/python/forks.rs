//! A Python process that forks: telling a child from its parent, and keeping the writer thread out of Python's count.
//!
//! From 3.12 on, `os.fork` warns if the process has several threads. Where in the call it counts them differs between
//! releases, so the writer thread is away for the whole call.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use trace_writer::adapter;

use super::c_api::{Owned, PyObject, Python};
use super::wrappers::Wrapper;

/// The `sys.hexversion` from which a fork warns of threads.
const FIRST_VERSION_THAT_WARNS: i64 = 0x030c_0000;

/// How many forks have led to this process since [`count`].
static DEPTH: AtomicU32 = AtomicU32::new(0);

static FORK: Wrapper = Wrapper::without_arguments(fork);
static FORKPTY: Wrapper = Wrapper::without_arguments(forkpty);

/// Has [`depth`] rise in each forked child from now on.
pub fn count() {
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn note_fork() {
        DEPTH.fetch_add(1, Relaxed);
    }
    if !IS_COUNTING.swap(true, Relaxed) {
        // SAFETY: the handler only changes an atomic, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
    }
}

/// A number that is higher in a forked child than in its parent.
#[inline(always)]
pub fn depth() -> u32 {
    DEPTH.load(Relaxed)
}

/// Wraps `os.fork` and `os.forkpty`, once their module exists and if this version needs it.
pub fn wrap_fork_functions(python: Python) {
    if FORK.is_installed() {
        return;
    }
    python.ignoring_errors(|| {
        if python.sys_attribute(c"hexversion")?.to_integer() < FIRST_VERSION_THAT_WARNS {
            return None;
        }
        let posix = python.imported_module(c"posix")?;
        FORK.install(&*posix.attribute(c"fork")?)?;
        FORKPTY.install(&*posix.attribute(c"forkpty")?)
    });
}

/// # Safety
/// The interpreter calls this in the place of `os.fork`.
unsafe extern "C" fn fork(module: &PyObject, _: Option<&PyObject>) -> Option<Owned> {
    // SAFETY: the caller promises the module, and the function has no arguments.
    adapter::while_writer_is_away(|| unsafe { FORK.call_original(module, None) })
}

/// # Safety
/// The interpreter calls this in the place of `os.forkpty`.
unsafe extern "C" fn forkpty(module: &PyObject, _: Option<&PyObject>) -> Option<Owned> {
    // SAFETY: the caller promises the module, and the function has no arguments.
    adapter::while_writer_is_away(|| unsafe { FORKPTY.call_original(module, None) })
}
