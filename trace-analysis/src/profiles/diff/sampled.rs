//! The paths of two runs that end in a sampled frame, side by side.
//!
//! The samples within a runtime's call and within rtrace are left out. The call is compared by its exact time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::Category;
use trace_core::read::{Cancel, Cancelled, FunctionId, Run, Stacks};
use trace_core::samples::Binary;

use super::sampling_error::{Resolution, SamplingError};
use crate::base::paths::{Paths, RegionClass};
use crate::base::sums::add;
use crate::base::trie::{Node, ROOT};
use crate::base::{Frame, RegionKind, Scope};
use crate::profiles::functions::FEW_SAMPLES;
use crate::profiles::tree::{OFFSET_MARK, Tree, View, file_name, tree};

/// Follows a binary's name in the one frame that stands for all its nameless code, if the runs have different builds.
const ANY_OFFSET: &str = "+?";

/// One sampled path's figures in one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampledMeans {
    /// The samples on the path or under it, over all ranks.
    pub samples: u64,
    /// The samples that end on the path, over all ranks.
    pub exclusive_samples: u64,
    /// The time that `samples` stand for, as a mean over the sampled ranks.
    pub inclusive_ns: f64,
    /// The time that `exclusive_samples` stand for, as a mean over the sampled ranks.
    pub exclusive_ns: f64,
}

/// One sampled path in both runs. Where it is missing, its figures are 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampledChange {
    node: Node,
    /// The figures in the first run.
    pub before: SampledMeans,
    /// The figures in the second run.
    pub after: SampledMeans,
    /// How much of a change in inclusive time may be chance.
    pub inclusive_error_ns: f64,
    /// How much of a change in exclusive time may be chance.
    pub exclusive_error_ns: f64,
    /// The growth of the inclusive time beyond its error, and beyond what may only have got another name.
    pub(super) certain_growth_ns: f64,
}

impl SampledChange {
    /// How much the path's exclusive time has grown.
    pub fn exclusive_ns(&self) -> f64 {
        self.after.exclusive_ns - self.before.exclusive_ns
    }

    /// How much the path's inclusive time has grown.
    pub fn inclusive_ns(&self) -> f64 {
        self.after.inclusive_ns - self.before.inclusive_ns
    }
}

/// The sampled paths of two runs.
pub struct SampledDiff {
    /// How many samples the first run has, and the second.
    pub samples: [u64; 2],
    /// Every sampled path of either run, by how much its exclusive time has changed, from the most.
    pub changes: Vec<SampledChange>,
    /// The functions that end several paths and whose own time has changed beyond its error, from the most. No single
    /// path may show such a change.
    pub spread_functions: Vec<SampledChange>,
    paths: Paths,
    /// Each function as a path of one step.
    functions: Paths,
}

impl SampledDiff {
    /// A path's steps, outermost first.
    pub fn path(&self, change: &SampledChange) -> Vec<Frame> {
        self.paths.frames_of(change.node)
    }

    /// The function of one of the `spread_functions`, as a path of one step.
    pub fn function(&self, change: &SampledChange) -> Vec<Frame> {
        self.functions.frames_of(change.node)
    }

    /// Compares two runs that were both sampled.
    pub(super) fn of(runs: [&Run; 2]) -> Result<Self, Cancelled> {
        let mut shared = SharedPaths::new(Cancel::whole_or_cancelled(|| binaries_of_one_build(runs))?);
        let mut samples = [0; 2];
        let mut resolutions = [Resolution { sample_ns: 1.0, thread_ns: 0.0 }; 2];
        for (side, run) in runs.into_iter().enumerate() {
            let tree = tree(run, &Scope::default(), View::TopDown)?;
            let sampling = tree.sampling.unwrap_or_default();
            let sampled_ranks = sampling.ranks.max(1) as f64;
            samples[side] = sampling.samples;
            resolutions[side] = Resolution {
                sample_ns: longest_period_ns(run) as f64 / sampled_ranks,
                thread_ns: sampling.thread_ns as f64 / sampled_ranks,
            };
            shared.add_tree(side, &tree, sampled_ranks);
        }
        shared.sum_up();
        let changes = shared.changes(resolutions);

        let (functions, path_counts) = shared.by_function(&changes);
        let mut spread_functions = functions.changes(resolutions);
        spread_functions.retain(|change| {
            path_counts[&change.node] > 1 && change.exclusive_ns().abs() > change.exclusive_error_ns
        });
        Ok(Self { samples, changes, spread_functions, paths: shared.paths, functions: functions.paths })
    }
}

