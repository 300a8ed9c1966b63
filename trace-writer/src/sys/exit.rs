//! Hearing of the end of a thread or the process, after the program's own destructors have run.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::hooks::{self, ProcessHooks, ThreadHooks};
use super::thread_key::ThreadKey;
use super::{sanitizer, wrappers};

/// An exit handler. glibc passes it the process's status too.
type ExitHandler = extern "C" fn(argument: *mut c_void, status: c_int);

unsafe extern "C" {
    fn __cxa_atexit(run: ExitHandler, argument: *mut c_void, library: *mut c_void) -> c_int;
    #[cfg(target_env = "gnu")]
    fn __cxa_at_quick_exit(run: ExitHandler, library: *mut c_void) -> c_int;
}

extern "C" fn finish_at_exit(_: *mut c_void, status: c_int) {
    let known_status = if cfg!(target_env = "gnu") { Some(status) } else { None };
    hooks::finish_trace(known_status);
}

#[cfg_attr(not(feature = "disable"), used, unsafe(link_section = ".fini_array"))]
static AMONG_DESTRUCTORS: extern "C" fn() = among_destructors;

/// Runs among the destructors of all libraries, and asks to have the trace finished once those are done.
extern "C" fn among_destructors() {
    // Without a session this may be a `dlclose`, after which the handler would be gone.
    if !hooks::PROCESS.get().is_some_and(|hooks| (hooks.has_session)()) {
        return;
    }
    // SAFETY: with a session, `stay_until_exit` has been called, so the handler is there at exit.
    if unsafe { __cxa_atexit(finish_at_exit, ptr::null_mut(), ptr::null_mut()) } != 0 {
        hooks::finish_trace(None);
    }
}

/// Has these hooks called when the process exits or changes its namespaces.
pub fn watch_process(process_hooks: &'static ProcessHooks) {
    hooks::PROCESS.install(process_hooks);
    // Nothing else refers to the functions that call the hooks, and they must be linked in.
    std::hint::black_box(&AMONG_DESTRUCTORS);
    wrappers::keep_linked();
}

/// Keeps `dlclose` from unloading this code under the writer thread and the hooks. It also has `quick_exit`, which
/// runs no destructor, finish the trace.
pub fn stay_until_exit() {
    // SAFETY: zeros are a valid `Dl_info`, and `RTLD_NOLOAD` runs no code. The handle is never closed.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(ptr::from_ref(&AMONG_DESTRUCTORS).cast(), &mut library) != 0 {
            libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
            libc::dlerror();
        }
    }
    // SAFETY: the handler now stays loaded.
    #[cfg(target_env = "gnu")]
    unsafe {
        __cxa_at_quick_exit(finish_at_exit, ptr::null_mut())
    };
}

/// Ends the calling thread by the system call, with no destructor and no exit handler. It is for a process's last
/// thread, whose status then becomes the process's.
pub fn end_last_thread(status: c_int) -> ! {
    loop {
        // SAFETY: the call takes only a number, and never comes back to the frames that it leaves.
        unsafe { libc::syscall(libc::SYS_exit, status) };
    }
}

/// POSIX gives thread-specific destructors at least this many rounds.
const ROUNDS: usize = 4;
const FIRST_ROUND: usize = 1;

/// Has these hooks called when the calling thread exits. Every thread must be given the same ones.
pub fn watch_thread(thread_hooks: &'static ThreadHooks) {
    hooks::THREAD.install(thread_hooks);
    ask_for_round(FIRST_ROUND);
}

/// Has [`in_destructor_round`] called in the next round of destructors, with that round's number.
fn ask_for_round(round: usize) {
    static KEY: ThreadKey = ThreadKey::new(in_destructor_round);
    // SAFETY: the destructor takes the value for a number.
    unsafe { KEY.set(ptr::without_provenance_mut(round)) };
}

extern "C" fn in_destructor_round(round: *mut c_void) {
    let Some(hooks) = hooks::THREAD.get() else { return };
    let round = round.addr();
    if round == FIRST_ROUND {
        (hooks.before_destructors)();
    }
    // ThreadSanitizer forgets the thread in the last round, after which no function that it wraps may be called.
    let last_round = if sanitizer::checks_threads() { ROUNDS - 1 } else { ROUNDS };
    if round < last_round {
        ask_for_round(round + 1);
    } else {
        (hooks.after_destructors)();
    }
}
