//! The flags that several commands share. A command's own flags are beside it in `commands`.
//!
//! The doc comment of a flag is its text in `--help`.

mod format;
mod mpi;
mod percent;
mod run;
mod scope;

pub use format::{Format, FormatArgs};
pub use mpi::MpiArgs;
pub use percent::parse_percent;
pub use run::{OnlyTimeTables, RunArgs, index_cache, require_events};
pub use scope::ScopeArgs;
