//! One page for each result: which tables people see, how much of each, and the sentences around them.
//!
//! The functions whose names end in `_notes` give the lines that go with a result on standard error, in any format.

mod devices;
mod diff;
mod files;
mod filter;
mod functions;
mod locks;
mod profile;
mod stuck;
mod summary;
mod tree;
mod tree_rows;
mod waits;

pub use devices::{devices, devices_notes};
pub use diff::{diff, diff_notes, regression_notes};
pub use files::files;
pub use filter::filter_suggestion_notes;
pub use functions::{functions, functions_notes, lines};
pub use locks::locks;
pub use profile::{callers, profile};
pub use stuck::stuck;
pub use summary::{summary, verification};
pub use tree::{tree, tree_notes};
pub(crate) use waits::add_training;
pub use waits::{AnalysisPageOptions, analysis, analysis_notes};
