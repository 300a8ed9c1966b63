//! Merging the ranks' trees into one, with statistics across the ranks for each path.

use std::cmp::Reverse;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::awake_time::awake_ns;
use super::bottom_up::bottom_up;
use super::count_calls::add_calls;
use super::count_samples::sampled_tree;
use super::count_work::add_work;
use super::rank_tree::{PathFigures, RankTree, SampledFigures};
use super::result::{Content, Estimate, Tree, TreeNode, TreeSampling, View};
use super::spread::Moments;
use crate::base::RegionKind;
use crate::base::labeller::Labeller;
use crate::base::paths::Paths;
use crate::base::scope::ScopedProcess;
use crate::base::sums::add;
use crate::base::trie::{Node, ROOT};

/// What the samples of a list of ranks say of one path.
#[derive(Clone, Default, Serialize, Deserialize)]
struct SampledMoments {
    samples: Moments,
    exclusive_samples: u64,
    inclusive_ns: Moments,
    exclusive_ns: Moments,
    /// See [`SampledFigures::lent_ns`].
    lent_ns: u64,
    /// See [`SampledFigures::borrowed_ns`].
    borrowed_ns: u64,
}

impl SampledMoments {
    fn of_rank(rank: u32, figures: &SampledFigures) -> Self {
        Self {
            samples: Moments::of_rank(rank, figures.inclusive_samples),
            exclusive_samples: figures.exclusive_samples,
            inclusive_ns: Moments::of_rank(rank, figures.inclusive_ns),
            exclusive_ns: Moments::of_rank(rank, figures.exclusive_ns),
            lent_ns: figures.lent_ns,
            borrowed_ns: figures.borrowed_ns,
        }
    }

    /// Adds the figures of ranks that follow these, which are of `rank_count` ranks.
    fn append(&mut self, rank_count: usize, later: &Self) {
        self.samples.append(rank_count, &later.samples);
        add(&mut self.exclusive_samples, later.exclusive_samples);
        self.inclusive_ns.append(rank_count, &later.inclusive_ns);
        self.exclusive_ns.append(rank_count, &later.exclusive_ns);
        add(&mut self.lent_ns, later.lent_ns);
        add(&mut self.borrowed_ns, later.borrowed_ns);
    }

    fn estimate(&self, ranks: &[u32]) -> Estimate {
        Estimate {
            samples: self.samples.spread(ranks),
            exclusive_samples: self.exclusive_samples,
            inclusive_ns: self.inclusive_ns.spread(ranks),
            exclusive_ns: self.exclusive_ns.spread(ranks),
        }
    }
}

/// One path's figures on a list of ranks.
#[derive(Clone, Default, Serialize, Deserialize)]
struct PathMoments {
    calls: Moments,
    inclusive_ns: Moments,
    exclusive_ns: Moments,
    device_ns: Moments,
    unfinished: u64,
    /// Most paths of a large tree have no samples.
    sampled: Option<Box<SampledMoments>>,
}

impl PathMoments {
    fn of_rank(rank: u32, figures: &PathFigures) -> Self {
        let has_samples = figures.sampled != SampledFigures::default();
        Self {
            calls: Moments::of_rank(rank, figures.calls),
            inclusive_ns: Moments::of_rank(rank, figures.inclusive_ns),
            exclusive_ns: Moments::of_rank(rank, figures.exclusive_ns),
            device_ns: Moments::of_rank(rank, figures.device_ns),
            unfinished: figures.unfinished,
            sampled: has_samples.then(|| Box::new(SampledMoments::of_rank(rank, &figures.sampled))),
        }
    }

    /// Adds the figures of ranks that follow these, which are of `rank_count` ranks.
    fn append(&mut self, rank_count: usize, later: &Self) {
        self.calls.append(rank_count, &later.calls);
        self.inclusive_ns.append(rank_count, &later.inclusive_ns);
        self.exclusive_ns.append(rank_count, &later.exclusive_ns);
        self.device_ns.append(rank_count, &later.device_ns);
        add(&mut self.unfinished, later.unfinished);
        if let Some(sampled) = &later.sampled {
            self.sampled.get_or_insert_default().append(rank_count, sampled);
        }
    }

    fn has_exact_figures(&self) -> bool {
        self.calls.sum() > 0 || self.unfinished > 0 || self.inclusive_ns.sum() > 0
    }

