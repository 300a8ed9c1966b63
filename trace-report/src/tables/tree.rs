//! The time on each call path, with statistics across ranks.

use std::cell::LazyCell;
use std::rc::Rc;

use trace_analysis::profiles::{Estimate, FEW_SAMPLES};
use trace_analysis::{Frame, RegionKind, Spread, Tree, TreeNode, View};

use super::call_path::{FRAMES_AT_EACH_END, abridged_call_path_cell};
use crate::table::{Cell, Table, TableBuilder, Unit};
use crate::units::{count, duration, estimated, percent};
use crate::wording::short_function_name;

/// A label is indented by no more levels than this.
const DEEPEST_INDENT: usize = 40;

/// A region's samples get a remark if they stand for more than this many times its exact time.
const NOTABLE_EXCESS: u64 = 2;

/// The figure of a path that has no samples.
const NOTHING: Spread =
    Spread { sum: 0, mean: 0.0, min: 0, min_rank: 0, max: 0, max_rank: 0, deviation: 0.0 };

/// A node, with its index in [`Tree::nodes`].
#[derive(Clone, Copy)]
struct IndexedNode<'a> {
    index: usize,
    node: &'a TreeNode,
}

/// One of the quantities that a node has for each rank.
#[derive(Clone, Copy)]
struct Metric {
    /// The start of its columns' keys.
    stem: &'static str,
    heading: &'static str,
    unit: Unit,
    /// A sampled path has no exact figures.
    spread_of: fn(&TreeNode) -> Option<&Spread>,
}

const CALLS: Metric =
    Metric { stem: "calls", heading: "Calls", unit: Unit::Count, spread_of: |node| exact(node, &node.calls) };
const INCLUSIVE: Metric = Metric {
    stem: "inclusive",
    heading: "Inclusive",
    unit: Unit::Nanoseconds,
    spread_of: |node| exact(node, &node.inclusive_ns),
};
const EXCLUSIVE: Metric = Metric {
    stem: "exclusive",
    heading: "Exclusive",
    unit: Unit::Nanoseconds,
    spread_of: |node| exact(node, &node.exclusive_ns),
};
const DEVICE: Metric = Metric {
    stem: "device",
    heading: "Device",
    unit: Unit::Nanoseconds,
    spread_of: |node| Some(&node.device_ns),
};
const SAMPLES: Metric = Metric {
    stem: "samples",
    heading: "Samples",
    unit: Unit::Count,
    spread_of: |node| Some(estimate(node, |estimate| &estimate.samples)),
};
const ESTIMATED_INCLUSIVE: Metric = Metric {
    stem: "estimated_inclusive",
    heading: "Estimated inclusive",
    unit: Unit::Nanoseconds,
    spread_of: |node| Some(estimate(node, |estimate| &estimate.inclusive_ns)),
};
const ESTIMATED_EXCLUSIVE: Metric = Metric {
    stem: "estimated_exclusive",
    heading: "Estimated exclusive",
    unit: Unit::Nanoseconds,
    spread_of: |node| Some(estimate(node, |estimate| &estimate.exclusive_ns)),
};

fn exact<'a>(node: &TreeNode, figure: &'a Spread) -> Option<&'a Spread> {
    if node.is_sampled { None } else { Some(figure) }
}

fn estimate(node: &TreeNode, figure_of: fn(&Estimate) -> &Spread) -> &Spread {
    node.estimate.as_deref().map_or(&NOTHING, figure_of)
}

fn inclusive_samples(node: &TreeNode) -> u64 {
    node.estimate.as_ref().map_or(0, |estimate| estimate.samples.sum)
}

fn exclusive_samples(node: &TreeNode) -> u64 {
    node.estimate.as_ref().map_or(0, |estimate| estimate.exclusive_samples)
}

/// A path's exact inclusive time, or a sampled path's estimate of it.
fn inclusive_time(node: &TreeNode) -> &Spread {
    if node.is_sampled { estimate(node, |estimate| &estimate.inclusive_ns) } else { &node.inclusive_ns }
}

/// A path's exact exclusive time, or a sampled path's estimate of it.
fn exclusive_time(node: &TreeNode) -> &Spread {
    if node.is_sampled { estimate(node, |estimate| &estimate.exclusive_ns) } else { &node.exclusive_ns }
}

