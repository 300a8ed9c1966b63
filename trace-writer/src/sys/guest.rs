//! Working inside another program without its noticing.

use std::ffi::{CStr, CString, c_int};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use trace_core::text::printable;

const CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// Proof that the thread is inside [`run`], where it is safe to allocate and to take our locks.
pub struct Guest(PhantomData<*const ()>);

impl Guest {
    /// # Safety
    /// The thread is inside [`run`], and stays there while the result lives.
    pub(crate) unsafe fn assume() -> Self {
        Self(PhantomData)
    }
}

/// Runs `work` and then `after`, with signals blocked, cancellation put off and `errno` kept. A panic
/// in `work` stops here.
pub fn run<R>(work: impl FnOnce(&Guest) -> R, after: impl FnOnce()) -> Option<R> {
    let mut cancel = 0;
    // SAFETY: all pointers are to locals or to this thread's `errno`, and zeros are a valid set.
    let (errno, signals) = unsafe {
        let (mut all, mut old) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut old);
        pthread_setcancelstate(CANCEL_DISABLE, &mut cancel);
        (*libc::__errno_location(), old)
    };
    let result = catch_unwind(AssertUnwindSafe(|| work(&Guest(PhantomData)))).ok();
    after();
    // SAFETY: as above.
    unsafe {
        *libc::__errno_location() = errno;
        pthread_setcancelstate(cancel, &mut cancel);
        libc::pthread_sigmask(libc::SIG_SETMASK, &signals, ptr::null_mut());
    }
    result
}

/// About where the calling function's frame is.
#[inline(always)]
pub fn stack_position() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

/// Whether the thread may be in a signal handler that interrupted the frame at `position`.
pub fn may_be_in_handler(position: usize) -> bool {
    /// The kernel puts more than this between the two. Our own frames take less.
    const SIGNAL_FRAME: usize = 768;
    // SAFETY: zeros are a valid `stack_t`, and the call only fills it in.
    let on_other_stack = || unsafe {
        let mut stack: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack) != 0 || stack.ss_flags & libc::SS_ONSTACK != 0
    };
    stack_position() + SIGNAL_FRAME < position || on_other_stack()
}

/// Locks, even after a panic: carrying on does the host less harm than a second one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes one line to standard error, unless that would raise SIGPIPE or SIGXFSZ.
pub fn say(text: &str) {
    let line = format!("rtrace: {}\n", printable(text));
    let mut poll = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointers are to locals of the stated lengths, and zeros are a valid `stat`.
    unsafe {
        let mut stat: libc::stat = std::mem::zeroed();
        libc::fstat(poll.fd, &mut stat);
        let is_file = stat.st_mode & libc::S_IFMT == libc::S_IFREG;
        let fits =
            !is_file || super::files::check_size_limit(stat.st_size as u64 + line.len() as u64).is_ok();
        if fits && libc::poll(&mut poll, 1, 100) == 1 && poll.revents == libc::POLLOUT {
            libc::write(poll.fd, line.as_ptr().cast(), line.len());
        }
    }
}

/// An environment variable that is set and not empty.
///
/// The standard library's way takes a lock, which a forked child could find held for ever.
pub fn variable(name: &str) -> Option<Vec<u8>> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string, and the value is copied at once.
    let value = unsafe {
        libc::getenv(name.as_ptr()).as_ref().map(|value| CStr::from_ptr(value).to_bytes().to_vec())
    };
    value.filter(|value| !value.is_empty())
}