fn longest_period_ns(run: &Run) -> u64 {
    let sampled = run.processes().iter().filter_map(|process| process.samples.as_ref());
    sampled.map(|samples| samples.sampling.period_ns).fold(1, u64::max)
}

/// The file names of the binaries of which both runs have the same build, so that their offsets mean the same.
fn binaries_of_one_build(runs: [&Run; 2]) -> BTreeSet<String> {
    let [before, after] = runs.map(builds_by_file_name);
    let is_one_build = |name: &String, ids: &BTreeSet<String>| {
        ids.len() == 1 && !ids.contains("") && after.get(name) == Some(ids)
    };
    before.into_iter().filter(|(name, ids)| is_one_build(name, ids)).map(|(name, _)| name).collect()
}

fn builds_by_file_name(run: &Run) -> BTreeMap<String, BTreeSet<String>> {
    let sampled = run.processes().par_iter().filter_map(|process| process.samples.as_ref());
    let binaries: Vec<Binary> =
        sampled.flat_map_iter(|samples| samples.read_stacks().binaries().to_vec()).collect();
    let mut builds = BTreeMap::<String, BTreeSet<String>>::new();
    for binary in binaries {
        builds.entry(file_name(&binary.path).into()).or_default().insert(binary.id);
    }
    builds
}

/// One path in both runs.
#[derive(Clone, Copy, Default)]
struct SharedPath {
    /// In the first run and in the second.
    means: [SampledMeans; 2],
    /// Whether the path ends in a region in either run.
    is_exact: bool,
    /// Whether the last frame may be other code in each run.
    is_unmatched: bool,
}

impl SharedPath {
    fn growth_ns(&self) -> f64 {
        self.means[1].inclusive_ns - self.means[0].inclusive_ns
    }
}

/// The paths of both runs in one tree.
struct SharedPaths {
    paths: Paths,
    by_node: Vec<SharedPath>,
    /// See [`binaries_of_one_build`].
    unchanged_binaries: BTreeSet<String>,
    /// The frames that stand for a cut stack's callers, and for a lost sample.
    placeholders: [String; 2],
}

impl SharedPaths {
    fn new(unchanged_binaries: BTreeSet<String>) -> Self {
        let stacks = Stacks::default();
        Self {
            paths: Paths::default(),
            by_node: vec![SharedPath::default()],
            unchanged_binaries,
            placeholders: [FunctionId::CUT, FunctionId::LOST].map(|id| stacks.function(id).name.to_string()),
        }
    }

    /// Adds the exclusive figures of one run's top-down tree.
    fn add_tree(&mut self, side: usize, tree: &Tree, sampled_ranks: f64) {
        // By node of `tree`. What is left out has none.
        let mut shared_nodes: Vec<Option<Node>> = Vec::with_capacity(tree.nodes.len());
        for node in &tree.nodes {
            let parent = node.parent.map_or(Some(ROOT), |parent| shared_nodes[parent]);
            let is_wanted = node.frame.kind == RegionKind::Host && node.category != Category::Tracer;
            let (Some(parent), true) = (parent, is_wanted) else {
                shared_nodes.push(None);
                continue;
            };
            let shared = self.child(parent, &node.frame, node.is_sampled);
            shared_nodes.push(Some(shared));

            let path = &mut self.by_node[shared as usize];
            path.is_exact |= !node.is_sampled;
            if let Some(estimate) = &node.estimate
                && (node.is_sampled || node.category == Category::User)
            {
                add(&mut path.means[side].exclusive_samples, estimate.exclusive_samples);
                path.means[side].exclusive_ns += estimate.exclusive_ns.sum as f64 / sampled_ranks;
            }
        }
    }

    /// The path that goes on from `parent` to `frame`. Successive nameless frames of a rebuilt binary are one step.
    fn child(&mut self, parent: Node, frame: &Frame, is_sampled: bool) -> Node {
        let mut frame = Frame::plain(&frame.name, frame.kind);
        let mut is_unmatched = is_sampled && self.placeholders.contains(&frame.name);
        if is_sampled
            && let Some((binary, _)) = frame.name.rsplit_once(OFFSET_MARK)
            && !self.unchanged_binaries.contains(binary)
        {
            frame.name = format!("{binary}{ANY_OFFSET}");
            if parent != ROOT && *self.paths.frame(parent) == frame {
                return parent;
            }
            is_unmatched = true;
        }
        let node = self.paths.child(parent, &frame, RegionClass::USER);
        self.by_node.resize(self.paths.len(), SharedPath { is_unmatched, ..SharedPath::default() });
        node
    }

