//! The call paths of two runs as one tree, for a differential flame graph.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use trace_analysis::profiles::SampledDiff;
use trace_analysis::{Diff, Frame, RegionKind};

/// A path is left out if it takes less than this part of all the time in both runs.
const LEAST_SHARE: f64 = 0.0005;

/// One path of a thread in two runs. A node comes after its parent.
#[derive(Debug, Serialize, Deserialize)]
pub struct DiffNode {
    /// The index of the node's parent, unless the node is at the top.
    pub parent: Option<usize>,
    /// The last step of the path.
    pub frame: Frame,
    /// The path's time with its calls, as a mean over the ranks, before and after. A region among sampled frames has none.
    pub inclusive_ns: Option<[f64; 2]>,
    /// For a sampled path, how much of a change may be chance.
    pub error_ns: Option<f64>,
}

/// The tree of the exact paths.
pub fn exact_nodes(diff: &Diff) -> Vec<DiffNode> {
    let all_ns: f64 =
        diff.changes.iter().map(|change| change.before.exclusive_ns + change.after.exclusive_ns).sum();
    let mut tree = DiffTree::default();
    for change in &diff.changes {
        let ns = [change.before.inclusive_ns, change.after.inclusive_ns];
        if ns[0] + ns[1] >= LEAST_SHARE * all_ns {
            tree.add(diff.path(change), ns, None);
        }
    }
    tree.nodes
}

/// The tree of the sampled paths.
pub fn sampled_nodes(diff: &SampledDiff) -> Vec<DiffNode> {
    let all_ns: f64 =
        diff.changes.iter().map(|change| change.before.exclusive_ns + change.after.exclusive_ns).sum();
    let mut tree = DiffTree::default();
    for change in &diff.changes {
        let ns = [change.before.inclusive_ns, change.after.inclusive_ns];
        if ns[0] + ns[1] >= LEAST_SHARE * all_ns {
            tree.add(diff.path(change), ns, Some(change.inclusive_error_ns));
        }
    }
    tree.nodes
}

#[derive(Default)]
struct DiffTree {
    nodes: Vec<DiffNode>,
    /// The index of each node, by its parent and its frame.
    indexes: HashMap<(Option<usize>, Frame), usize>,
}

impl DiffTree {
    /// Adds a path with its figures, unless it is on a device.
    fn add(&mut self, path: Vec<Frame>, inclusive_ns: [f64; 2], error_ns: Option<f64>) {
        if path.iter().any(|frame| frame.kind != RegionKind::Host) {
            return;
        }
        let mut last = None;
        for frame in path {
            let index = self.indexes.entry((last, frame.clone())).or_insert_with(|| {
                self.nodes.push(DiffNode { parent: last, frame, inclusive_ns: None, error_ns: None });
                self.nodes.len() - 1
            });
            last = Some(*index);
        }
        if let Some(index) = last {
            self.nodes[index].inclusive_ns = Some(inclusive_ns);
            self.nodes[index].error_ns = error_ns;
        }
    }
}
