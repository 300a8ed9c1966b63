//! Everything that reads a trace. The window's thread only asks, and collects the answers later.
//!
//! [`Queries`] caches the answers to quick questions, such as tiles, and [`Analyses`] the results of long ones.
//! Each frame asks for all that it wants. What the next frame does not ask for again is dropped or cancelled.

mod analyses;
mod loading;
mod queries;
mod task;
mod workers;

pub use analyses::Analyses;
pub use loading::{Loading, OpenRequest, Opened};
pub use queries::Queries;
pub use task::{Task, TaskState};
