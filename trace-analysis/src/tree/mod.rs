//! Call-path profiles: a tree for each rank, and statistics across the ranks' trees.

mod count;
mod rank;
mod spread;

use std::cmp::Reverse;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::Category;
use trace_core::read::{Process, Run};

use crate::paths::{Frame, Node, Paths, ROOT};
use crate::scope::{Scope, Window};
use rank::RankTree;
use spread::Moments;
pub use spread::Spread;

/// Which way the paths run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum View {
    /// From the outermost regions to what they call.
    TopDown,
    /// From each region to its callers. Every node has the figures of the region at its top, in the calls
    /// that came that way. One level is a flat profile.
    BottomUp {
        /// How many levels there are.
        levels: usize,
    },
}

/// One path's figures. A rank's are summed over its threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TreeNode {
    /// The index of its parent, unless it is at the top.
    pub parent: Option<usize>,
    /// How many nodes are above it.
    pub depth: usize,
    /// The last step of its path.
    pub frame: Frame,
    /// The kind of work that this step does.
    pub category: Category,
    /// Finished calls.
    pub calls: Spread,
    /// The time during which it was open. Device work under it is no part of that.
    pub inclusive_ns: Spread,
    /// The time during which it was innermost.
    pub exclusive_ns: Spread,
    /// The time of the kernels and copies that were launched on this path or under it.
    pub device_ns: Spread,
    /// Calls that never ended, over all ranks.
    pub unfinished: u64,
}

/// A call-path profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The ranks that it covers, rising.
    pub ranks: Vec<u32>,
    /// Each is followed by those under it. Siblings come by their time, from the most.
    pub nodes: Vec<TreeNode>,
    /// Calls that were only counted, and so are on no path.
    pub throttled: u64,
}

/// The call-path profile of `scope`. Spans count as in [`crate::profile`].
pub fn tree(run: &Run, scope: &Scope, view: View) -> Tree {
    let (paths, metrics) = measure(&scope.select(run), view);
    finish(&paths, &metrics, view)
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Row {
    /// Calls, and inclusive, exclusive and device time.
    moments: [Moments; 4],
    unfinished: u64,
}

/// The figures of some ranks, with a row for each node of some [`Paths`].
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Metrics {
    ranks: Vec<u32>,
    rows: Vec<Row>,
    throttled: u64,
}

impl Metrics {
    /// Adds rows of ranks that all follow these, each at its node of a tree that has `nodes`.
    fn append_rows(&mut self, nodes: usize, rows: impl Iterator<Item = (Node, Row)>) {
        self.rows.resize(nodes.max(self.rows.len()), Row::default());
        for (node, more) in rows.filter(|(node, _)| *node != ROOT) {
            let row = &mut self.rows[node as usize];
            row.unfinished = row.unfinished.saturating_add(more.unfinished);
            row.moments
                .iter_mut()
                .zip(&more.moments)
                .for_each(|(own, more)| own.append(self.ranks.len(), more));
        }
    }

    /// Adds ranks that all follow these. Their rows go to `places`, in a tree that has `nodes`.
    pub fn append(&mut self, nodes: usize, places: impl IntoIterator<Item = Node>, later: Self) {
        self.append_rows(nodes, places.into_iter().zip(later.rows));
        self.ranks.extend(later.ranks);
        self.throttled = self.throttled.saturating_add(later.throttled);
    }
}

/// The paths and figures of these processes, which come by rank.
pub(crate) fn measure(processes: &[(&Process, Window)], view: View) -> (Paths, Metrics) {
    let add_rank = |(mut paths, mut metrics): (Paths, Metrics), processes: &[(&Process, Window)]| {
        let (rank, mut tree) = (processes[0].0.meta.rank, RankTree::of(processes));
        if let View::BottomUp { levels } = view {
            tree = tree.bottom_up(levels);
        }
        let used = tree.used();
        let places = paths.absorb_some(&tree.paths, |node| used[node as usize]);
        let rows = tree.values.iter().map(|values| {
            let figures = [values.calls, values.inclusive, values.exclusive, values.device];
            Row { moments: figures.map(|value| Moments::of(rank, value)), unfinished: values.unfinished }
        });
        metrics.append_rows(paths.len(), places.into_iter().zip(rows));
        metrics.ranks.push(rank);
        let totals =
            processes.iter().flat_map(|(process, _)| &process.tracks).flat_map(|track| &track.totals);
        metrics.throttled = totals.fold(metrics.throttled, |sum, totals| sum.saturating_add(totals.calls));
        (paths, metrics)
    };
    let append = |(mut paths, mut metrics): (Paths, Metrics), (others, later): (Paths, Metrics)| {
        let places = paths.absorb(&others);
        metrics.append(paths.len(), places, later);
        (paths, metrics)
    };
    let ranks: Vec<_> = processes.chunk_by(|a, b| a.0.meta.rank == b.0.meta.rank).collect();
    ranks.into_par_iter().fold(Default::default, add_rank).reduce_with(append).unwrap_or_default()
}

/// Puts the nodes in an order that does not depend on how they were numbered.
pub(crate) fn finish(paths: &Paths, metrics: &Metrics, view: View) -> Tree {
    let spreads =
        |node: Node| metrics.rows[node as usize].moments.map(|moments| moments.spread(&metrics.ranks));
    let mut families = paths.families();
    for family in &mut families {
        family.sort_by_cached_key(|&node| {
            let [_, inclusive, exclusive, _] = spreads(node).map(|spread| spread.sum);
            let first = if view == View::TopDown { inclusive } else { exclusive };
            (Reverse((first, inclusive)), paths.frame(node))
        });
    }
    let mut nodes: Vec<TreeNode> = Vec::with_capacity(paths.len());
    let mut walk: Vec<_> = families[ROOT as usize].iter().rev().map(|&node| (node, None::<usize>)).collect();
    while let Some((node, parent)) = walk.pop() {
        walk.extend(families[node as usize].iter().rev().map(|&child| (child, Some(nodes.len()))));
        let [calls, inclusive_ns, exclusive_ns, device_ns] = spreads(node);
        nodes.push(TreeNode {
            parent,
            depth: parent.map_or(0, |parent| nodes[parent].depth + 1),
            frame: paths.frame(node).clone(),
            category: paths.category(node),
            calls,
            inclusive_ns,
            exclusive_ns,
            device_ns,
            unfinished: metrics.rows[node as usize].unfinished,
        });
    }
    Tree { ranks: metrics.ranks.clone(), nodes, throttled: metrics.throttled }
}
