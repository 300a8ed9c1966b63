//! The calls into the C library and the processor, each behind a safe function.
#![allow(unsafe_code)]

pub mod exit;
pub mod files;
pub mod fork;
pub mod guest;
pub mod library;
pub mod time;

use std::ffi::{CStr, c_void};

/// The system's id for the calling thread.
pub fn thread_id() -> u64 {
    // SAFETY: it takes no argument and cannot fail. The C library has no wrapper before 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

/// Starts a thread of ours, which nobody joins, and says whether it did. It inherits the signal mask.
///
/// The standard library's way takes the loader's lock, which a library's constructor may be holding
/// while it waits for the calling thread.
pub fn spawn<F: FnOnce() + Send + 'static>(name: &'static CStr, work: F) -> bool {
    extern "C" fn run<F: FnOnce()>(argument: *mut c_void) -> *mut c_void {
        // SAFETY: the argument is the box from below, and the name is a short C string.
        let work = unsafe {
            let (name, work) = *Box::from_raw(argument.cast::<(&CStr, F)>());
            libc::prctl(libc::PR_SET_NAME, name.as_ptr());
            work
        };
        crate::producer::as_guest(|_| work());
        std::ptr::null_mut()
    }
    let (argument, mut thread) = (Box::into_raw(Box::new((name, work))), 0);
    // SAFETY: the pointers are to a local and to the box, which the thread takes over if it starts.
    unsafe {
        let started = libc::pthread_create(&mut thread, std::ptr::null(), run::<F>, argument.cast()) == 0;
        if started {
            libc::pthread_detach(thread);
        } else {
            drop(Box::from_raw(argument));
        }
        started
    }
}
