//! Exact figures about a run. They come from its events, never from the zoom index's samples.
//!
//! Chunks decode alone, so every pass spreads them over all cores and holds only its totals.

mod losses;
mod messages;
mod profile;
mod regions;
mod scope;
mod summary;
pub mod units;

pub use profile::{RegionKind, RegionProfile, profile};
pub use scope::{Ranks, Scope};
pub use summary::{Summary, TrackSummary, summary};
