//! Calls on files and waits for locks, by wrapping the C library's functions.
//!
//! These wrappers are in every process under `rtrace record`, and may be called from a signal handler, a `vfork` child or
//! an allocator. So they keep `errno`, call no `malloc`, start no thread, and take locks only as guests.
#![allow(unsafe_code)]

// What files and locks share.
mod clock;
mod process;
mod span;

mod files;
mod locks;

// The wrapping itself, and the calls that end a process or jump out of a wrapper.
mod lifecycle;
mod wrapping;
