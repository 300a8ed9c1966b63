//! Records a running program into a `.rtrace` file.
//!
//! ```no_run
//! fn step(level: usize, residual: f64) {
//!     trace_writer::function!();
//!     trace_writer::scope!("level", level);
//!     trace_writer::counter!("residual", residual);
//! }
//! ```
//!
//! There is nothing to set up or shut down. The first event creates the trace, in the current
//! directory or in `$RTRACE_OUTPUT`, and the process's exit finishes it. An event costs one reading
//! of the cycle counter and one 16-byte store, takes no lock and allocates nothing. Once the call
//! has returned, the event survives `kill -9`. The `RTRACE` variable holds the options.
//!
//! The `disable` feature makes every macro leave no code. The `tracing` feature adds `Layer`, and
//! `cudarc` adds [`stream_scope!`].

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("rtrace records on 64-bit little-endian Linux only");

#[doc(hidden)]
pub mod adapter;
mod clock;
mod config;
mod control;
mod cuda;
mod forward;
mod gate;
mod handover;
mod identity;
mod launch;
#[cfg(feature = "tracing")]
mod layer;
mod macros;
mod names;
mod producer;
mod queues;
mod region;
mod rings;
mod session;
mod sieve;
mod sink;
mod sys;
mod table;
mod tally;
mod thread;
mod timers;
mod times;
mod track;
mod work;

pub use config::Mode;
pub use control::{flush, is_recording, last_time, mode, pause, prefix, resume, thread_name};
#[cfg(feature = "cudarc")]
pub use cuda::regions::StreamScope;
#[cfg(feature = "tracing")]
pub use layer::Layer;
pub use region::{Region, Scope, Value};
#[doc(hidden)]
pub use region::{Site, function_around};
pub use timers::{NoSuchTimer, Timer, cpu_time, wall_time};
pub use work::AsyncScope;

#[doc(hidden)]
pub const ENABLED: bool = !cfg!(feature = "disable");
