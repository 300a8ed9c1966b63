//! Writing traces from traces: sealing one file in place, adding samples and names to it, and merging many files.

mod fold;
mod journals;
mod merge;
mod rename;
mod seal;

pub use fold::Folding;
pub use journals::{Journals, write_empty_trace};
pub use merge::merge;
pub use rename::rename_addresses;
pub use seal::{seal, seal_with};
