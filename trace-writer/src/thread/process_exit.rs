//! What the calling thread does as its process exits or changes its namespaces.

use super::guest::as_guest_without_heap;
use super::held_leave::end_loop;
use crate::session;

/// Finishes the trace. It runs when the process exits, with its status if that is known.
pub fn finish_trace(status: Option<i32>) {
    let Some(session) = session::own() else { return };
    end_loop();
    as_guest_without_heap(|_| session.recording.finish(status));
}

/// Runs `act` while this process has no writer thread. Does not run it if there is no need to end one.
pub(super) fn without_writer_thread(act: &mut dyn FnMut()) {
    let Some(session) = session::own() else { return };
    as_guest_without_heap(|_| session.without_writer_thread(act));
}
