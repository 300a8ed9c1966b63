//! How a training job spends its steps: in compute, in communication, in both, or idle, and why.
//!
//! A *trainer* is one device of one process, or the main thread of a process that trains without one. `host` reads a
//! process's threads, and `device` its streams. `trainer` makes sets of time from those, which `summary` measures.

mod device;
mod host;
mod summary;
mod times;
mod trainer;

pub(crate) use host::{HostWait, inferred_waits};
pub use summary::{CollectiveUse, StepTimes, Straggler, Training};
pub use times::{Activity, Times};
pub(crate) use trainer::{Trainer, TrainingProcess, training_processes};
