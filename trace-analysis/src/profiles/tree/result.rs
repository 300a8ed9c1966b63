//! A finished call-path profile.

use serde::{Deserialize, Serialize};
use trace_core::Category;

use super::spread::Spread;
use crate::base::Frame;

/// Which way the paths of a [`Tree`] run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum View {
    /// From the outermost regions to what they call.
    TopDown,
    /// From each region to its callers. Every node has the figures of the region at its top, in the calls that came
    /// that way. One level is a flat profile.
    BottomUp {
        /// How many levels the tree has.
        levels: usize,
    },
}

/// What a [`Tree`] is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// The recorded regions alone.
    Exact,
    /// The regions, and the frames of the processes that were sampled.
    WithSamples,
}

/// One path's figures. A rank's are summed over its threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TreeNode {
    /// The index of the node's parent, unless the node is at the top.
    pub parent: Option<usize>,
    /// How many nodes are above this one.
    pub depth: usize,
    /// The last step of the path.
    pub frame: Frame,
    /// The kind of work that the last step does.
    pub category: Category,
    /// The finished calls.
    pub calls: Spread,
    /// The time during which the path was open. Device work under it is no part of that.
    pub inclusive_ns: Spread,
    /// The time during which the path was innermost.
    pub exclusive_ns: Spread,
    /// The time of the kernels and copies that were launched on this path or under it.
    pub device_ns: Spread,
    /// The calls that never ended, over all ranks.
    pub unfinished: u64,
    /// Whether the path is known only from call stacks. It then has no calls and no exact times: those above are 0,
    /// and mean nothing.
    pub is_sampled: bool,
    /// What the samples say, if any was taken on the path or under it. An exact path may have them too.
    pub estimate: Option<Box<Estimate>>,
    /// For a sampled path from the top down, the exact time of the outermost calls under it, over all ranks.
    pub exact_beneath_ns: u64,
    /// How wide the path is in a flame graph, and what siblings are sorted by. With samples it mixes exact times and
    /// estimates, so it is no figure to print.
    ///
    /// From the top down, the children on threads are together never wider than their parent.
    pub width_ns: u64,
    /// The part of the width that no child has.
    pub own_width_ns: u64,
}

/// What the samples say of one path. The times are of running in user code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The samples on the path or under it.
    pub samples: Spread,
    /// The samples that end on the path, over all ranks.
    pub exclusive_samples: u64,
    /// The time that `samples` stand for.
    pub inclusive_ns: Spread,
    /// The time that `exclusive_samples` stand for.
    pub exclusive_ns: Spread,
}

/// How the ranks of a [`Tree`] were sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeSampling {
    /// The time of all threads that are not dormant. Shares are of this.
    pub thread_ns: u64,
    /// How many samples the tree has.
    pub samples: u64,
    /// How many of the ranks were sampled.
    pub ranks: usize,
}

/// A call-path profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The ranks that the profile covers, rising.
    pub ranks: Vec<u32>,
    /// The paths. Each is followed by those under it, and siblings come by their width, from the most.
    pub nodes: Vec<TreeNode>,
    /// The calls that were only counted, and so are on no path.
    pub throttled: u64,
    /// How the ranks were sampled, if the tree takes samples and any rank was.
    pub sampling: Option<TreeSampling>,
}
