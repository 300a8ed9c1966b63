//! Two runs side by side: their lengths and the paths of their regions.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Cancelled, Run, Track};
use trace_core::{Paradigm, Role};

use super::sampled::{SampledChange, SampledDiff};
use crate::base::paths::{Paths, RegionClass};
use crate::base::sums::between;
use crate::base::trie::{Node, ROOT};
use crate::base::{Frame, RegionKind, Scope};
use crate::profiles::tree::{Content, OFFSET_MARK, Tree, TreeSums, View, has_unfinished_spans};

/// A path's growth counts only if it is this part of the first run's length too.
const NOTICEABLE_PART_OF_RUN: f64 = 0.01;

/// One path's figures in one run, as means over its ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Means {
    /// The finished calls.
    pub calls: f64,
    /// The time during which the path was open.
    pub inclusive_ns: f64,
    /// The time during which the path was innermost.
    pub exclusive_ns: f64,
}

/// One path in both runs. Where it is missing, its figures are 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    node: Node,
    /// The figures in the first run.
    pub before: Means,
    /// The figures in the second run.
    pub after: Means,
}

impl Change {
    /// How much the path's exclusive time has grown.
    pub fn exclusive_ns(&self) -> f64 {
        self.after.exclusive_ns - self.before.exclusive_ns
    }

    /// How much the path's inclusive time has grown.
    pub fn inclusive_ns(&self) -> f64 {
        self.after.inclusive_ns - self.before.inclusive_ns
    }
}

/// Two runs, side by side.
pub struct Diff {
    /// The lengths of the first run and of the second.
    pub duration_ns: [u64; 2],
    /// How many ranks the first run has, and the second.
    pub ranks: [usize; 2],
    /// Whether the first run was sampled, and the second.
    pub has_samples: [bool; 2],
    /// The paths that end in a sampled frame, if samples were asked for and both runs have them.
    pub sampled: Option<SampledDiff>,
    /// Every path of either run's regions, by how much its exclusive time has changed, from the most.
    pub changes: Vec<Change>,
    paths: Paths,
}

/// A path that does not get faster in step with the number of ranks. Its times are exclusive, and means over the ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct ScalingLoss {
    /// The path's steps, outermost first.
    pub path: Vec<Frame>,
    /// The time in the run with more ranks.
    pub ns: f64,
    /// What that would be if the other run's time were shared among as many ranks.
    pub ideal_ns: f64,
    /// Whether the times are estimates from samples.
    pub is_sampled: bool,
}

impl ScalingLoss {
    /// The time beyond the ideal.
    pub fn excess_ns(&self) -> f64 {
        self.ns - self.ideal_ns
    }
}

/// What has grown by more than a limit.
pub struct Regression<'a> {
    /// Whether the whole run has.
    pub is_longer: bool,
    /// Of the paths that have, the one whose exclusive time has grown most.
    pub worst: Option<&'a Change>,
    /// The same of the sampled paths.
    pub worst_sampled: Option<&'a SampledChange>,
}

impl Regression<'_> {
    /// Whether anything is over the limit.
    pub fn has_failed(&self) -> bool {
        self.is_longer || self.worst.is_some() || self.worst_sampled.is_some()
    }
}

impl Diff {
    /// A path's steps, outermost first.
    pub fn path(&self, change: &Change) -> Vec<Frame> {
        self.paths.frames_of(change.node)
    }