/// How many samples the [`leading_time`] of a sampled path rests on.
fn leading_samples(node: &TreeNode, view: View) -> u64 {
    if view == View::TopDown { inclusive_samples(node) } else { exclusive_samples(node) }
}

/// A figure of `node` for people. A sampled path's is marked, and rests on `samples`.
fn marked(node: &TreeNode, figure: String, samples: u64) -> String {
    if node.is_sampled { estimated(&figure, samples) } else { figure }
}

/// The time by which a view ranks its paths: inclusive from the top down, and exclusive from the bottom up.
/// For a sampled path it is an estimate.
pub fn leading_time(node: &TreeNode, view: View) -> &Spread {
    match view {
        View::TopDown => inclusive_time(node),
        View::BottomUp { .. } => exclusive_time(node),
    }
}

/// A row for each node of `tree`, which was made for `view`.
///
/// The columns `share`, `rank_mean`, `rank_min`, `rank_max`, `rank_stddev` and `imbalance` are of the view's
/// [`leading_time`]. Reading `share` or `path` takes one pass over the tree, once for each table.
///
/// The columns `shown_inclusive`, `shown_exclusive`, `shown_share` and `shown_calls` have either kind of path's figure,
/// with estimates marked. Only a tree with samples has `sampled` and the columns after it.
pub fn tree_nodes(tree: &Tree, view: View) -> Table<'_> {
    tree_nodes_labelled(tree, view, |index| {
        indented(&node_label(&tree.nodes[index]), tree.nodes[index].depth)
    })
}

/// Like [`tree_nodes`], with the `label` that `label_of` gives for each node's index.
pub(crate) fn tree_nodes_labelled<'a>(
    tree: &'a Tree,
    view: View,
    label_of: impl Fn(usize) -> String + 'a,
) -> Table<'a> {
    let paths = LazyCell::new(move || TreePaths::new(tree));
    let shares = Rc::new(LazyCell::new(move || tree_shares(tree, view)));
    let label_heading = match view {
        View::TopDown => "Call path",
        View::BottomUp { levels: 1 } if tree.sampling.is_some() => "Function or region",
        View::BottomUp { .. } if tree.sampling.is_some() => "Function or region, and its callers",
        View::BottomUp { levels: 1 } => "Region",
        View::BottomUp { .. } => "Region, and its callers",
    };

    let mut table =
        TableBuilder::of_fn(tree.nodes.len(), move |index| IndexedNode { index, node: &tree.nodes[index] });
    table.column("id", "Id", Unit::Number, |row| row.index);
    table.column("parent", "Parent", Unit::Number, |row| row.node.parent);
    table.column("path", "Call path", Unit::CallPath, move |row| paths.cell(row.index));
    table.column("name", "Name", Unit::Text, |row| &row.node.frame.name);
    table.column("caller", "Called from", Unit::Text, |row| row.node.frame.caller.as_ref());
    table.column("kind", "Kind", Unit::Text, |row| row.node.frame.kind.label());
    table.column("category", "Category", Unit::Text, |row| row.node.category.label());
    table.column("unfinished", "Unfinished", Unit::Count, |row| row.node.unfinished);
    for metric in [CALLS, INCLUSIVE, EXCLUSIVE, DEVICE] {
        add_metric_columns(&mut table, metric);
    }
    if tree.sampling.is_some() {
        add_sample_columns(&mut table);
    }
    let share = move |row: IndexedNode| shares[row.index];
    table.derived("share", "Share", Unit::Share, share.clone());
    table.derived("shown_share", "Share", Unit::Share, move |row| {
        marked(row.node, percent(share(row)), leading_samples(row.node, view))
    });
    add_shown_columns(&mut table);
    add_leading_time_columns(&mut table, view);
    table.derived("label", label_heading, Unit::Text, move |row| label_of(row.index));
    table.build()
}

/// The rows of [`tree_nodes`] that are in the first `levels` levels of `tree`.
pub fn tree_rows_within(tree: &Tree, levels: usize) -> impl Iterator<Item = usize> {
    (0..tree.nodes.len()).filter(move |&index| tree.nodes[index].depth < levels)
}