    /// The exclusive figures of `changes` summed by their last frames, and how many paths each of those ends.
    fn by_function(&self, changes: &[SampledChange]) -> (Self, BTreeMap<Node, usize>) {
        let mut functions = Self::new(self.unchanged_binaries.clone());
        let mut path_counts = BTreeMap::new();
        for change in changes {
            if change.before.exclusive_samples == 0 && change.after.exclusive_samples == 0 {
                continue;
            }
            let node = functions.child(ROOT, self.paths.frame(change.node), true);
            *path_counts.entry(node).or_default() += 1;
            let sums = &mut functions.by_node[node as usize].means;
            for (sum, means) in sums.iter_mut().zip([change.before, change.after]) {
                add(&mut sum.exclusive_samples, means.exclusive_samples);
                sum.exclusive_ns += means.exclusive_ns;
            }
        }
        functions.sum_up();
        (functions, path_counts)
    }

    /// Derives the inclusive figures from the exclusive ones.
    fn sum_up(&mut self) {
        // Children come after their parents, so each is whole by the time that it is reached.
        for node in self.paths.nodes().rev() {
            for side in 0..2 {
                let own = &mut self.by_node[node as usize].means[side];
                add(&mut own.samples, own.exclusive_samples);
                own.inclusive_ns += own.exclusive_ns;
                let own = *own;
                let parent = &mut self.by_node[self.paths.parent(node) as usize].means[side];
                add(&mut parent.samples, own.samples);
                parent.inclusive_ns += own.inclusive_ns;
            }
        }
    }

    /// By node, how much of its growth may be time that has only moved to or from an unmatched frame, at its own level
    /// or above. A build that is stripped, or that is no longer, moves all its time so.
    fn renamed_ns(&self) -> Vec<f64> {
        // By node, what its children have lost: all of them, and the unmatched ones.
        let mut lost_ns = vec![0.0; self.paths.len()];
        let mut lost_by_unmatched_ns = vec![0.0; self.paths.len()];
        for node in self.paths.nodes() {
            let path = &self.by_node[node as usize];
            let parent = self.paths.parent(node) as usize;
            let loss_ns = (-path.growth_ns()).max(0.0);
            lost_ns[parent] += loss_ns;
            if path.is_unmatched {
                lost_by_unmatched_ns[parent] += loss_ns;
            }
        }
        let mut renamed_ns = vec![0.0; self.paths.len()];
        for node in self.paths.nodes() {
            let path = &self.by_node[node as usize];
            let parent = self.paths.parent(node) as usize;
            let available_ns = if path.is_unmatched { lost_ns[parent] } else { lost_by_unmatched_ns[parent] };
            renamed_ns[node as usize] = renamed_ns[parent] + path.growth_ns().clamp(0.0, available_ns);
        }
        renamed_ns
    }

    /// The paths that have samples, by how much their exclusive time has changed, from the most.
    fn changes(&self, resolutions: [Resolution; 2]) -> Vec<SampledChange> {
        let samples_of = |node: Node| {
            let [before, after] = self.by_node[node as usize].means;
            before.samples.saturating_add(after.samples)
        };
        let is_listed = |&node: &Node| !self.by_node[node as usize].is_exact && samples_of(node) > 0;
        let nodes: Vec<Node> = self.paths.nodes().filter(is_listed).collect();
        // A path with fewer samples never fails, and so adds nothing to the chance of a false alarm.
        let tested_paths = nodes.iter().filter(|&&node| samples_of(node) >= FEW_SAMPLES).count();
        let error = SamplingError::new(resolutions, tested_paths);
        let renamed_ns = self.renamed_ns();

        let change_of = |node: Node| {
            let path = &self.by_node[node as usize];
            let [before, after] = path.means;
            let inclusive_error_ns = error.of_change_ns(before.inclusive_ns, after.inclusive_ns);
            let certain_ns = path.growth_ns() - inclusive_error_ns - renamed_ns[node as usize];
            let can_fail = !path.is_unmatched && samples_of(node) >= FEW_SAMPLES;
            SampledChange {
                node,
                before,
                after,
                inclusive_error_ns,
                exclusive_error_ns: error.of_change_ns(before.exclusive_ns, after.exclusive_ns),
                certain_growth_ns: if can_fail { certain_ns.max(0.0) } else { 0.0 },
            }
        };
        let mut changes: Vec<SampledChange> = nodes.into_iter().map(change_of).collect();
        changes.sort_by_key(|change| Reverse(change.exclusive_ns().abs() as u64));
        changes
    }
}
