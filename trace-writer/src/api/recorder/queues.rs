//! Recording what belongs on no thread's own track.

use trace_core::format::ring::Slot;
use trace_core::{NameId, TrackKind, meta};

use super::control::is_recording;
use crate::api::region::Region;
use crate::buffer::slots::details_in;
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
    with_recording(|recording| lock(&recording.queues).begin_async(NameId(name), time::monotonic_ns()))
        .unwrap_or(0)
}

/// Like [`begin_async`], for a region that began at `start_ns`, when the caller found that it was recording.
pub extern "C" fn begin_async_at(name: u32, start_ns: u64) -> u64 {
    with_recording(|recording| lock(&recording.queues).begin_async(NameId(name), start_ns)).unwrap_or(0)
}

/// Gives attributes to the asynchronous region with this handle.
pub extern "C" fn attach_to_async(handle: u64, attributes: Borrowed<Slot>) {
    if session::current().is_none() {
        return;
    }
    with_recording(|recording| {
        lock(&recording.queues).attach_to_async(handle, &details_in(attributes.items()));
    });
}

/// Ends the asynchronous region with this handle.
pub extern "C" fn end_async(handle: u64) {
    end_async_at(handle, time::monotonic_ns(), Borrowed::new(&[]));
}

/// Gives its last attributes to the asynchronous region with this handle, and ends it at `end_ns`.
pub extern "C" fn end_async_at(handle: u64, end_ns: u64, attributes: Borrowed<Slot>) {
    // A forked child has handles of its own, and may be given its parent's.
    if session::current().is_none() {
        return;
    }
    let key = TrackKey::for_process(TrackKind::Async, Region::named(ASYNC_TRACK_NAME).0);
    with_recording(|recording| {
        let attributes = details_in(attributes.items());
        let mut queues = lock(&recording.queues);
        queues.attach_to_async(handle, &attributes);
        queues.end_async(&recording.pipeline, key, handle, end_ns);
    });
}
