//! The documents of `rtrace report`. They hold the pages and tables that the other commands print.
//!
//! Every list in a document has a limit, so that its size does not grow with the run's.

mod accounts;
mod findings;
mod profiles;
mod run;
mod scaling;

pub use run::{RunResults, Timeline, run};
pub use scaling::{MOST_RUNS, StudiedRun, scaling};
