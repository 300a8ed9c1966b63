//! The timeline from top to bottom: pinned tracks, then a heading for each process with its devices, tracks and counters.
//! A process with one thread has no heading. If hosts have their ranks in blocks, each has a row above those. A dense
//! layout has one row, with a ribbon for each thread or process and for each device.
//!
//! `plan` decides which processes and tracks are shown, and in what order. `layout` picks the layout that fits, and gives
//! each row its place, with the help of `heights` and `ribbons`. `placed` answers where things are.

mod heights;
mod layout;
mod placed;
mod plan;
mod ribbons;
mod row;
mod sampled;

#[cfg(test)]
pub use heights::Heights;
pub use heights::Room;
pub use placed::Rows;
pub use plan::{RowAnalyses, device_label, passes};
pub use row::{RowContent, TRACK_PADDING, TimelineRow};
pub use sampled::SampledRow;
