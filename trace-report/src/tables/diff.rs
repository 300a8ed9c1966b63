//! What has changed from one run to another.

use std::borrow::Cow;
use std::rc::Rc;

use trace_analysis::profiles::ScalingLoss;
use trace_analysis::{Change, Diff, Frame, Means};

use super::call_path::call_path_cell;
use super::sampled_diff::sampled_diff_paths;
use crate::table::{Cell, Table, TableBuilder, Unit};
use crate::units::{count, relative_change};

/// One call path's means over the ranks, in each of two runs.
#[derive(Clone, Copy)]
pub struct BeforeAndAfter {
    /// The means in the first run.
    pub before: Means,
    /// The means in the second run.
    pub after: Means,
}

/// A row for each call path of two compared runs. `path_of` and `means_of` look into one of `changes`.
pub fn path_changes<'a, PathChange>(
    changes: &'a [PathChange],
    path_of: impl Fn(&'a PathChange) -> Cow<'a, [Frame]> + 'a,
    means_of: fn(&PathChange) -> BeforeAndAfter,
) -> Table<'a> {
    path_change_columns(changes, path_of, means_of).build()
}

/// The [`path_changes`] of `diff`, each with whether it has grown by more than `limit`, a part of itself.
pub fn diff_paths(diff: &Diff, limit: Option<f64>) -> Table<'_> {
    let means_of = |change: &Change| BeforeAndAfter { before: change.before, after: change.after };
    let mut table = path_change_columns(&diff.changes, |change| Cow::Owned(diff.path(change)), means_of);
    table.column("failed", "Failed", Unit::Flag, move |change| {
        limit.is_some_and(|limit| diff.has_grown_by(change, limit))
    });
    table.build().showing(&[
        "exclusive_change_ns",
        "growth",
        "exclusive_before_ns",
        "exclusive_after_ns",
        "inclusive_change_ns",
        "calls",
        "path",
    ])
}

/// A row for each path that has stopped scaling, if the runs' numbers of ranks differ.
pub fn scaling_losses<'a>(diff: &Diff) -> Table<'a> {
    let losses: Vec<Rc<ScalingLoss>> = diff.scaling_losses().into_iter().map(Rc::new).collect();
    let mut table = TableBuilder::of_fn(losses.len(), move |index| Rc::clone(&losses[index]));
    table.column("excess_ns", "Excess", Unit::Nanoseconds, |loss| loss.excess_ns());
    table.column("ns", "Time", Unit::Nanoseconds, |loss| loss.ns);
    table.column("ideal_ns", "Ideal", Unit::Nanoseconds, |loss| loss.ideal_ns);
    table.column("sampled", "Estimate", Unit::Flag, |loss| loss.is_sampled);
    table.column("path", "Call path", Unit::CallPath, |loss| Cell::list(loss.path.iter().map(Frame::label)));
    table.build()
}

/// The [`diff_paths`] of `diff` and then any sampled ones, in one table for CSV.
pub fn all_diff_paths(diff: &Diff, limit: Option<f64>) -> Table<'_> {
    let exact = diff_paths(diff, limit);
    match &diff.sampled {
        Some(sampled) => exact.followed_by(sampled_diff_paths(diff, sampled, limit)),
        None => exact,
    }
}

/// A whole comparison as one record, with its [`diff_paths`] and any sampled ones.
pub fn diff(diff: &Diff, limit: Option<f64>) -> Table<'_> {
    let [duration_before_ns, duration_after_ns] = diff.duration_ns;
    let [ranks_before, ranks_after] = diff.ranks;

    let mut record = TableBuilder::record(diff);
    record.column("duration_before_ns", "Duration before", Unit::Nanoseconds, move |_| duration_before_ns);
    record.column("duration_after_ns", "Duration after", Unit::Nanoseconds, move |_| duration_after_ns);
    record.column("ranks_before", "Ranks before", Unit::Count, move |_| ranks_before);
    record.column("ranks_after", "Ranks after", Unit::Count, move |_| ranks_after);
    record.column("failed", "Failed", Unit::Flag, move |diff| {
        limit.is_some_and(|limit| diff.regression(limit).has_failed())
    });
    record.nested("paths", "Call paths", diff_paths(diff, limit));
    if ranks_before != ranks_after {
        record.nested("scaling", "Stopped scaling", scaling_losses(diff));
    }
    if let Some(sampled) = &diff.sampled {
        let [samples_before, samples_after] = sampled.samples;
        record.column("samples_before", "Samples before", Unit::Count, move |_| samples_before);
        record.column("samples_after", "Samples after", Unit::Count, move |_| samples_after);
        record.nested("sampled_paths", "Sampled paths", sampled_diff_paths(diff, sampled, limit));
    }
    record.build()
}

fn path_change_columns<'a, PathChange>(
    changes: &'a [PathChange],
    path_of: impl Fn(&'a PathChange) -> Cow<'a, [Frame]> + 'a,
    means_of: fn(&PathChange) -> BeforeAndAfter,
) -> TableBuilder<'a, &'a PathChange> {
    let before = move |change: &PathChange| means_of(change).before;
    let after = move |change: &PathChange| means_of(change).after;

    let mut table = TableBuilder::of_slice(changes);
    table.column("path", "Call path", Unit::CallPath, move |change| call_path_cell(&path_of(change)));
    table.column("exclusive_change_ns", "Exclusive", Unit::NanosecondChange, move |change| {
        after(change).exclusive_ns - before(change).exclusive_ns
    });
    table.column("exclusive_before_ns", "Before", Unit::Nanoseconds, move |change| {
        before(change).exclusive_ns
    });
    table.column("exclusive_after_ns", "After", Unit::Nanoseconds, move |change| after(change).exclusive_ns);
    table.column("inclusive_change_ns", "Inclusive", Unit::NanosecondChange, move |change| {
        after(change).inclusive_ns - before(change).inclusive_ns
    });
    table.column("inclusive_before_ns", "Before", Unit::Nanoseconds, move |change| {
        before(change).inclusive_ns
    });
    table.column("inclusive_after_ns", "After", Unit::Nanoseconds, move |change| after(change).inclusive_ns);
    table.column("calls_before", "Calls before", Unit::Count, move |change| before(change).calls);
    table.column("calls_after", "Calls after", Unit::Count, move |change| after(change).calls);
    table.derived("growth", "Change", Unit::Growth, move |change| {
        relative_change(before(change).exclusive_ns, after(change).exclusive_ns)
    });
    table.derived("calls", "Calls", Unit::Text, move |change| calls_text(means_of(change)));
    table
}

/// The number of calls, or both numbers if they differ: `10 to 12`.
fn calls_text(means: BeforeAndAfter) -> String {
    let before = count(means.before.calls.round() as u64);
    let after = count(means.after.calls.round() as u64);
    if before == after { before } else { format!("{before} to {after}") }
}
