//! The C library's functions that the writer must hear of. These wrappers take their place, and then call them.

use std::ffi::{CStr, c_int, c_long, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::{errno, hooks, stderr};

/// The function that a wrapper stands in front of: the C library's, a sanitizer's, or that of another copy of rtrace.
struct Wrapped {
    name: &'static CStr,
    /// Null in a static executable, and until this code's constructor has run.
    function: AtomicPtr<c_void>,
    /// What to call while there is no function.
    system_call: c_long,
}

impl Wrapped {
    const fn new(name: &'static CStr, system_call: c_long) -> Self {
        Self { name, function: AtomicPtr::new(ptr::null_mut()), system_call }
    }

    fn look_up(&self) {
        // SAFETY: the name is a C string.
        let function = unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) };
        if function.is_null() {
            // SAFETY: the call only clears our own error.
            unsafe { libc::dlerror() };
        }
        self.function.store(function, Relaxed);
    }

    fn call(&self, first: c_int, second: c_int) -> c_int {
        type Function = unsafe extern "C" fn(c_int, c_int) -> c_int;
        // SAFETY: each of the three functions and system calls takes at most two numbers, and ignores a spare one.
        unsafe {
            match std::mem::transmute::<*mut c_void, Option<Function>>(self.function.load(Relaxed)) {
                Some(function) => function(first, second),
                None => libc::syscall(self.system_call, c_long::from(first), c_long::from(second)) as c_int,
            }
        }
    }
}

static EXIT: Wrapped = Wrapped::new(c"_exit", libc::SYS_exit_group);
static UNSHARE: Wrapped = Wrapped::new(c"unshare", libc::SYS_unshare);
static SETNS: Wrapped = Wrapped::new(c"setns", libc::SYS_setns);

#[cfg_attr(not(feature = "disable"), used, unsafe(link_section = ".init_array.00080"))]
static ON_LOAD: extern "C" fn() = on_load;

/// Looks the functions up as this code is loaded. `_exit` may be called where the loader may not: in a signal handler.
extern "C" fn on_load() {
    stderr::note_whether_open();
    for wrapped in [&EXIT, &UNSHARE, &SETNS] {
        wrapped.look_up();
    }
}

/// Makes sure that this module is linked in.
pub fn keep_linked() {
    std::hint::black_box(&ON_LOAD);
}

/// The wrapper of `_exit`, which runs no exit handler. Python's worker processes, among others, end this way.
pub extern "C" fn exit_at_once(status: c_int) -> ! {
    hooks::finish_trace(Some(status));
    loop {
        EXIT.call(status, 0);
    }
}

/// The wrapper of `unshare`.
pub extern "C" fn leave_namespaces(flags: c_int) -> c_int {
    without_writer_thread(|| UNSHARE.call(flags, 0))
}

/// The wrapper of `setns`.
pub extern "C" fn join_namespace(descriptor: c_int, kind: c_int) -> c_int {
    without_writer_thread(|| SETNS.call(descriptor, kind))
}

/// Makes a call that the kernel refuses to a process of several threads, and passes on its `errno`.
pub fn without_writer_thread<R>(call: impl Fn() -> R) -> R {
    let mut program_errno = errno::get();
    let mut result = None;
    if let Some(hooks) = hooks::PROCESS.get() {
        (hooks.without_writer_thread)(&mut || {
            errno::set(program_errno);
            result = Some(call());
            program_errno = errno::get();
        });
    }
    let Some(result) = result else { return call() };
    errno::set(program_errno);
    result
}

/// In a static link of the C library, these names would clash with its own.
#[cfg(not(any(feature = "disable", target_feature = "crt-static")))]
mod exported {
    use std::ffi::c_int;

    #[unsafe(no_mangle)]
    extern "C" fn _exit(status: c_int) -> ! {
        super::exit_at_once(status)
    }

    #[unsafe(no_mangle)]
    extern "C" fn _Exit(status: c_int) -> ! {
        super::exit_at_once(status)
    }

    #[unsafe(no_mangle)]
    extern "C" fn unshare(flags: c_int) -> c_int {
        super::leave_namespaces(flags)
    }

    #[unsafe(no_mangle)]
    extern "C" fn setns(descriptor: c_int, kind: c_int) -> c_int {
        super::join_namespace(descriptor, kind)
    }
}