/// A whole tree as one record: its ranks, and `nodes`, which holds rows of [`tree_nodes`].
pub fn tree<'a>(tree: &'a Tree, nodes: Table<'a>) -> Table<'a> {
    let mut record = TableBuilder::record(tree);
    record.column("ranks", "Ranks", Unit::Ranks, |tree| Cell::ranks(&tree.ranks));
    if let Some(sampling) = tree.sampling {
        record.column("samples", "Samples", Unit::Count, move |_| sampling.samples);
        record.column("thread_ns", "All thread time", Unit::Nanoseconds, move |_| sampling.thread_ns);
    }
    record.nested("nodes", "Call paths", nodes);
    record.build()
}

/// Adds a metric's sum over the ranks, and its statistics across them.
fn add_metric_columns<'a>(table: &mut TableBuilder<'a, IndexedNode<'a>>, metric: Metric) {
    let Metric { stem, heading, unit, spread_of } = metric;
    let suffix = if unit == Unit::Nanoseconds { "_ns" } else { "" };
    let spread = move |row: IndexedNode<'a>| spread_of(row.node);
    table.column(format!("{stem}{suffix}"), heading, unit, move |row| spread(row).map(|it| it.sum));
    table.column(format!("{stem}_mean{suffix}"), "Rank mean", unit, move |row| spread(row).map(|it| it.mean));
    table.column(format!("{stem}_min{suffix}"), "Min", unit, move |row| spread(row).map(|it| it.min));
    table
        .column(format!("{stem}_min_rank"), "Rank", Unit::Rank, move |row| spread(row).map(|it| it.min_rank));
    table.column(format!("{stem}_max{suffix}"), "Max", unit, move |row| spread(row).map(|it| it.max));
    table
        .column(format!("{stem}_max_rank"), "Rank", Unit::Rank, move |row| spread(row).map(|it| it.max_rank));
    table.column(format!("{stem}_stddev{suffix}"), "Std dev", unit, move |row| {
        spread(row).map(|it| it.deviation)
    });
}

/// Adds what the samples say of each path.
fn add_sample_columns<'a>(table: &mut TableBuilder<'a, IndexedNode<'a>>) {
    table.column("sampled", "Sampled", Unit::Flag, |row| row.node.is_sampled);
    table.column("exact_beneath_ns", "Exact beneath", Unit::Nanoseconds, |row| {
        Some(row.node.exact_beneath_ns).filter(|&ns| ns > 0)
    });
    table.column("exclusive_samples", "Samples", Unit::Count, |row| exclusive_samples(row.node));
    for metric in [SAMPLES, ESTIMATED_INCLUSIVE, ESTIMATED_EXCLUSIVE] {
        add_metric_columns(table, metric);
    }
}

/// Adds the columns in which people see exact figures and estimates together.
fn add_shown_columns<'a>(table: &mut TableBuilder<'a, IndexedNode<'a>>) {
    table.derived("shown_inclusive", "Inclusive", Unit::Nanoseconds, |row| {
        marked(row.node, duration(inclusive_time(row.node).sum), inclusive_samples(row.node))
    });
    table.derived("shown_exclusive", "Exclusive", Unit::Nanoseconds, |row| {
        marked(row.node, duration(exclusive_time(row.node).sum), exclusive_samples(row.node))
    });
    table.derived("shown_calls", "Calls", Unit::Count, |row| {
        exact(row.node, &row.node.calls).map(|it| it.sum)
    });
}

/// Adds what people see of how the ranks differ in the view's leading time.
fn add_leading_time_columns<'a>(table: &mut TableBuilder<'a, IndexedNode<'a>>, view: View) {
    let mut add_column = |key, heading, unit, text_of: fn(&Spread) -> String| {
        table.derived(key, heading, unit, move |row| {
            let samples = leading_samples(row.node, view);
            // Other columns say that the samples are too few.
            if row.node.is_sampled && samples < FEW_SAMPLES {
                return None;
            }
            Some(marked(row.node, text_of(leading_time(row.node, view)), samples))
        });
    };
    add_column("rank_mean", "Rank mean", Unit::Nanoseconds, |time| duration(time.mean.round() as u64));
    add_column("rank_min", "Min (rank)", Unit::Text, |time| time_and_rank(time.min, time.min_rank));
    add_column("rank_max", "Max (rank)", Unit::Text, |time| time_and_rank(time.max, time.max_rank));
    add_column("rank_stddev", "Std dev", Unit::Nanoseconds, |time| duration(time.deviation.round() as u64));
    add_column("imbalance", "Imbalance", Unit::Imbalance, |time| {
        format!("+{:.0}%", 100.0 * time.imbalance())
    });
}

