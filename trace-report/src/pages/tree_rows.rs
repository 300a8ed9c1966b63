//! Which paths of a tree people see, and which of them share a row.
//!
//! A stack is deep, and most of its outer frames only pass their time on. Such a frame shares the row of its callee,
//! so a few rows reach the hot leaves: `main > … > Run::command > Verlet::run`. A row has its last step's figures.

use std::cmp::Reverse;

use trace_analysis::{Tree, View};

use crate::page::RowLimit;
use crate::tables::{self, indented, node_label};
use crate::units::ELLIPSIS;

/// A frame shares its callee's row only if that one has this part of its width.
const PASSED_ON: f64 = 0.9;
/// A row names the first of its steps and so many of the last.
const LAST_STEPS_NAMED: usize = 2;

/// What is shown under a node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    Hidden,
    /// The node, and none of its children.
    Leaf,
    /// One child, whose row the node shares.
    InRowOfChild,
    /// Children, under the node's own row.
    Branch,
}

/// The rows for one tree.
pub struct TreeRows<'a> {
    tree: &'a Tree,
    /// By node.
    shown: Vec<Shown>,
    /// By node, how many rows are above its own on its path.
    depths: Vec<usize>,
    /// How many paths are in no row.
    pub left_out: usize,
}

impl<'a> TreeRows<'a> {
    /// Takes the paths in the first `levels` levels from the heaviest on, until the rows are full. With no limit, each
    /// path has its own row.
    pub fn pick(tree: &'a Tree, view: View, levels: usize, limit: RowLimit) -> Self {
        let mut candidates: Vec<usize> = tables::tree_rows_within(tree, levels).collect();
        let weights = weights(tree);
        candidates.sort_by_key(|&index| Reverse(weights[index]));
        let may_share_rows = view == View::TopDown && limit != RowLimit::All;

        let mut shown = vec![Shown::Hidden; tree.nodes.len()];
        let mut free_rows = limit.shown_of(candidates.len());
        let mut left_out = candidates.len();
        for index in candidates {
            let parent = tree.nodes[index].parent;
            let (new_rows, parent_shows) = match parent.map(|parent| (parent, shown[parent])) {
                Some((parent, Shown::Leaf)) if may_share_rows && passes_time_on(tree, parent, index) => {
                    (0, Shown::InRowOfChild)
                }
                // A second child gives the parent its own row back.
                Some((_, Shown::InRowOfChild)) => (2, Shown::Branch),
                _ => (1, Shown::Branch),
            };
            let Some(still_free) = free_rows.checked_sub(new_rows) else { break };
            free_rows = still_free;
            left_out -= 1;
            shown[index] = Shown::Leaf;
            if let Some(parent) = parent {
                shown[parent] = parent_shows;
            }
        }

        let mut depths: Vec<usize> = Vec::with_capacity(tree.nodes.len());
        for node in &tree.nodes {
            let depth_under =
                |parent: usize| depths[parent] + usize::from(shown[parent] != Shown::InRowOfChild);
            depths.push(node.parent.map_or(0, depth_under));
        }
        Self { tree, shown, depths, left_out }
    }

    /// The last node of each row, in the tree's order.
    pub fn indexes(&self) -> Vec<usize> {
        (0..self.shown.len())
            .filter(|&index| matches!(self.shown[index], Shown::Leaf | Shown::Branch))
            .collect()
    }

    /// The label of the row that ends in the node `index`.
    pub fn label(&self, index: usize) -> String {
        let nodes = &self.tree.nodes;
        let parent_in_row =
            |&index: &usize| nodes[index].parent.filter(|&parent| self.shown[parent] == Shown::InRowOfChild);
        let upwards = std::iter::successors(Some(index), parent_in_row);
        let mut steps: Vec<String> = upwards.map(|index| node_label(&nodes[index])).collect();
        steps.reverse();
        if steps.len() > LAST_STEPS_NAMED + 1 {
            steps.splice(1..steps.len() - LAST_STEPS_NAMED, [ELLIPSIS.to_owned()]);
        }
        indented(&steps.join(" > "), self.depths[index])
    }
}

fn passes_time_on(tree: &Tree, parent: usize, child: usize) -> bool {
    let parent = &tree.nodes[parent];
    parent.is_sampled && tree.nodes[child].width_ns as f64 >= PASSED_ON * parent.width_ns as f64
}

/// For each node, the largest width at or under it. So no path is shown without its parent.
fn weights(tree: &Tree) -> Vec<u64> {
    let mut weights: Vec<u64> = tree.nodes.iter().map(|node| node.width_ns).collect();
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        if let Some(parent) = node.parent {
            weights[parent] = weights[parent].max(weights[index]);
        }
    }
    weights
}
