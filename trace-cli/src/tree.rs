//! `rtrace profile --tree`, `--bottom-up` and `--flat`.

use std::cmp::Reverse;
use std::io;

use serde_json::{Value, json};
use trace_analysis::units::{count, duration};
use trace_analysis::{Spread, Tree, TreeNode, View};

use crate::args::Format;
use crate::{output, records};

/// A table indents no further than this.
const DEEPEST_INDENT: usize = 40;

pub fn print(tree: &Tree, view: View, depth: usize, top: usize, format: &Format) -> io::Result<()> {
    if tree.throttled > 0 {
        output::say(&format!(
            "warning: {} calls were only counted, and are on no call path",
            count(tree.throttled)
        ));
    }
    let shown = (0..tree.nodes.len()).filter(|&index| tree.nodes[index].depth < depth);
    if !format.json && !format.csv {
        return print_table(tree, view, shown.collect(), top);
    }
    let mut path = Vec::new();
    let rows = shown.map(|index| {
        let node = &tree.nodes[index];
        path.truncate(node.depth);
        path.push(&node.frame);
        record(index, node, records::path(path.iter().copied()))
    });
    if format.json { records::json(&json!({"ranks": tree.ranks}), "nodes", rows) } else { records::csv(rows) }
}

fn record(id: usize, node: &TreeNode, path: Value) -> Value {
    let mut row = json!({
        "id": id,
        "parent": node.parent,
        "path": path,
        "name": node.frame.name,
        "caller": node.frame.caller,
        "kind": node.frame.kind.label(),
        "category": node.category.label(),
        "unfinished": node.unfinished,
    });
    let figures = [
        ("calls", "", node.calls),
        ("inclusive", "_ns", node.inclusive_ns),
        ("exclusive", "_ns", node.exclusive_ns),
        ("device", "_ns", node.device_ns),
    ];
    for (name, unit, Spread { sum, mean, min, min_rank, max, max_rank, deviation }) in figures {
        let rounded = |value: f64| if unit.is_empty() { json!(value) } else { json!(value.round() as u64) };
        row[format!("{name}{unit}")] = json!(sum);
        row[format!("{name}_mean{unit}")] = rounded(mean);
        row[format!("{name}_min{unit}")] = json!(min);
        row[format!("{name}_min_rank")] = json!(min_rank);
        row[format!("{name}_max{unit}")] = json!(max);
        row[format!("{name}_max_rank")] = json!(max_rank);
        row[format!("{name}_stddev{unit}")] = rounded(deviation);
    }
    row
}

/// Prints the `top` paths with the most time, or all if that is 0.
fn print_table(tree: &Tree, view: View, mut shown: Vec<usize>, top: usize) -> io::Result<()> {
    let is_top_down = view == View::TopDown;
    let main = |node: &TreeNode| if is_top_down { node.inclusive_ns } else { node.exclusive_ns };
    // No path weighs more than its parent, so none is shown without it.
    let mut weights: Vec<u64> = tree.nodes.iter().map(|node| main(node).sum).collect();
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        node.parent.into_iter().for_each(|parent| weights[parent] = weights[parent].max(weights[index]));
    }
    let paths = shown.len();
    shown.sort_by_key(|&index| Reverse(weights[index]));
    shown.truncate(if top == 0 { paths } else { top });
    shown.sort_unstable();

    // A share is of all the time on threads, on devices, or elsewhere.
    let mut all = [0.0; 3];
    for node in tree.nodes.iter().filter(|node| is_top_down || node.depth == 0) {
        all[node.frame.kind as usize] += node.exclusive_ns.sum as f64;
    }
    let mut tops = vec![0; tree.nodes.len()];
    (0..tops.len()).for_each(|index| {
        tops[index] = tree.nodes[index].parent.filter(|_| !is_top_down).map_or(index, |parent| tops[parent])
    });
    let (has_ranks, has_device) =
        (tree.ranks.len() > 1, tree.nodes.iter().any(|node| node.device_ns.sum > 0));
    let mut header = if is_top_down {
        vec!["Inclusive", "Share", "Exclusive"]
    } else {
        vec!["Exclusive", "Share", "Inclusive"]
    };
    header.push("Calls");
    header.extend(has_device.then_some("Device"));
    header.extend(["Rank mean", "Min (rank)", "Max (rank)", "Std dev"].iter().filter(|_| has_ranks));
    header.push(match view {
        View::TopDown => "Call path",
        View::BottomUp { levels: 1 } => "Region",
        View::BottomUp { .. } => "Region, and its callers",
    });
    let row = |&index: &usize| {
        let (node, first) = (&tree.nodes[index], main(&tree.nodes[index]));
        let second = if is_top_down { node.exclusive_ns } else { node.inclusive_ns };
        let share = output::percent(
            first.sum as f64 / f64::max(all[tree.nodes[tops[index]].frame.kind as usize], 1.0),
        );
        let mut row = vec![duration(first.sum), share, duration(second.sum), count(node.calls.sum)];
        row.extend(has_device.then(|| duration(node.device_ns.sum)));
        if has_ranks {
            let of_rank = |ns, rank| format!("{} ({rank})", duration(ns));
            row.extend([duration(first.mean.round() as u64), of_rank(first.min, first.min_rank)]);
            row.extend([of_rank(first.max, first.max_rank), duration(first.deviation.round() as u64)]);
        }
        let mut label = "  ".repeat(node.depth.min(DEEPEST_INDENT));
        if node.depth > DEEPEST_INDENT {
            label += &format!("[{}] ", node.depth + 1);
        }
        label += &node.frame.label();
        if node.unfinished > 0 {
            label += &format!(" ({} unfinished)", count(node.unfinished));
        }
        row.push(label);
        row
    };
    output::table(header, &shown.iter().map(row).collect::<Vec<_>>())?;
    output::more(paths - shown.len(), "paths", "--top 0")
}
