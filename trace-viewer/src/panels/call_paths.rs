//! What the call tree and the flame graph have in common.

use trace_analysis::profiles::FEW_SAMPLES;
use trace_analysis::{RoleGroup, Tree, TreeNode, View};
use trace_core::text::{mix, stable_hash};
use trace_report::tables::leading_time;
use trace_report::units::duration;

/// A path is pointed out once its slowest rank is this far above the mean.
const NOTABLE_IMBALANCE: f64 = 0.2;
/// A sampled path's imbalance is pointed out only if it rests on this many samples. With fewer, chance gives as much.
const MIN_SAMPLES_FOR_IMBALANCE: u64 = 100;

/// The samples that the leading time of a path rests on, unless that time is exact.
fn leading_samples(node: &TreeNode, view: View) -> Option<u64> {
    let samples = node.estimate.as_ref().map_or(0, |estimate| match view {
        View::TopDown => estimate.samples.sum,
        View::BottomUp { .. } => estimate.exclusive_samples,
    });
    node.is_sampled.then_some(samples)
}

/// Whether the leading time of a path is exact, or an estimate that is worth showing.
pub fn has_enough_samples(node: &TreeNode, view: View) -> bool {
    leading_samples(node, view).is_none_or(|samples| samples >= FEW_SAMPLES)
}

pub fn is_notably_imbalanced(node: &TreeNode, view: View) -> bool {
    leading_time(node, view).imbalance() >= NOTABLE_IMBALANCE
        && leading_samples(node, view).is_none_or(|samples| samples >= MIN_SAMPLES_FOR_IMBALANCE)
}

/// For each node, a hash of its call path. The tree of another range has the same hash for the same path, so what
/// the user has opened or zoomed to outlasts a move of the view.
pub fn path_hashes(tree: &Tree) -> Vec<u64> {
    let mut hashes: Vec<u64> = Vec::with_capacity(tree.nodes.len());
    for node in &tree.nodes {
        let parent_hash = node.parent.and_then(|parent| hashes.get(parent)).copied().unwrap_or(0);
        hashes.push(mix(parent_hash) ^ stable_hash(node.frame.label().as_bytes()));
    }
    hashes
}

/// Says how much of the threads' time is on no path.
pub fn describe_outside(outside_ns: u64) -> String {
    format!("{}: {}", RoleGroup::Outside.label(), duration(outside_ns))
}
