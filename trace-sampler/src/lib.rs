//! Call-stack samples and thread states of other processes, from Linux's perf events.
//!
//! ```text
//! kernel -> rings -> records, in time order -> processes and threads -> the sampler's file
//!                                                  \-> unwinder -> paths -^
//! ```
//!
//! | Module | Its job |
//! |---|---|
//! | `perf` | Opening the events, and reading their rings |
//! | `unwind` | From a copy of a stack to addresses in binaries |
//! | `python` | Reading CPython's frames at each sample, and merging them with the native ones |
//! | `states` | From context switches, or the scheduler's totals, to slices of a thread's states |
//! | `tracking` | Following forks, execs and exits, and writing what each process did |
//! | `sampler` | The loop that drives them |
//!
//! The sampler runs in a process of its own. It sends the program no signal and never stops it, so nothing that goes
//! wrong here can harm the program.

mod perf;
mod procfs;
mod python;
mod sampler;
mod settings;
mod states;
mod tracking;
mod unwind;

pub use perf::{Counter, Refusal, Start, UnknownCounter};
pub use sampler::{Sampler, probe, usable_counters};
pub use settings::Settings;