    /// If the runs' numbers of ranks differ, the paths on which a rank of the larger run takes longer than its share of the
    /// smaller run's work would. They are by that excess from the most, and it is at least 1% of the larger run.
    pub fn scaling_losses(&self) -> Vec<ScalingLoss> {
        let larger = usize::from(self.ranks[1] > self.ranks[0]);
        if self.ranks[0] == self.ranks[1] {
            return Vec::new();
        }
        let shrinking = self.ranks[1 - larger] as f64 / self.ranks[larger] as f64;
        let least_ns = NOTICEABLE_PART_OF_RUN * self.duration_ns[larger] as f64;
        let mut losses = Vec::new();
        let mut consider = |path: &dyn Fn() -> Vec<Frame>, ns: [f64; 2], error_ns: Option<f64>| {
            let ideal_ns = ns[1 - larger] * shrinking;
            if ns[larger] - ideal_ns > least_ns.max(error_ns.unwrap_or(0.0)) {
                losses.push(ScalingLoss {
                    path: path(),
                    ns: ns[larger],
                    ideal_ns,
                    is_sampled: error_ns.is_some(),
                });
            }
        };
        for change in &self.changes {
            consider(&|| self.path(change), [change.before.exclusive_ns, change.after.exclusive_ns], None);
        }
        if let Some(sampled) = &self.sampled {
            for change in &sampled.changes {
                let ns = [change.before.exclusive_ns, change.after.exclusive_ns];
                consider(&|| sampled.path(change), ns, Some(change.exclusive_error_ns));
            }
        }
        losses.sort_by(|one, other| other.excess_ns().total_cmp(&one.excess_ns()));
        losses
    }

    /// Whether the second run is longer than the first by more than `part` of it.
    pub fn is_longer_by(&self, part: f64) -> bool {
        let [before_ns, after_ns] = self.duration_ns;
        after_ns as f64 > before_ns as f64 * (1.0 + part)
    }

    /// Whether a path's inclusive time has grown by more than `part` of itself, and enough to matter. Starting and
    /// ending MPI, and the tracer's own work, vary too much to count.
    pub fn has_grown_by(&self, change: &Change, part: f64) -> bool {
        let meaning = self.paths.class(change.node).meaning;
        if let (Paradigm::Tracer, _) | (Paradigm::Mpi, Role::Init | Role::Finalize) =
            (meaning.paradigm, meaning.role)
        {
            return false;
        }
        change.inclusive_ns() > self.allowed_growth_ns(change.before.inclusive_ns, part)
    }

    /// Like [`Diff::has_grown_by`] for a sampled path, whose growth counts only as far as it is certain.
    pub fn has_surely_grown_by(&self, change: &SampledChange, part: f64) -> bool {
        change.certain_growth_ns > self.allowed_growth_ns(change.before.inclusive_ns, part)
    }

    /// How much a path that took `before_ns` may grow.
    fn allowed_growth_ns(&self, before_ns: f64, part: f64) -> f64 {
        let [run_before_ns, _] = self.duration_ns;
        (part * before_ns).max(NOTICEABLE_PART_OF_RUN * run_before_ns as f64)
    }

    /// What has grown by more than `part` of itself.
    pub fn regression(&self, part: f64) -> Regression<'_> {
        let grown = self.changes.iter().filter(|change| self.has_grown_by(change, part));
        let worst = grown.max_by(|a, b| a.exclusive_ns().total_cmp(&b.exclusive_ns()));
        let sampled = self.sampled.iter().flat_map(|sampled| &sampled.changes);
        let grown = sampled.filter(|change| self.has_surely_grown_by(change, part));
        let worst_sampled = grown.max_by(|a, b| a.exclusive_ns().total_cmp(&b.exclusive_ns()));
        Regression { is_longer: self.is_longer_by(part), worst, worst_sampled }
    }
}

/// Compares the top-down trees of two runs, with their samples if both have them.
pub fn diff(runs: [&Run; 2]) -> Result<Diff, Cancelled> {
    diff_of(runs, Content::WithSamples)
}

