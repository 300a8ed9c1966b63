//! Samples as a timeline shows them.
//!
//! `coverage` says which sample stands for an instant, and `bins` lays that over a tile's grid. `frames` turns a
//! path into the frames worth showing, and `anchors` picks the few that a compact row has room for. `cache` keeps
//! what takes a pass over a whole thread.

mod anchors;
mod bins;
mod cache;
mod coverage;
mod frames;
#[cfg(test)]
mod tests;

pub use anchors::COMPACT_LEVELS;
pub(crate) use bins::Bin;
pub use bins::StateShares;
pub(crate) use cache::{SampleCache, SampledTrack};
pub(crate) use frames::Frame;
pub use frames::{FrameId, ShownFunction};
