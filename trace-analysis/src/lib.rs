//! Exact figures about a run. They come from its events, never from the zoom index's samples.
//!
//! Chunks decode alone, so the profile and the summary spread them over all cores and hold only
//! their totals. The device analyses hold a few words for each kernel and copy.

mod devices;
mod links;
mod losses;
mod messages;
mod profile;
mod regions;
mod scope;
mod summary;
pub mod units;

pub use devices::{DeviceSummary, devices};
pub use links::{Launch, attributes, launches};
pub use profile::{RegionKind, RegionProfile, profile};
pub use scope::{Ranks, Scope};
pub use summary::{Summary, TrackSummary, summary};
