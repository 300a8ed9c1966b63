//! Hearing of the end of a thread or the process, after the program's own destructors have run.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::fork::Inherited;
use crate::{session, thread};

unsafe extern "C" {
    fn __cxa_atexit(run: extern "C" fn(*mut c_void), argument: *mut c_void, library: *mut c_void) -> c_int;
}

/// Runs among the destructors of all libraries, and asks to be called once those are done.
#[cfg_attr(not(feature = "disable"), used, unsafe(link_section = ".fini_array"))]
static AMONG_DESTRUCTORS: extern "C" fn() = {
    extern "C" fn last(_: *mut c_void) {
        session::finish();
    }
    extern "C" fn among_destructors() {
        // Without a session this may be a `dlclose`, after which `last` would be gone.
        if session::current().is_none() {
            return;
        }
        // SAFETY: with a session, `stay_loaded` has been called, so `last` is there at exit.
        if unsafe { __cxa_atexit(last, ptr::null_mut(), ptr::null_mut()) } != 0 {
            session::finish();
        }
    }
    among_destructors
};

/// Makes sure that the exit hook is linked in.
pub fn watch_process() {
    std::hint::black_box(&AMONG_DESTRUCTORS);
}

/// Keeps `dlclose` from unloading this code under the writer thread and the hooks.
pub fn stay_loaded() {
    // SAFETY: zeros are a valid `Dl_info`, and `RTLD_NOLOAD` runs no code. The handle is never closed.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(ptr::from_ref(&AMONG_DESTRUCTORS).cast(), &mut library) != 0 {
            libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
            libc::dlerror();
        }
    }
}

/// POSIX gives thread-specific destructors at least this many rounds.
const ROUNDS: usize = 4;

/// Has [`thread::leaving`] and then [`thread::left`] called when this thread exits.
pub fn watch_thread() {
    call_in_round(1);
}

fn call_in_round(round: usize) {
    extern "C" fn destructor(round: *mut c_void) {
        if round.addr() == 1 {
            thread::leaving();
        }
        if round.addr() < ROUNDS { call_in_round(round.addr() + 1) } else { thread::left() }
    }
    static KEY: Inherited<Option<libc::pthread_key_t>> = Inherited::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the pointer is to a local, and the destructor stays loaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key is valid, and the value is a number that is never dereferenced.
        unsafe { libc::pthread_setspecific(key, ptr::without_provenance(round)) };
    }
}