/// Like [`diff`], of the given `content`.
pub fn diff_of(runs: [&Run; 2], content: Content) -> Result<Diff, Cancelled> {
    let [before, after] = runs;
    let mut paths = Paths::default();
    // All of an unannotated program's own work is on this path.
    let outside = paths.child(ROOT, &Frame::outside(), RegionClass::USER);
    let first = RunMeans::of(before, &mut paths, outside)?;
    let second = RunMeans::of(after, &mut paths, outside)?;

    let mut changes = Vec::new();
    for node in paths.nodes() {
        let change = Change { node, before: first.at(node), after: second.at(node) };
        let is_empty = change.before == Means::default() && change.after == Means::default();
        if node != outside || !is_empty {
            changes.push(change);
        }
    }
    changes.sort_by_key(|change| Reverse(change.exclusive_ns().abs() as u64));

    let has_samples = runs.map(|run| run.processes().iter().any(|process| process.samples.is_some()));
    let mut sampled = None;
    if content == Content::WithSamples && has_samples == [true, true] {
        sampled = Some(SampledDiff::of(runs)?);
    }
    // A sampled run lasts from its program's start to its end, which an unsampled one does not show.
    let length_of = if has_samples[0] == has_samples[1] { whole_length_ns } else { length_of_events_ns };
    Ok(Diff {
        duration_ns: runs.map(length_of),
        has_samples,
        sampled,
        ranks: [first.rank_count, second.rank_count],
        changes,
        paths,
    })
}

fn whole_length_ns(run: &Run) -> u64 {
    run.duration().max(0) as u64
}

/// The time from a run's first event to its last, or its whole length if it has no events.
fn length_of_events_ns(run: &Run) -> u64 {
    let extents = run.processes().iter().filter_map(|process| {
        let (start, end) = process.extent()?;
        Some((process.run_from_local(start), process.run_from_local(end)))
    });
    match extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
        Some((start, end)) => between(start, end),
        None => whole_length_ns(run),
    }
}

/// One run's side of a comparison.
struct RunMeans {
    rank_count: usize,
    /// By node of the paths that both runs share.
    means: Vec<Means>,
}

impl RunMeans {
    /// Adds the paths of `run` to `paths`. The time in no region goes to `outside`.
    fn of(run: &Run, paths: &mut Paths, outside: Node) -> Result<Self, Cancelled> {
        let sums = Cancel::whole_or_cancelled(|| {
            TreeSums::of(&Scope::default().select(run), View::TopDown, Content::Exact)
        })?;
        let tree = sums.to_tree(View::TopDown);
        let rank_count = tree.ranks.len();
        let outside_ns =
            Cancel::whole_or_cancelled(|| time_outside_regions(run, &tree))? / rank_count.max(1) as f64;
        let mut means = vec![Means::default(); paths.len()];
        means[outside as usize] = Means { calls: 0.0, inclusive_ns: outside_ns, exclusive_ns: outside_ns };

        let mut shared_nodes = Vec::new();
        for mut node in tree.nodes {
            let class = sums.paths.class_of(&node.frame);
            // A rebuild moves an offset, so such a caller would match nothing in the other run.
            node.frame.caller.take_if(|caller| caller.contains(OFFSET_MARK));
            let parent = node.parent.map_or(ROOT, |parent| shared_nodes[parent]);
            let shared = paths.child(parent, &node.frame, class);
            shared_nodes.push(shared);

            means.resize(paths.len(), Means::default());
            let sum = &mut means[shared as usize];
            sum.calls += node.calls.mean;
            sum.inclusive_ns += node.inclusive_ns.mean;
            sum.exclusive_ns += node.exclusive_ns.mean;
        }
        Ok(Self { rank_count, means })
    }

    fn at(&self, node: Node) -> Means {
        self.means.get(node as usize).copied().unwrap_or_default()
    }
}

/// The time that all threads of `run` spent in no region. `tree` is its top-down tree.
fn time_outside_regions(run: &Run, tree: &Tree) -> f64 {
    let outermost = tree.nodes.iter().filter(|node| node.depth == 0 && node.frame.kind == RegionKind::Host);
    let inside_ns: f64 = outermost.map(|node| node.inclusive_ns.sum as f64).sum();
    let tracks = run.processes().iter().flat_map(|process| &process.tracks);
    let lifetimes_ns: f64 =
        tracks.filter(|track| track.is_nested()).map(|track| lifetime_ns(track) as f64).sum();
    (lifetimes_ns - inside_ns).max(0.0)
}

/// The time from a thread's first event to its last, or to the end of its unfinished spans.
fn lifetime_ns(thread: &Track) -> u64 {
    let Some((start, mut end)) = thread.extent() else { return 0 };
    if has_unfinished_spans(thread) {
        end = thread.horizon();
    }
    end - start
}
