//! Exact figures about a run. They come from its events, never from the zoom index's samples.
//!
//! Chunks decode alone, so the profile and the summary spread them over all cores and hold only
//! their totals. The device analyses hold a few words for each kernel and copy. Messages are matched a
//! process at a time, and only a bounded sample of them is kept.

mod callers;
mod clocks;
mod devices;
mod links;
mod losses;
mod messages;
mod profile;
mod regions;
mod sample;
mod scope;
mod summary;
pub mod units;

pub use callers::{Caller, callers};
pub use clocks::open;
pub use devices::{DeviceSummary, devices};
pub use links::{Launch, details_of, launches};
pub use messages::{End, Listing, Message, Messages, messages};
pub use profile::{RegionKind, RegionProfile, profile};
pub use scope::{Ranks, Scope};
pub use summary::{Summary, TrackSummary, summary};
