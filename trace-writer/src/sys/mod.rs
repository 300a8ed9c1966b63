//! The calls into the C library and the processor, each behind a safe function.
#![allow(unsafe_code)]

pub mod exit;
pub mod files;
pub mod fork;
pub mod guest;
pub mod time;

pub fn thread_id() -> u64 {
    // SAFETY: it takes no argument and cannot fail. The C library has no wrapper before 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}
