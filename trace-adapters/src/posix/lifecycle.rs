//! The calls that end a process's program or let it sleep, start a child in its memory, restrict it, or jump out of a wrapper.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter;

use super::{files, process, span};
use crate::runtime::interpose::Definition;
use crate::runtime::stubs::{Frame, Handler, Stub, make_stub};

type Before = unsafe extern "C" fn(*mut Frame, &'static Stub);

const CALLS: [(&str, Before); 25] = [
    ("vfork", before_vfork),
    ("clone", before_clone),
    ("execl", before_exec),
    ("execle", before_exec),
    ("execv", before_exec),
    ("execve", before_exec),
    ("execlp", before_searching_exec),
    ("execvp", before_searching_exec),
    ("execvpe", before_searching_exec),
    ("execveat", before_exec_of_descriptor),
    ("fexecve", before_exec_of_descriptor),
    ("longjmp", before_jump),
    ("_longjmp", before_jump),
    ("siglongjmp", before_jump),
    ("__longjmp_chk", before_jump),
    ("abort", before_pause),
    ("__assert_fail", before_pause),
    ("raise", before_pause),
    ("pause", before_pause),
    ("sleep", before_pause),
    ("usleep", before_pause),
    ("nanosleep", before_pause),
    ("clock_nanosleep", before_pause),
    ("waitpid", before_pause),
    ("prctl", before_prctl),
];

static FOLLOWS_FILES: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn __cxa_atexit(
        run: extern "C" fn(*mut c_void, c_int),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
    fn fcloseall() -> c_int;
}

/// Gets ready for the process's forks and its end, and returns the names to wrap.
pub fn prepare(follows_files: bool) -> Vec<&'static str> {
    static BEFORE_END: fn() = files::report_all;
    FOLLOWS_FILES.store(follows_files, Relaxed);
    adapter::before_process_ends(adapter::LastWords::Files, &BEFORE_END);
    // SAFETY: the handler takes no lock, and stays loaded.
    unsafe { libc::pthread_atfork(None, None, Some(process::after_fork)) };
    CALLS.map(|(name, _)| name).into()
}

pub fn wrap(index: usize, definition: &Definition) -> Option<u64> {
    // SAFETY: each handler only reads arguments that its function has.
    unsafe { make_stub(definition.function, Handler::Before(CALLS[index].1), 0) }
}

// This runs after the writer's own destructor, so the handler that it adds runs before the one that finishes the trace.
#[used]
#[unsafe(link_section = ".fini_array.00091")]
static AMONG_DESTRUCTORS: extern "C" fn() = ask_to_run_last;

extern "C" fn ask_to_run_last() {
    if FOLLOWS_FILES.load(Relaxed) {
        // SAFETY: this library is never unloaded.
        unsafe { __cxa_atexit(at_exit, ptr::null_mut(), ptr::null_mut()) };
    }
}

/// Counts what stdio still has to write. `exit` would do that next, but only once the trace was finished.
extern "C" fn at_exit(_: *mut c_void, status: c_int) {
    if !process::is_program_calling() {
        return;
    }
    // SAFETY: in glibc this is the very function with which `exit` flushes the streams. It closes none.
    unsafe { fcloseall() };
    files::report_all();
    adapter::finish_trace(Some(status));
}

extern "C" fn before_vfork(_: *mut Frame, _: &'static Stub) {
    process::expect_sharing_child(false);
}

/// # Safety
/// The frame is that of a call of `clone`.
unsafe extern "C" fn before_clone(frame: *mut Frame, _: &'static Stub) {
    // SAFETY: the caller promises the frame.
    let flags = unsafe { (*frame).registers[2] } as c_int;
    if flags & libc::CLONE_VM != 0 && flags & libc::CLONE_THREAD == 0 {
        process::expect_sharing_child(flags & libc::CLONE_VFORK == 0);
    }
}

extern "C" fn before_pause(_: *mut Frame, _: &'static Stub) {
    if process::is_program_calling() {
        files::report_before_pause();
    }
}

/// # Safety
/// The frame is that of a call of `prctl`.
unsafe extern "C" fn before_prctl(frame: *mut Frame, _: &'static Stub) {
    // SAFETY: the caller promises the frame.
    let [option, mode, filter, ..] = unsafe { (*frame).registers };
    if option as c_int == libc::PR_SET_SECCOMP && (mode as u32 == libc::SECCOMP_MODE_STRICT || filter != 0) {
        files::stop_for_sandbox();
    }
}

/// A signal handler may leave a wait, or a call on a file, by a jump.
extern "C" fn before_jump(_: *mut Frame, _: &'static Stub) {
    if process::is_program_calling() {
        span::leave_open_call();
    }
}

/// Reports the counts, and finishes a trace that exists only for them if the new program `will_start`.
fn prepare_for_exec(will_start: impl FnOnce() -> bool) {
    if !process::is_program_calling() {
        return;
    }
    files::report_all();
    if adapter::has_only_system_calls() && adapter::as_guest(|_| will_start()) == Some(true) {
        adapter::finish_trace(None);
    }
}

/// # Safety
/// `path` is what the program is giving to `exec`. The kernel checks it.
unsafe fn may_execute(path: *const c_char) -> bool {
    // SAFETY: the caller promises the path.
    unsafe { libc::access(path, libc::X_OK) == 0 }
}

/// # Safety
/// The frame is that of a call whose first argument is a program's path.
unsafe extern "C" fn before_exec(frame: *mut Frame, _: &'static Stub) {
    // SAFETY: the caller promises the path.
    prepare_for_exec(|| unsafe { may_execute(ptr::with_exposed_provenance((*frame).registers[0])) });
}

/// # Safety
/// The frame is that of a call whose first argument is a program's name, which the C library is about to read.
unsafe extern "C" fn before_searching_exec(frame: *mut Frame, _: &'static Stub) {
    prepare_for_exec(|| {
        // SAFETY: the caller promises the name.
        let name = unsafe { CStr::from_ptr(ptr::with_exposed_provenance((*frame).registers[0])) };
        let name = std::ffi::OsString::from_vec(name.to_bytes().into());
        let mut folders = vec![Path::new(".").into()];
        if !name.as_encoded_bytes().contains(&b'/') {
            folders = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        }
        folders.iter().any(|folder| {
            let path = std::ffi::CString::new(folder.join(&name).into_os_string().into_vec());
            // SAFETY: the path is a C string.
            path.is_ok_and(|path| unsafe { may_execute(path.as_ptr()) })
        })
    });
}

extern "C" fn before_exec_of_descriptor(_: *mut Frame, _: &'static Stub) {
    prepare_for_exec(|| true);
}
