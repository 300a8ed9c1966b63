//! Queries: the questions that cost about what their pixels do.

mod activity;
mod band;
mod kinds;
mod probe;
mod ribbon;
mod sample_tile;
mod source_lines;
mod stretch;

pub use activity::Activity;
pub use band::{Band, BandImage, BandRegion};
pub use kinds::{Answer, Query};
pub use probe::Probe;
pub use ribbon::Ribbon;
pub use sample_tile::{SampleBin, SampleTile, ShownFrame, ShownStack, StackView};
pub use source_lines::SourceLines;
pub(crate) use source_lines::read_lines;
pub use stretch::{FrameFacts, Stretch, StretchFacts, Subject};
