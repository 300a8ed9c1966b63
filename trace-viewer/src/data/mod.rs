//! Everything that reads a trace. The window's thread only asks, and collects the answers later.

mod job;
mod loading;
mod store;
mod studies;
mod workers;

pub use job::Job;
pub use loading::{Loading, Wish};
pub use store::Store;
pub use studies::Studies;
