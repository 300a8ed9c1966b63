//! Other tools' traces in, and ours out.
//!
//! An import writes a `.rtrace` file into the user's cache, so every command and the viewer have only that
//! format to read. An export reads a whole run; a piece of one is cut into a `.rtrace` file first.
//!
//! This crate opens no run for its callers. `trace_source::open` does, with [`Imports`] as its first step.

mod cut;
mod error;
mod export;
mod import;
mod otf2;
mod progress;
mod run_facts;
mod sink;

pub use error::Error;
pub use export::{convert, leaves_out_samples};
pub use import::{Imports, is_named_like_a_trace};
pub use progress::Progress;
