//! Records a running program into a `.rtrace` file.
//!
//! ```no_run
//! fn step(residual: f64) {
//!     trace_writer::scope!("step");
//!     trace_writer::counter!("residual", residual);
//! }
//! ```
//!
//! There is nothing to set up or shut down. The first event creates the trace, in the current
//! directory or in `$RTRACE_OUTPUT`, and the process's exit finishes it. An event costs one reading
//! of the cycle counter and one 16-byte store, takes no lock and allocates nothing. Once the call
//! has returned, the event survives `kill -9`.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("rtrace records on 64-bit little-endian Linux only");

#[doc(hidden)]
pub mod adapter;
mod clock;
mod config;
mod forward;
mod identity;
mod names;
mod producer;
mod region;
mod rings;
mod session;
mod sink;
mod sys;
mod table;
mod thread;
mod track;

#[doc(hidden)]
pub use region::Site;
pub use region::{Region, Scope};

/// Names the calling thread's track.
pub fn thread_name(name: &str) {
    adapter::thread_name(name.as_bytes());
}

/// Moves all that any thread has recorded into the trace, before returning.
///
/// Nothing is lost without it. It is for reading the trace of a process that is still running.
pub fn flush() {
    producer::as_guest(|guest| match forward::host(guest) {
        Some(host) => host.flush(),
        None => session::current().into_iter().for_each(session::Session::flush),
    });
}

/// Records a region from here to the end of the enclosing block, also if that ends in a panic.
///
/// The name is a constant; [`Region::named`] takes any other. It costs two events.
#[macro_export]
macro_rules! scope {
    ($name:expr) => {
        let _scope = $crate::region_here!($name).scope();
    };
}

/// Enters a region, which lasts until [`end!`] is given the same name on the same thread.
#[macro_export]
macro_rules! start {
    ($name:expr) => {
        $crate::region_here!($name).start()
    };
}

/// Leaves a region. Any that were entered inside it and are still open end here too.
#[macro_export]
macro_rules! end {
    ($name:expr) => {
        $crate::region_here!($name).end()
    };
}

/// Records an instant.
#[macro_export]
macro_rules! mark {
    ($name:expr) => {
        $crate::region_here!($name).mark()
    };
}

/// Records a counter's new value, an `f64`.
#[macro_export]
macro_rules! counter {
    ($name:expr, $value:expr) => {
        $crate::region_here!($name).counter($value)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! region_here {
    ($name:expr) => {{
        static RTRACE_SITE: $crate::Site = $crate::Site::new($name, ::core::file!(), ::core::line!());
        RTRACE_SITE.region()
    }};
}
