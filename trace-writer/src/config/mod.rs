//! What a process learns from its environment before it records: its options, its rank, its run and its name.

pub mod ancestry;
pub mod identity;
pub mod launch;
pub mod launchers;
pub mod options;
pub mod run_id;
pub mod sampler;
pub mod secrets;

pub use options::{Config, Filter, Mode};
