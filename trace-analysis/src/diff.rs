//! What changed between two runs, by call path.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use trace_core::read::{Run, Track};
use trace_core::{Category, LocalNs};

use crate::paths::{Frame, Node, Paths, ROOT};
use crate::profile::RegionKind;
use crate::scope::Scope;
use crate::tree::{View, tree};
use crate::units::{duration, growth, signed};

/// A path's growth counts only if it is this part of the first run's length too.
const NOTICEABLE: f64 = 0.01;

/// One path's figures in one run, as means over its ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Means {
    /// Finished calls.
    pub calls: f64,
    /// The time during which it was open.
    pub inclusive_ns: f64,
    /// The time during which it was innermost.
    pub exclusive_ns: f64,
}

/// One path in both runs. Where it is missing, its figures are 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    node: Node,
    /// In the first run.
    pub before: Means,
    /// In the second.
    pub after: Means,
}

impl Change {
    /// How much its exclusive time has grown.
    pub fn exclusive_ns(&self) -> f64 {
        self.after.exclusive_ns - self.before.exclusive_ns
    }

    /// How much its inclusive time has grown.
    pub fn inclusive_ns(&self) -> f64 {
        self.after.inclusive_ns - self.before.inclusive_ns
    }
}

/// The sentences that open a comparison of two runs with these lengths and numbers of ranks.
pub fn diff_headline([before, after]: [u64; 2], ranks: [usize; 2]) -> Vec<String> {
    let (change, part) = (signed(after as f64 - before as f64), growth(before as f64, after as f64));
    let length = format!("The run went from {} to {}: {change} ({part}).", duration(before), duration(after));
    match ranks {
        [1, 1] => vec![length],
        [first, second] if first == second => vec![length, format!("Figures are means over {first} ranks.")],
        [first, second] => vec![length, format!("Figures are means over {first} and over {second} ranks.")],
    }
}

/// Two runs, side by side.
pub struct Diff {
    /// Their lengths.
    pub duration_ns: [u64; 2],
    /// How many ranks each has.
    pub ranks: [usize; 2],
    /// Every path of either, by how much its exclusive time has changed, from the most.
    pub changes: Vec<Change>,
    paths: Paths,
}

impl Diff {
    /// A path's steps, outermost first.
    pub fn path(&self, change: &Change) -> Vec<Frame> {
        self.paths.frames_of(change.node)
    }

    /// Whether the second run is longer than the first by more than `part` of it.
    pub fn is_longer_by(&self, part: f64) -> bool {
        self.duration_ns[1] as f64 > self.duration_ns[0] as f64 * (1.0 + part)
    }

    /// Whether a path's inclusive time has grown by more than `part` of itself, and enough to matter. Starting
    /// and ending MPI, and the tracer's own work, vary too much to count.
    pub fn has_grown_by(&self, change: &Change, part: f64) -> bool {
        let (name, category) = (&self.paths.frame(change.node).name, self.paths.category(change.node));
        let is_noisy = category == Category::Tracer || name.starts_with("MPI_Init") || name == "MPI_Finalize";
        !is_noisy
            && change.inclusive_ns()
                > (part * change.before.inclusive_ns).max(NOTICEABLE * self.duration_ns[0] as f64)
    }
}

/// From a thread's first event to its last, or to its process's if it leaves a span open.
fn life_ns(track: &Track) -> u64 {
    let Some((start, end)) = track.extent().filter(|_| track.is_nested()) else { return 0 };
    let last = track.chunks().len() - 1;
    let is_open = track.replay(last).is_some_and(|mut replay| {
        track.advance(last, &mut replay, LocalNs::MAX, &mut ());
        !replay.stack().is_empty()
    });
    (if is_open { track.horizon() } else { end }) - start
}

/// Compares the top-down trees of two runs.
pub fn diff(runs: [&Run; 2]) -> Diff {
    let (mut paths, mut means, mut ranks) = (Paths::default(), vec![[Means::default(); 2]; 2], [0; 2]);
    // All of an unannotated program's own work is here.
    let outside = paths.child(ROOT, &Frame::outside(), Category::User);
    for (side, run) in runs.into_iter().enumerate() {
        let (tree, mut nodes) = (tree(run, &Scope::default(), View::TopDown), Vec::new());
        ranks[side] = tree.ranks.len();
        let tops = tree.nodes.iter().filter(|node| node.depth == 0 && node.frame.kind == RegionKind::Host);
        let inside: f64 = tops.map(|node| node.inclusive_ns.sum as f64).sum();
        let lives: f64 = run.track_indexes().map(|index| life_ns(run.track(index).1) as f64).sum();
        let ns = (lives - inside).max(0.0) / ranks[side].max(1) as f64;
        means[outside as usize][side] = Means { calls: 0.0, inclusive_ns: ns, exclusive_ns: ns };
        for mut node in tree.nodes {
            // A caller that has no symbol is an address, which a rebuild moves.
            node.frame.caller.take_if(|caller| caller.contains("+0x"));
            let merged =
                paths.child(node.parent.map_or(ROOT, |parent| nodes[parent]), &node.frame, node.category);
            nodes.push(merged);
            means.resize(paths.len(), Default::default());
            let sum = &mut means[merged as usize][side];
            sum.calls += node.calls.mean;
            sum.inclusive_ns += node.inclusive_ns.mean;
            sum.exclusive_ns += node.exclusive_ns.mean;
        }
    }
    let change = |(node, [before, after]): (Node, [Means; 2])| Change { node, before, after };
    let mut changes: Vec<Change> = (0..).zip(means).skip(1).map(change).collect();
    changes.retain(|change| change.node != outside || [change.before, change.after] != [Means::default(); 2]);
    changes.sort_by_key(|change| Reverse(change.exclusive_ns().abs() as u64));
    Diff { duration_ns: runs.map(|run| run.duration().max(0) as u64), ranks, changes, paths }
}
