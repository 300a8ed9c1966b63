//! Exact figures about a run. They come from its events, never from the zoom index's samples.
//!
//! Chunks decode alone, so the profiles and the summary spread them over all cores and hold only
//! their totals. The device analyses hold a few words for each kernel and copy. Messages are matched a
//! process at a time, and only a bounded sample of them is kept. Waits are found in one pass through all
//! processes at once, which holds only their recent past.

mod callers;
mod clocks;
mod devices;
mod diff;
mod links;
mod losses;
mod messages;
mod paths;
mod profile;
mod recent;
mod regions;
mod sample;
mod scope;
pub mod shared;
mod steps;
mod stuck;
mod summary;
mod tree;
pub mod units;
mod waits;

pub use callers::{Caller, callers};
pub use clocks::open;
pub use devices::{DeviceSummary, devices};
pub use diff::{Change, Diff, Means, diff};
pub use links::{Launch, details_of, flows, launches};
pub use messages::{End, Listing, Message, Messages, messages};
pub use paths::Frame;
pub use profile::{RegionKind, RegionProfile, profile};
pub use scope::{Ranks, Scope};
pub use stuck::{Blocked, Group, State, Stuck, stuck};
pub use summary::{Summary, TrackSummary, summary};
pub use tree::{Spread, Tree, TreeNode, View, tree};
pub use waits::{Analysis, Charge, Critical, Efficiency, Finding, Instance, RankShare, WaitKind, analyze};
