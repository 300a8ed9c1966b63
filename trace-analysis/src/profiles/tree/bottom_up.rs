//! Turning a call tree over: each region at the top, with its callers under it and theirs under them.

use super::rank_tree::RankTree;
use crate::base::Frame;
use crate::base::paths::{Paths, RegionClass};
use crate::base::trie::{Node, ROOT};

/// The steps that one top-down node adds to a bottom-up path, as labels there. An unused node has none.
#[derive(Clone, Copy, Default)]
struct UpwardLabels {
    region: Option<u32>,
    /// A call site is a step of its own.
    site: Option<u32>,
}

/// One step of a depth-first walk.
#[derive(Clone, Copy)]
enum Visit {
    Enter(Node),
    Leave(Node),
}

/// The bottom-up tree of `down`, in `levels` levels.
///
/// A path has the figures of its first region, in the calls that came that way. A call that is within another such
/// call adds no inclusive time.
pub fn bottom_up(down: &RankTree, levels: usize) -> RankTree {
    let mut up = RankTree::default();
    let is_used = down.used_paths();
    let labels = upward_labels(&down.paths, &is_used, &mut up.paths);
    let children = down.paths.children_by_node();

    // By bottom-up node, how many of the calls that the walk is in count for it.
    let mut open_calls: Vec<u32> = Vec::new();
    let mut walk: Vec<Visit> = children[ROOT as usize].iter().copied().map(Visit::Enter).collect();
    while let Some(visit) = walk.pop() {
        let (Visit::Enter(node) | Visit::Leave(node)) = visit;
        if !is_used[node as usize] {
            continue;
        }
        let ancestors = down.paths.upward_from(node).map(|node| labels[node as usize]);
        let steps = ancestors.flat_map(|labels| [labels.region, labels.site]).flatten();
        let mut up_node = ROOT;
        for label in steps.take(levels) {
            up_node = up.paths.trie.child(up_node, label);
            open_calls.resize(up.paths.len(), 0);
            let open_calls = &mut open_calls[up_node as usize];
            if let Visit::Leave(_) = visit {
                *open_calls -= 1;
                continue;
            }
            let mut figures = down.figures[node as usize];
            if *open_calls > 0 {
                figures.inclusive_ns = 0;
                figures.device_ns = 0;
                figures.sampled.inclusive_samples = 0;
                figures.sampled.inclusive_ns = 0;
            }
            up.add(up_node, &figures);
            *open_calls += 1;
        }
        if let Visit::Enter(_) = visit {
            walk.push(Visit::Leave(node));
            walk.extend(children[node as usize].iter().copied().map(Visit::Enter));
        }
    }
    up.cover_all_paths();
    up
}

/// The labels in `up` for each node of `down`.
fn upward_labels(down: &Paths, is_used: &[bool], up: &mut Paths) -> Vec<UpwardLabels> {
    let mut labels = vec![UpwardLabels::default(); down.len()];
    for node in down.nodes().filter(|&node| is_used[node as usize]) {
        let frame = down.frame(node);
        let own = &mut labels[node as usize];
        if let Some(caller) = &frame.caller {
            own.site = Some(up.label(&Frame::plain(caller, frame.kind), RegionClass::USER));
        }
        own.region = Some(up.label(&Frame::plain(&frame.name, frame.kind), down.class(node)));
    }
    labels
}
