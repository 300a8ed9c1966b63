//! The files that a process writes, and what goes into them: names, times and totals.
//!
//! Nothing here knows of threads or of the slots in a ring's memory.

pub mod clock;
pub mod flight_recorder;
mod name_ids;
pub mod names;
pub mod notices;
pub mod ring_file;
mod shared_trace;
pub mod time_table;
pub mod totals;
mod trace_file;
mod trace_output;

pub use trace_output::Output;
