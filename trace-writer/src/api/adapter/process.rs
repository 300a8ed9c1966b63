//! What adapters ask and say about the whole process.

use trace_core::meta::Definition;

use crate::api::recorder::{is_recorder, recorder};
use crate::config::Config;
use crate::session;
use crate::thread::forwarding::Borrowed;
use crate::thread::guest::{as_guest_without_heap, within_guest};
use crate::thread::process::{launch, start_session};
use crate::thread::room;

/// The process's options.
pub fn config() -> Option<&'static Config> {
    within_guest(|guest| &launch(guest).config)
}

/// Writes a definition into the trace.
pub fn define(definition: &impl Definition) {
    within_guest(|guest| {
        if let Some(session) = start_session(guest) {
            session.recording.output().define(definition);
        }
    });
}

/// Gives the process the rank that MPI says it has.
pub fn set_rank(rank: u32, world_size: u32) {
    within_guest(|guest| {
        if let Some(session) = start_session(guest) {
            session.recording.set_rank(rank, world_size);
        }
    });
}

/// Names the track of the thread with this id, now or when it gets one.
pub fn name_thread(system_id: u64, name: &[u8]) {
    (recorder().name_thread)(system_id, Borrowed::new(name));
}

/// Starts the writer thread, from a thread that is known to be outside the allocator.
pub fn start_writer() {
    if is_recorder() {
        room::attach_and_run(|thread| thread.session().start_writer_thread());
    }
}

/// Runs the program's own code, which may record and may fork, while the process has no writer thread.
///
/// The calling thread must be outside the allocator.
pub fn while_writer_is_away<R>(program: impl FnOnce() -> R) -> R {
    session::hold_back_writer_thread(true);
    if let Some(session) = session::own() {
        // The thread ends here, and is held back from starting again.
        as_guest_without_heap(|_| session.without_writer_thread(|| {}));
    }
    let result = program();
    session::hold_back_writer_thread(false);
    if let Some(session) = session::own() {
        as_guest_without_heap(|_| session.restart_writer_thread());
    }
    result
}
