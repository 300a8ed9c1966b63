//! Steering this copy's recording, and answering questions about it.

use trace_core::Meaning;
use trace_core::samples::{PAUSE_MARK, RESUME_MARK};
use trace_core::text::name_from_bytes;

use crate::api::region::tracer_region;
use crate::config::Mode;
use crate::config::launch::Launch;
use crate::output::names;
use crate::session::{self, slow_path_flags};
use crate::thread::forwarding::{Borrowed, HAS_ADDITIONS, StaticText};
use crate::thread::guest::{as_guest, with_attached_thread};
use crate::thread::process::{launch_from_anywhere, start_session};
use crate::thread::{held_leave, local, room};

/// Names the calling thread's track.
pub extern "C" fn thread_name(name: Borrowed<u8>) {
    room::attach_and_run(|thread| thread.rename(name_from_bytes(name.items())));
}

/// Names the track of the thread with this id, now or when it gets one.
pub extern "C" fn name_thread(system_id: u64, name: Borrowed<u8>) {
    as_guest(|guest| {
        let Some(session) = start_session(guest) else { return };
        let recording = &session.recording;
        recording.threads.name_thread(recording.output(), system_id, name_from_bytes(name.items()));
    });
}

/// Moves all that has been recorded into the files.
pub extern "C" fn flush() {
    held_leave::end_loop();
    as_guest(|_| {
        if let Some(session) = session::current() {
            session.recording.flush();
        }
    });
}

/// Pauses or resumes the process, with a mark if that is a change. Returns whether it was paused before.
pub extern "C" fn set_paused(paused: bool) -> bool {
    // The options may start the process paused, which must come first.
    launch_from_anywhere();
    if paused && !slow_path_flags::is_paused() {
        tracer_region(PAUSE_MARK).mark();
    }
    let was_paused = slow_path_flags::set_paused(paused);
    if was_paused && !paused {
        tracer_region(RESUME_MARK).mark();
    }
    was_paused
}

/// Whether the calling thread is recording now.
pub extern "C" fn is_recording() -> bool {
    let is_admitted = local::has_recorded() || launch_from_anywhere().is_some_and(Launch::admits_thread);
    is_admitted && !slow_path_flags::is_paused() && !session::has_stopped()
}

/// The process's [`Mode`], as a number, with [`HAS_ADDITIONS`] set.
pub extern "C" fn mode() -> u32 {
    launch_from_anywhere().map_or(Mode::Off, |launch| launch.config.mode()) as u32 | HAS_ADDITIONS
}

/// How the names of the process's files start.
pub extern "C" fn prefix() -> StaticText {
    StaticText::new(launch_from_anywhere().map_or(c"", |launch| &launch.prefix))
}

/// The length of the calling thread's last recorded call of a region, or 0.
pub extern "C" fn last_ns(name: Borrowed<u8>) -> u64 {
    let Some(id) = names::find(name.items(), Meaning::USER) else { return 0 };
    with_attached_thread(|thread| thread.last_ns(id)).unwrap_or(0)
}
