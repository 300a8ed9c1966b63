//! Programs that are built with `-finstrument-functions`, whose every function calls a hook as it starts and ends.
//!
//! A function is named at its first call, on the calling thread. That way its name is in the trace
//! before its first event, whatever then happens to the process, the library or the binary.

mod frames;
mod homonyms;
mod hooks;
mod known_functions;
pub mod missed_exits;
mod naming;
