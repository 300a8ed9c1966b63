//! What this process was started with. Rust's runtime changes some of it before `main`, and the program must not see that.

use std::ffi::{CStr, c_char, c_int};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

static IGNORES_SIGPIPE: AtomicBool = AtomicBool::new(false);
/// Whether each standard descriptor was closed. The runtime opens `/dev/null` in place of one that is.
static WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
/// `argv` and `argc`, where the C library gives them to constructors.
static ARGUMENTS: AtomicPtr<*mut c_char> = AtomicPtr::new(std::ptr::null_mut());
static ARGUMENT_COUNT: AtomicUsize = AtomicUsize::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: unsafe extern "C" fn(c_int, *mut *mut c_char) = note_initial_state;

/// Fills in the statics above, before Rust's runtime starts.
///
/// # Safety
/// Under glibc, the arguments are the process's `argc` and `argv`.
unsafe extern "C" fn note_initial_state(count: c_int, arguments: *mut *mut c_char) {
    // Only glibc passes a constructor the arguments.
    if cfg!(target_env = "gnu") {
        ARGUMENTS.store(arguments, Relaxed);
        ARGUMENT_COUNT.store(count as usize, Relaxed);
    }
    // SAFETY: zeros are a valid `sigaction`, and with a null new action the call changes nothing.
    let on_sigpipe = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    IGNORES_SIGPIPE.store(on_sigpipe == libc::SIG_IGN, Relaxed);
    for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
        was_closed.store(descriptor_flags(descriptor).is_none(), Relaxed);
    }
}

/// A descriptor's flags, of which `FD_CLOEXEC` is the only one. `None` if the descriptor is closed.
fn descriptor_flags(descriptor: c_int) -> Option<c_int> {
    // SAFETY: the call takes only numbers, and changes nothing.
    let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFD) };
    (flags >= 0).then_some(flags)
}

/// Undoes the changes of Rust's runtime.
///
/// # Safety
/// The caller is a child between `fork` and `exec`, since the standard descriptors may be closed.
pub unsafe fn restore() {
    if IGNORES_SIGPIPE.load(Relaxed) {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    }
    for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
        if was_closed.load(Relaxed) {
            // SAFETY: the caller has no more use for the descriptor.
            unsafe { libc::close(descriptor) };
        }
    }
}

/// The numbers of this process's open descriptors.
fn open_descriptors() -> Vec<c_int> {
    let Ok(entries) = std::fs::read_dir("/proc/self/fd") else { return Vec::new() };
    entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Closes every descriptor but those in `kept`.
///
/// # Safety
/// Nothing uses or closes the other descriptors afterwards.
pub unsafe fn close_all_but(kept: &[c_int]) {
    for descriptor in open_descriptors() {
        if !kept.contains(&descriptor) {
            // SAFETY: the caller has no more use for the descriptor.
            unsafe { libc::close(descriptor) };
        }
    }
}

/// Gives up every inherited descriptor but standard error. Standard input and output become `/dev/null`.
///
/// The launcher's `PMI_FD` stays too: once that closes, it kills this process before the trace is finished.
pub fn release_descriptors() {
    let pmi_descriptor = std::env::var("PMI_FD").ok().and_then(|number| number.parse().ok());
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return };
    for descriptor in open_descriptors() {
        match descriptor {
            libc::STDIN_FILENO | libc::STDOUT_FILENO => {
                // SAFETY: the call takes only numbers, and the descriptor stays open.
                unsafe { libc::dup2(null.as_raw_fd(), descriptor) };
            }
            libc::STDERR_FILENO => {}
            _ if Some(descriptor) == pmi_descriptor => {}
            _ if descriptor_flags(descriptor) == Some(0) => {
                // SAFETY: each descriptor that Rust owns is close-on-exec, and this one is not.
                unsafe { libc::close(descriptor) };
            }
            _ => {}
        }
    }
}

/// Has the system show this process as `name`, followed by only the last `kept` of its arguments.
///
/// # Safety
/// Nothing reads the process's arguments, as `std::env::args` does, during the call or after it.
pub unsafe fn rename_process(name: &CStr, kept: usize) {
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    // The arguments lie one after another, so the name may run on from one into the next.
    let mut name_bytes = name.to_bytes().iter().copied();
    let overwritten = ARGUMENT_COUNT.load(Relaxed).saturating_sub(kept);
    for index in 0..overwritten {
        // SAFETY: the kernel made the arguments, which are writable C strings, and nothing else uses them.
        let argument = unsafe {
            let start = ARGUMENTS.load(Relaxed).add(index).read();
            std::slice::from_raw_parts_mut(start.cast::<u8>(), libc::strlen(start) + 1)
        };
        argument.fill_with(|| name_bytes.next().unwrap_or(0));
    }
}
