//! Steering the recording, and asking about it.
//!
//! Each function goes through the table of the copy of the writer that records for the process, and so
//! reaches that copy's function in `api/recorder/control.rs`.

use std::ffi::CStr;

use super::enabled::ENABLED;
use super::recorder::recorder;
pub use crate::config::Mode;
use crate::sys::time::seconds_from_ns;
use crate::thread::forwarding::Borrowed;

/// Names the calling thread's track.
#[inline(always)]
pub fn thread_name(name: &str) {
    if ENABLED {
        thread_name_from_bytes(name.as_bytes());
    }
}

/// Moves all that any thread has recorded into the trace and the time table, before returning.
///
/// A trace loses nothing without this call. It is for reading the files of a process that is still running.
#[inline(always)]
pub fn flush() {
    if ENABLED {
        (recorder().flush)();
    }
}

/// Stops all threads from recording new regions, and returns whether that was so already.
///
/// A region is recorded, whole, if it is entered while recording is on.
#[inline(always)]
pub fn pause() -> bool {
    ENABLED && (recorder().set_paused)(true)
}

/// Ends a pause, and returns whether there was one.
#[inline(always)]
pub fn resume() -> bool {
    ENABLED && (recorder().set_paused)(false)
}

/// Whether the calling thread is recording now.
#[inline(always)]
pub fn is_recording() -> bool {
    ENABLED && (recorder().is_recording)()
}

/// What the process keeps of its regions.
#[inline(always)]
pub fn mode() -> Mode {
    if ENABLED { Mode::from_code((recorder().mode)()) } else { Mode::Off }
}

/// How the names of the process's files start: the `prefix` option, or else the program's name.
#[inline(always)]
pub fn prefix() -> &'static str {
    if ENABLED { prefix_for_c().to_str().unwrap_or_default() } else { "" }
}

/// The seconds that the calling thread spent in its last recorded call of this region, or 0.
#[inline(always)]
pub fn last_time(name: &str) -> f64 {
    if ENABLED { last_time_of_bytes(name.as_bytes()) } else { 0.0 }
}

/// Names the calling thread's track, with a name that need not be UTF-8.
pub fn thread_name_from_bytes(name: &[u8]) {
    (recorder().thread_name)(Borrowed::new(name));
}

/// How the names of the process's files start, as a C string.
pub fn prefix_for_c() -> &'static CStr {
    (recorder().prefix)().text()
}

/// The seconds in the calling thread's last recorded call of a region whose name need not be UTF-8, or 0.
pub fn last_time_of_bytes(name: &[u8]) -> f64 {
    seconds_from_ns((recorder().last_ns)(Borrowed::new(name)))
}
