//! The timeline from top to bottom: pinned tracks, then a heading for each process with its tracks and counters.
//! If there are several hosts, each has a row above its processes. A dense layout has one row for all processes.
//!
//! `plan` decides which processes and tracks are shown, and in what order. `layout` gives each its height and place.

mod layout;
mod plan;
mod row;
mod sampled;

pub use layout::Rows;
pub use plan::RowAnalyses;
pub use row::{LEVEL_HEIGHT, RowContent, TRACK_PADDING, TimelineRow};
pub use sampled::{FRAME_HEIGHT, SampledRow};
