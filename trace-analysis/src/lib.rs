//! Exact figures about a run. They come from its events, never from the zoom index's samples.
//!
//! Chunks decode alone, so the profiles and the summary spread them over all cores and hold only
//! their totals. The device analyses hold a few words for each kernel and copy. Messages are matched a
//! process at a time, and only a bounded sample of them is kept. Waits are found in one pass through all
//! processes at once, which holds only their recent past.

mod alike;
mod callers;
mod clocks;
mod devices;
mod diff;
mod links;
mod losses;
mod messages;
mod paths;
mod points;
mod profile;
mod recent;
mod regions;
mod sample;
mod scope;
mod search;
pub mod shared;
mod steps;
mod stuck;
mod summary;
mod tree;
pub mod units;
mod waits;

pub use alike::alike;
pub use callers::{Caller, callers};
pub use clocks::{align, open};
pub use devices::{DeviceSummary, devices};
pub use diff::{Change, Diff, Means, diff, diff_headline};
pub use links::{Launch, details_of, flows, launches};
pub use messages::{End, Listing, Message, Messages, Traffic, messages, traffic};
pub use paths::Frame;
pub use points::{Point, Points, Series, SeriesId, series};
pub use profile::{RegionKind, RegionProfile, profile};
pub use scope::{Ranks, Scope};
pub use search::{Bucket, Call, Direction, Matcher, Matches, Pattern, matches, neighbour, next_match};
pub use stuck::{Blocked, Group, State, Stuck, stuck};
pub use summary::{Summary, TrackSummary, summary};
pub use tree::{Spread, Tree, TreeNode, View, tree};
pub use waits::{
    Analysis, Charge, Critical, Efficiency, Finding, Instance, Leg, Overlay, RankShare, USUAL_THRESHOLD,
    WaitKind, Waited, analyze, overlay,
};
