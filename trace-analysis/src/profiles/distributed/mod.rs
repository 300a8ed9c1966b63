//! Profiles that many processes make together, each from its share of a run's ranks.
//!
//! The processes that analyse are called *peers*, to tell them from the processes that were traced. Every peer
//! calls [`Share::distribute`], and then the same methods in the same order.

mod plan;
mod share;

pub use plan::{Hooks, ProcessInfo};
pub use share::Share;
