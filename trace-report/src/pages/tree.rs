//! The call paths with the most time.

use trace_analysis::profiles::TreeSampling;
use trace_analysis::{Tree, View};

use super::tree_rows::TreeRows;
use crate::page::{Block, Page, RowLimit};
use crate::tables;
use crate::units::{count, duration};
use crate::wording::counted;

/// The heaviest paths in the first `levels` levels of `tree`, in the tree's order.
pub fn tree(tree: &Tree, view: View, levels: usize, limit: RowLimit) -> Page<'_> {
    let rows = TreeRows::pick(tree, view, levels, limit);
    let left_out = rows.left_out;
    let indexes = rows.indexes();
    let table = tables::tree_nodes_labelled(tree, view, move |index| rows.label(index));

    let mut page = Page::default();
    page.push(Block::Table(table.with_rows(indexes).showing(&column_keys(tree, view))));
    page.note_left_out(left_out, "paths");
    if let Some(sampling) = tree.sampling {
        page.end_paragraph();
        page.line(legend(sampling));
    }
    page
}

fn legend(sampling: TreeSampling) -> String {
    let samples = counted(sampling.samples, "sample");
    let thread_time = duration(sampling.thread_ns);
    format!("~ is running time, estimated from {samples}. Shares are of all thread time, {thread_time}.")
}

/// The columns that say something about this tree.
fn column_keys(tree: &Tree, view: View) -> Vec<&'static str> {
    let mut keys = match view {
        View::TopDown => vec!["shown_inclusive", "shown_share", "shown_exclusive", "shown_calls"],
        View::BottomUp { .. } => vec!["shown_exclusive", "shown_share", "shown_inclusive", "shown_calls"],
    };
    if tree.nodes.iter().any(|node| node.exact_beneath_ns > 0) {
        keys.push("exact_beneath_ns");
    }
    if tree.nodes.iter().any(|node| node.device_ns.sum > 0) {
        keys.push("device_ns");
    }
    if tree.ranks.len() > 1 {
        keys.extend(["rank_mean", "rank_min", "rank_max", "rank_stddev"]);
    }
    keys.push("label");
    keys
}

/// What a tree lacks.
pub fn tree_notes(tree: &Tree) -> Vec<String> {
    let mut notes = Vec::new();
    if tree.throttled > 0 {
        let calls = count(tree.throttled);
        notes.push(format!("warning: {calls} calls were only counted, and are on no call path"));
    }
    if let Some(sampling) = tree.sampling
        && sampling.ranks < tree.ranks.len()
    {
        notes.push(format!(
            "warning: only {} of {} ranks were sampled, so the others have other call paths; --exact gives all the same",
            sampling.ranks,
            tree.ranks.len()
        ));
    }
    notes
}
