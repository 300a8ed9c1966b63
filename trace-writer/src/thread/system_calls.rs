//! Recording a program's calls on files and its waits.
//!
//! Such a call may come from a signal handler that has interrupted `malloc`, or from the allocator itself. So its events
//! never start the writer thread, and a program that has no others keeps its number of threads.

use super::guest::as_guest;
use super::local::with_local;
use super::state::ThreadState;
use crate::session;

/// Runs `record`, whose events and names start no writer thread.
#[inline]
pub fn as_system_call<R>(record: impl FnOnce() -> R) -> R {
    let was_in_system_call = with_local(|local| local.is_in_system_call.replace(true));
    let result = record();
    with_local(|local| local.is_in_system_call.set(was_in_system_call));
    result
}

/// Starts the writer thread, if the calling thread has a track and is about to record anything but a system call.
pub(super) fn want_writer_thread() {
    let is_wanted = with_local(|local| local.cursor.get().is_attached() && !local.is_in_system_call.get());
    if is_wanted && let Some(session) = session::current() {
        session.want_writer_thread();
    }
}

/// Whether an event of the calling thread would be recorded now, as far as its state tells.
#[inline]
pub fn can_record() -> bool {
    let state = with_local(|local| local.state.get());
    state.is_between_events() || state == ThreadState::HoldingLeave
}

/// Whether the calling thread is in rtrace's own code, whose calls are not the program's.
#[inline]
pub fn is_guest() -> bool {
    with_local(|local| local.state.get() == ThreadState::Guest)
}

/// A number that changes with each event of the calling thread.
#[inline]
pub fn event_position() -> u64 {
    with_local(|local| local.cursor.get().head())
}

/// Whether the process has begun a trace.
#[inline]
pub fn has_trace() -> bool {
    session::current().is_some()
}

/// Whether the process has a trace, and has recorded only system calls in it.
pub fn has_only_system_calls() -> bool {
    session::own().is_some_and(|session| !session.wants_writer_thread())
}

/// Reads the clocks side by side, as a writer thread would from time to time. The times in a killed process's rings
/// are converted by the last such reading.
pub fn read_clock() {
    if let Some(session) = session::current() {
        as_guest(|_| session.recording.pipeline.read_clock());
    }
}