fn time_and_rank(ns: u64, rank: u32) -> String {
    format!("{} ({rank})", duration(ns))
}

/// A label as it stands under `depth` other rows.
pub(crate) fn indented(label: &str, depth: usize) -> String {
    let indent = "  ".repeat(depth.min(DEEPEST_INDENT));
    if depth > DEEPEST_INDENT { format!("{indent}[{}] {label}", depth + 1) } else { indent + label }
}

/// A path's last step, with any remarks.
pub(crate) fn node_label(node: &TreeNode) -> String {
    if node.is_sampled {
        return short_function_name(&node.frame.label());
    }
    let mut label = node.frame.label();
    if node.unfinished > 0 {
        label += &format!(" ({} unfinished)", count(node.unfinished));
    }
    // A function that was throttled or paused goes on running without its region.
    let estimated_ns = estimate(node, |estimate| &estimate.inclusive_ns).sum;
    if inclusive_samples(node) >= FEW_SAMPLES && estimated_ns / NOTABLE_EXCESS > node.inclusive_ns.sum {
        label += &format!(" (~{} by its samples)", duration(estimated_ns));
    }
    label
}

/// For each node, its [`leading_time`] as a part of all the time in regions: on threads, on devices, or elsewhere.
/// With samples, a share on threads is of all thread time.
pub fn tree_shares(tree: &Tree, view: View) -> Vec<f64> {
    const REGION_KINDS: usize = RegionKind::Async as usize + 1;
    let mut all_ns_by_kind = [0.0_f64; REGION_KINDS];
    // From the bottom up, a node holds a part of the time of the region at its top, and is of that one's kind.
    let mut kinds: Vec<RegionKind> = Vec::with_capacity(tree.nodes.len());
    for node in &tree.nodes {
        // The tree may come from another machine, so a parent's index is not trusted.
        let parent_kind = node.parent.and_then(|parent| kinds.get(parent).copied());
        match parent_kind {
            Some(kind) if view != View::TopDown => kinds.push(kind),
            _ => {
                kinds.push(node.frame.kind);
                all_ns_by_kind[node.frame.kind as usize] += node.exclusive_ns.sum as f64;
            }
        }
    }
    if let Some(sampling) = tree.sampling {
        all_ns_by_kind[RegionKind::Host as usize] = sampling.thread_ns as f64;
    }
    let share = |(node, kind): (&TreeNode, RegionKind)| {
        leading_time(node, view).sum as f64 / all_ns_by_kind[kind as usize].max(1.0)
    };
    tree.nodes.iter().zip(kinds).map(share).collect()
}

/// Finds any node's call path in a bounded number of steps, however deep the node is.
struct TreePaths<'a> {
    nodes: &'a [TreeNode],
    /// For each node, the last node of its path that is among the path's outermost [`FRAMES_AT_EACH_END`].
    outer_ends: Vec<usize>,
}

impl<'a> TreePaths<'a> {
    fn new(tree: &'a Tree) -> Self {
        let mut outer_ends: Vec<usize> = Vec::with_capacity(tree.nodes.len());
        for (index, node) in tree.nodes.iter().enumerate() {
            match node.parent {
                Some(parent) if node.depth >= FRAMES_AT_EACH_END => outer_ends.push(outer_ends[parent]),
                _ => outer_ends.push(index),
            }
        }
        Self { nodes: &tree.nodes, outer_ends }
    }

    fn cell(&self, index: usize) -> Cell<'a> {
        let length = self.nodes[index].depth + 1;
        if length <= 2 * FRAMES_AT_EACH_END {
            return Cell::list(self.last_frames(index, length).into_iter().map(Frame::label));
        }
        let outermost = self.last_frames(self.outer_ends[index], FRAMES_AT_EACH_END);
        let innermost = self.last_frames(index, FRAMES_AT_EACH_END);
        abridged_call_path_cell(outermost, innermost)
    }

    /// The last `count` frames of a node's path, outermost first.
    fn last_frames(&self, index: usize, count: usize) -> Vec<&'a Frame> {
        let upwards = std::iter::successors(Some(index), |&index| self.nodes[index].parent);
        let mut frames: Vec<&Frame> = upwards.take(count).map(|index| &self.nodes[index].frame).collect();
        frames.reverse();
        frames
    }
}
