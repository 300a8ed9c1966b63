//! Recording what belongs on no thread's own track.

use trace_core::format::ring::Slot;
use trace_core::{NameId, TrackKind, meta};

use super::control::is_recording;
use crate::api::region::Region;
use crate::session::{self, ASYNC_TRACK_NAME, Recording, TrackKey};
use crate::sys::lock::lock;
use crate::sys::time;
use crate::thread::forwarding::Borrowed;
use crate::thread::guest::within_guest;
use crate::thread::process::start_session;

/// Runs `act` as a guest on the process's recording, begun now if need be, unless that has stopped.
fn with_recording<R>(act: impl FnOnce(&Recording) -> R) -> Option<R> {
    within_guest(|guest| {
        let session = start_session(guest)?;
        if session.is_stopped() { None } else { Some(act(&session.recording)) }
    })?
}

/// Records one event, with those that describe it, on the track `key`.
pub extern "C" fn submit(key: &TrackKey, slots: Borrowed<Slot>) {
    with_recording(|recording| lock(&recording.queues).submit(&recording.pipeline, *key, slots.items()));
}

/// Leaves a sentence in the trace.
pub extern "C" fn note(text: Borrowed<u8>) {
    with_recording(|recording| {
        let text = String::from_utf8_lossy(text.items()).into();
        recording.output().define(&meta::Note { flags: 0, text });
    });
}

/// Begins an asynchronous region, and returns its handle, or 0 if it is not recorded.
pub extern "C" fn begin_async(name: u32) -> u64 {
    if !is_recording() {
        return 0;
    }
    with_recording(|recording| lock(&recording.queues).begin_async(NameId(name))).unwrap_or(0)
}

/// Ends the asynchronous region with this handle.
pub extern "C" fn end_async(handle: u64) {
    let end = time::monotonic_ns();
    // A forked child has handles of its own, and may be given its parent's.
    if session::current().is_none() {
        return;
    }
    let key = TrackKey::for_process(TrackKind::Async, Region::named(ASYNC_TRACK_NAME).0);
    with_recording(|recording| lock(&recording.queues).end_async(&recording.pipeline, key, handle, end));
}