    /// See [`TreeNode::own_width_ns`].
    fn own_width_ns(&self, view: View) -> u64 {
        let exact_ns = self.exclusive_ns.sum();
        let Some(sampled) = &self.sampled else { return exact_ns };
        match view {
            View::TopDown => exact_ns.saturating_sub(sampled.lent_ns).saturating_add(sampled.borrowed_ns),
            View::BottomUp { .. } if self.has_exact_figures() => exact_ns,
            View::BottomUp { .. } => sampled.exclusive_ns.sum(),
        }
    }
}

/// What follows for one path from the figures of those under it.
#[derive(Clone, Copy, Default)]
struct SubtreeSums {
    /// See [`TreeNode::width_ns`].
    width_ns: u64,
    /// The exact time of the outermost calls under the path.
    exact_beneath_ns: u64,
}

/// The figures of some ranks, for each node of some [`Paths`].
#[derive(Default, Serialize, Deserialize)]
pub struct TreeFigures {
    /// Rising.
    ranks: Vec<u32>,
    by_node: Vec<PathMoments>,
    throttled: u64,
    /// The ranks that were not sampled count in its time too.
    sampling: TreeSampling,
}

impl TreeFigures {
    /// Adds ranks that all follow these. `nodes` says where each of their nodes is among the `node_count` here.
    pub fn append(&mut self, node_count: usize, nodes: impl IntoIterator<Item = Node>, later: Self) {
        self.append_moments(node_count, nodes.into_iter().zip(later.by_node));
        self.ranks.extend(later.ranks);
        add(&mut self.throttled, later.throttled);
        add(&mut self.sampling.thread_ns, later.sampling.thread_ns);
        add(&mut self.sampling.samples, later.sampling.samples);
        self.sampling.ranks += later.sampling.ranks;
    }

    /// Adds the figures of ranks that all follow these, and are not yet in `ranks`.
    fn append_moments(&mut self, node_count: usize, moments: impl Iterator<Item = (Node, PathMoments)>) {
        self.by_node.resize(node_count.max(self.by_node.len()), PathMoments::default());
        for (node, later) in moments {
            if node != ROOT {
                self.by_node[node as usize].append(self.ranks.len(), &later);
            }
        }
    }
}

/// The call tree of some ranks, in a form that can be merged with that of the ranks which follow them.
#[derive(Default)]
pub struct TreeSums {
    pub paths: Paths,
    pub figures: TreeFigures,
}

impl TreeSums {
    /// `processes` must come by rank.
    pub fn of(processes: &[ScopedProcess], view: View, content: Content) -> Self {
        let by_rank: Vec<_> = processes.chunk_by(|a, b| a.process.meta.rank == b.process.meta.rank).collect();
        let partial_sums =
            by_rank.into_par_iter().fold(Self::default, |sums, rank| sums.with_rank(rank, view, content));
        partial_sums.reduce_with(Self::with_later).unwrap_or_default()
    }

    /// Adds the next rank, which has these processes.
    fn with_rank(mut self, processes: &[ScopedProcess], view: View, content: Content) -> Self {
        let rank = processes[0].process.meta.rank;
        let tree = count_rank(processes, view, content, &mut self.figures.sampling);
        let is_used = tree.used_paths();
        let nodes = self.paths.absorb_some(&tree.paths, |node| is_used[node as usize]);
        let moments = tree.figures.iter().map(|figures| PathMoments::of_rank(rank, figures));
        self.figures.append_moments(self.paths.len(), nodes.into_iter().zip(moments));
        self.figures.ranks.push(rank);

        let tracks = processes.iter().flat_map(|scoped| &scoped.process.tracks);
        for totals in tracks.flat_map(|track| &track.totals) {
            add(&mut self.figures.throttled, totals.calls);
        }
        self
    }

    /// Adds ranks that all follow these.
    fn with_later(mut self, later: Self) -> Self {
        let nodes = self.paths.absorb(&later.paths);
        self.figures.append(self.paths.len(), nodes, later.figures);
        self
    }

    /// The figures by the nodes of `paths`, to which any paths that it lacks are added.
    pub fn figures_renumbered_for(self, paths: &mut Paths) -> TreeFigures {
        let nodes = paths.absorb(&self.paths);
        let mut renumbered = TreeFigures::default();
        renumbered.append(paths.len(), nodes, self.figures);
        renumbered
    }

