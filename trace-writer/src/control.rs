//! Steering the recording, and asking about it.
//!
//! Each public function goes through the table of the copy that records for the process, and so
//! reaches that copy's function of the same name in [`local`].

use crate::config::Mode;
use crate::{ENABLED, adapter, forward};

/// Names the calling thread's track.
#[inline(always)]
pub fn thread_name(name: &str) {
    if ENABLED {
        adapter::thread_name(name.as_bytes());
    }
}

/// Moves all that any thread has recorded into the trace and the time table, before returning.
///
/// A trace loses nothing without it. It is for reading the files of a process that is still running.
#[inline(always)]
pub fn flush() {
    if ENABLED {
        (forward::recorder().flush)();
    }
}

/// Stops all threads from recording new regions, and returns whether that was so already.
///
/// A region is recorded, whole, if it is entered while recording is on.
#[inline(always)]
pub fn pause() -> bool {
    ENABLED && (forward::recorder().set_paused)(true)
}

/// Ends a pause, and returns whether there was one.
#[inline(always)]
pub fn resume() -> bool {
    ENABLED && (forward::recorder().set_paused)(false)
}

/// Whether the calling thread is recording now.
#[inline(always)]
pub fn is_recording() -> bool {
    ENABLED && (forward::recorder().is_recording)()
}

/// What the process keeps of its regions.
#[inline(always)]
pub fn mode() -> Mode {
    if ENABLED { Mode::from_code((forward::recorder().mode)()) } else { Mode::Off }
}

/// How the names of the process's files start: the `prefix` option, or else the program's name.
#[inline(always)]
pub fn prefix() -> &'static str {
    if ENABLED { adapter::prefix().to_str().unwrap_or_default() } else { "" }
}

/// The seconds that the calling thread spent in its last recorded call of this region, or 0.
#[inline(always)]
pub fn last_time(name: &str) -> f64 {
    if ENABLED { adapter::last_time(name.as_bytes()) } else { 0.0 }
}

pub(crate) mod local {
    use std::ffi::c_char;

    use trace_core::text::name_from_bytes;

    use crate::forward::Borrowed;
    use crate::launch::Launch;
    use crate::producer::{self, as_guest};
    use crate::session::{self, Session};
    use crate::{adapter, gate, names};

    fn launch() -> Option<&'static Launch> {
        Launch::if_read().or_else(|| producer::within_guest(Launch::get))
    }

    pub extern "C" fn thread_name(name: Borrowed<u8>) {
        producer::with_thread(true, |thread| thread.rename(name_from_bytes(name.items())));
    }

    pub extern "C" fn name_thread(system_id: u64, name: Borrowed<u8>) {
        as_guest(|guest| {
            session::start(guest).map(|session| session.name_thread(system_id, name_from_bytes(name.items())))
        });
    }

    pub extern "C" fn flush() {
        producer::end_loop();
        as_guest(|_| session::current().into_iter().for_each(Session::flush));
    }

    pub extern "C" fn set_paused(paused: bool) -> bool {
        // The options may start it paused, which must come first.
        launch();
        if paused && !gate::is_paused() {
            adapter::tracer_region("rtrace: pause").mark();
        }
        let was = gate::set_paused(paused);
        if was && !paused {
            adapter::tracer_region("rtrace: resume").mark();
        }
        was
    }

    pub extern "C" fn is_recording() -> bool {
        let admitted = producer::has_recorded() || launch().is_some_and(Launch::admits_thread);
        admitted && !gate::is_paused() && !session::has_stopped()
    }

    pub extern "C" fn mode() -> u32 {
        launch().map_or(0, |launch| launch.config.mode() as u32)
    }

    pub extern "C" fn prefix() -> *const c_char {
        launch().map_or(c"", |launch| &launch.prefix).as_ptr()
    }

    pub extern "C" fn last_ns(name: Borrowed<u8>) -> u64 {
        let Some(name) = names::known(name.items()) else { return 0 };
        producer::with_thread(false, |thread| thread.last_ns(name)).unwrap_or(0)
    }
}
