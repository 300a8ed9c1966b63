//! Telling the user something, on the program's standard error.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::text::printable;

use super::{errno, files};

/// A line is given up if standard error cannot take it within this time.
const PATIENCE_MS: c_int = 100;

/// In a program that starts without a standard error, descriptor 2 becomes one of its own files.
static WAS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Notes whether the process has a standard error. It is called as the process starts.
pub fn note_whether_open() {
    let saved_errno = errno::get();
    // SAFETY: the call takes only numbers.
    let flags = unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) };
    WAS_CLOSED.store(flags < 0, Relaxed);
    errno::set(saved_errno);
}

/// Writes one line to standard error, unless that would raise SIGPIPE or SIGXFSZ.
pub fn say(text: &str) {
    write_line(&format!("rtrace: {}\n", printable(text)));
}

/// Writes a line that is ready, and allocates nothing.
pub fn write_line(line: &str) {
    if WAS_CLOSED.load(Relaxed) || !fits_size_limit(line) || !becomes_writable() {
        return;
    }
    // SAFETY: the pointer and the length are those of `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

/// Whether `line` can be added without SIGXFSZ, which only a plain file can raise.
fn fits_size_limit(line: &str) -> bool {
    // SAFETY: zeros are a valid `stat`.
    let mut about: libc::stat = unsafe { std::mem::zeroed() };
    // SAFETY: the call only fills in the local.
    unsafe { libc::fstat(libc::STDERR_FILENO, &mut about) };
    let is_plain_file = about.st_mode & libc::S_IFMT == libc::S_IFREG;
    !is_plain_file || files::check_size_limit(about.st_size as u64 + line.len() as u64).is_ok()
}

/// Waits until standard error can be written to. A pipe with no reader never can.
fn becomes_writable() -> bool {
    let mut wanted = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one local.
    let ready = unsafe { libc::poll(&mut wanted, 1, PATIENCE_MS) };
    ready == 1 && wanted.revents == libc::POLLOUT
}