    /// Lists the nodes depth first, in an order that does not depend on how they were numbered.
    pub fn to_tree(&self, view: View) -> Tree {
        let sampling = (self.figures.sampling.ranks > 0).then_some(self.figures.sampling);
        let sums = self.subtree_sums(view, sampling.is_some());
        let children = self.sorted_children(&sums);
        let mut nodes: Vec<TreeNode> = Vec::with_capacity(self.paths.len());
        // Each entry is a node, and the index of its parent in `nodes`.
        let mut walk: Vec<(Node, Option<usize>)> =
            children[ROOT as usize].iter().rev().map(|&top| (top, None)).collect();
        while let Some((node, parent)) = walk.pop() {
            walk.extend(children[node as usize].iter().rev().map(|&child| (child, Some(nodes.len()))));
            let moments = &self.figures.by_node[node as usize];
            let ranks = &self.figures.ranks;
            let is_sampled = sampling.is_some() && !moments.has_exact_figures();
            nodes.push(TreeNode {
                parent,
                depth: parent.map_or(0, |parent| nodes[parent].depth + 1),
                frame: self.paths.frame(node).clone(),
                category: self.paths.class(node).category,
                calls: moments.calls.spread(ranks),
                inclusive_ns: moments.inclusive_ns.spread(ranks),
                exclusive_ns: moments.exclusive_ns.spread(ranks),
                device_ns: moments.device_ns.spread(ranks),
                unfinished: moments.unfinished,
                is_sampled,
                estimate: moments.sampled.as_ref().map(|sampled| Box::new(sampled.estimate(ranks))),
                exact_beneath_ns: if is_sampled { sums[node as usize].exact_beneath_ns } else { 0 },
                width_ns: sums[node as usize].width_ns,
                own_width_ns: moments.own_width_ns(view),
            });
        }
        Tree { ranks: self.figures.ranks.clone(), nodes, throttled: self.figures.throttled, sampling }
    }

    /// By node.
    fn subtree_sums(&self, view: View, has_samples: bool) -> Vec<SubtreeSums> {
        let mut sums = vec![SubtreeSums::default(); self.paths.len()];
        // Children come after their parents, so each is whole by the time that it is reached.
        for node in self.paths.nodes().rev() {
            let moments = &self.figures.by_node[node as usize];
            let own = &mut sums[node as usize];
            if view == View::TopDown && !has_samples {
                own.width_ns = moments.inclusive_ns.sum();
                continue;
            }
            add(&mut own.width_ns, moments.own_width_ns(view));
            if view == View::TopDown && self.paths.frame(node).kind == RegionKind::Host {
                let own = *own;
                let is_exact = moments.has_exact_figures();
                let exact_ns = if is_exact { moments.inclusive_ns.sum() } else { own.exact_beneath_ns };
                let parent = &mut sums[self.paths.parent(node) as usize];
                add(&mut parent.width_ns, own.width_ns);
                add(&mut parent.exact_beneath_ns, exact_ns);
            }
        }
        sums
    }

    /// The children of each node, by their width from the most, and then by name.
    fn sorted_children(&self, sums: &[SubtreeSums]) -> Vec<Vec<Node>> {
        let mut children = self.paths.children_by_node();
        for siblings in &mut children {
            siblings.sort_by_cached_key(|&node| {
                let moments = &self.figures.by_node[node as usize];
                let estimated_ns = moments.sampled.as_ref().map_or(0, |sampled| sampled.inclusive_ns.sum());
                let inclusive_ns = moments.inclusive_ns.sum().max(estimated_ns);
                (Reverse(sums[node as usize].width_ns), Reverse(inclusive_ns), self.paths.frame(node))
            });
        }
        children
    }
}

/// The tree of the one rank that has these processes. The rank is added to `sampling`.
fn count_rank(
    processes: &[ScopedProcess],
    view: View,
    content: Content,
    sampling: &mut TreeSampling,
) -> RankTree {
    let mut tree = RankTree::default();
    let mut sampled_processes = Vec::new();
    for &ScopedProcess { process, window } in processes {
        if content == Content::WithSamples {
            add(&mut sampling.thread_ns, awake_ns(process, window));
            if let Some(samples) = &process.samples {
                sampled_processes.push((process, samples, window));
                continue;
            }
        }
        add_calls(&mut tree, process, window, &mut Labeller::new(process.names()), &[]);
        add_work(&mut tree, process, window, Labeller::new(process.names()));
    }
    tree.derive_figures();

    sampling.ranks += usize::from(!sampled_processes.is_empty());
    for (process, samples, window) in sampled_processes {
        let of_process = sampled_tree(process, samples, window, view);
        add(&mut sampling.samples, of_process.figures[ROOT as usize].sampled.inclusive_samples);
        tree.absorb(&of_process);
    }
    match view {
        View::TopDown => tree,
        View::BottomUp { levels } => bottom_up(&tree, levels),
    }
}
