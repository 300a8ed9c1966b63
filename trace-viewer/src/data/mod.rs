//! Everything that reads a trace. The window's thread only asks, and collects the answers later.

mod job;
mod loading;
mod query;
mod store;
mod workers;

pub use job::Job;
pub use loading::Loading;
pub use query::{Activity, Arrow, Probe, Query, Stretch};
pub use store::Store;
