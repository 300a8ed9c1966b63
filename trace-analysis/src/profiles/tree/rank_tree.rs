//! One rank's call tree, summed over its processes and threads.

use crate::base::RegionKind;
use crate::base::paths::Paths;
use crate::base::sums::add;
use crate::base::trie::Node;

/// What one rank did on one path. Sums saturate.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct PathFigures {
    pub calls: u64,
    pub unfinished: u64,
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
    pub device_ns: u64,
    /// Until [`RankTree::derive_figures`]: the part of `inclusive_ns` that polling loops have counted again for their
    /// calls.
    pub counted_twice_ns: u64,
    pub sampled: SampledFigures,
}

/// What one rank's samples say of one path. Sums saturate.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct SampledFigures {
    pub inclusive_samples: u64,
    pub exclusive_samples: u64,
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
    /// The part of a region's exact exclusive time that a flame graph gives to the frames which were sampled in it.
    pub lent_ns: u64,
    /// The width that the path's own samples give it in a flame graph.
    pub borrowed_ns: u64,
}

impl SampledFigures {
    pub fn add(&mut self, more: &Self) {
        add(&mut self.inclusive_samples, more.inclusive_samples);
        add(&mut self.exclusive_samples, more.exclusive_samples);
        add(&mut self.inclusive_ns, more.inclusive_ns);
        add(&mut self.exclusive_ns, more.exclusive_ns);
        add(&mut self.lent_ns, more.lent_ns);
        add(&mut self.borrowed_ns, more.borrowed_ns);
    }
}

impl PathFigures {
    pub fn add(&mut self, more: &Self) {
        add(&mut self.calls, more.calls);
        add(&mut self.unfinished, more.unfinished);
        add(&mut self.inclusive_ns, more.inclusive_ns);
        add(&mut self.exclusive_ns, more.exclusive_ns);
        add(&mut self.device_ns, more.device_ns);
        add(&mut self.counted_twice_ns, more.counted_twice_ns);
        self.sampled.add(&more.sampled);
    }
}

/// Call paths, with one rank's figures for each.
#[derive(Default)]
pub struct RankTree {
    pub paths: Paths,
    /// By node. It lags behind `paths` until [`RankTree::cover_all_paths`].
    pub figures: Vec<PathFigures>,
}

impl RankTree {
    /// Gives zeros to the paths that have no figures yet.
    pub fn cover_all_paths(&mut self) {
        self.figures.resize(self.paths.len(), PathFigures::default());
    }

    pub fn add(&mut self, node: Node, more: &PathFigures) {
        self.cover_all_paths();
        self.figures[node as usize].add(more);
    }

    /// Adds all paths and figures of `other`.
    pub fn absorb(&mut self, other: &Self) {
        let nodes = self.paths.absorb(&other.paths);
        for (node, figures) in nodes.into_iter().zip(&other.figures) {
            self.add(node, figures);
        }
    }

    /// Once all is counted: derives the exclusive times from the inclusive ones, and passes device time up the tree.
    pub fn derive_figures(&mut self) {
        self.cover_all_paths();
        let mut ns_in_children = vec![0; self.paths.len()];
        // Children come after their parents, so each is whole by the time that it is reached.
        for node in self.paths.nodes().rev() {
            let own = &mut self.figures[node as usize];
            own.inclusive_ns = own.inclusive_ns.saturating_sub(std::mem::take(&mut own.counted_twice_ns));
            own.exclusive_ns = own.inclusive_ns.saturating_sub(ns_in_children[node as usize]);
            let own = *own;
            let parent = self.paths.parent(node) as usize;
            if self.paths.frame(node).kind == RegionKind::Host {
                add(&mut ns_in_children[parent], own.inclusive_ns);
            }
            add(&mut self.figures[parent].device_ns, own.device_ns);
        }
    }

    /// For each path, whether anything happened on it or under it.
    pub fn used_paths(&self) -> Vec<bool> {
        let mut is_used: Vec<bool> =
            self.figures.iter().map(|figures| *figures != PathFigures::default()).collect();
        for node in self.paths.nodes().rev() {
            is_used[self.paths.parent(node) as usize] |= is_used[node as usize];
        }
        is_used
    }
}
