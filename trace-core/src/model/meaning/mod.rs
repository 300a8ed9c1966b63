//! What a region means: the programming model that it belongs to, and the part that it plays there.
//!
//! An adapter or importer gives each name a [`Meaning`], and the trace stores it. Analyses and exports ask
//! for that meaning and never look at a name's text. [`classify`] serves files that store none.

mod classify;
mod kinds;

pub use classify::{annotation, classify, device_call, device_kernel, group_collective, mpi_call};
pub use kinds::{Collective, Meaning, Paradigm, Role};
