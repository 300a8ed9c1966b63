//! What has changed from one run to another.

use trace_analysis::profiles::{FEW_SAMPLES, SampledDiff};
use trace_analysis::{Diff, Regression};

use crate::page::{Block, Page, RowLimit};
use crate::units::{call_path, count, duration, growth, signed};
use crate::{tables, wording};

/// How the runs' lengths differ, and the call paths that have changed most.
pub fn diff(diff: &Diff, limit: RowLimit) -> Page<'_> {
    let mut page = Page::default();
    for line in wording::diff_headline(diff.duration_ns, diff.ranks) {
        page.line(line);
    }
    let scaling = tables::scaling_losses(diff);
    if !scaling.is_empty() {
        page.end_paragraph();
        page.line("If both runs solve one problem, these paths stop scaling. On the more ranks, each takes longer than its share:");
        page.top_rows(scaling, limit, "paths");
    }
    if !diff.changes.is_empty() || diff.sampled.is_none() {
        page.end_paragraph();
        page.top_rows(tables::diff_paths(diff, None), limit, "paths");
    }
    if let Some(sampled) = &diff.sampled {
        page.end_paragraph();
        add_sampled_paths(&mut page, diff, sampled, limit);
        if !sampled.spread_functions.is_empty() {
            page.end_paragraph();
            page.line("Functions that have changed, summed (~) over the several paths that end in them:");
            page.top_rows(tables::spread_functions(sampled), limit, "functions");
        }
    }
    page
}

/// Adds the sampled paths that have changed most. Those with too few samples are shown only among all.
fn add_sampled_paths<'a>(page: &mut Page<'a>, diff: &'a Diff, sampled: &'a SampledDiff, limit: RowLimit) {
    let [before, after] = sampled.samples.map(count);
    let has_enough_samples = |&row: &usize| {
        let change = &sampled.changes[row];
        limit == RowLimit::All
            || change.before.exclusive_samples.max(change.after.exclusive_samples) >= FEW_SAMPLES
    };
    let mut rows: Vec<usize> = (0..sampled.changes.len()).filter(has_enough_samples).collect();
    rows.truncate(limit.shown_of(rows.len()));
    if rows.is_empty() {
        page.line(format!("The runs have {before} and {after} samples: too few on any path to compare it."));
        return;
    }
    let left_out = sampled.changes.len() - rows.len();
    page.line(format!(
        "Running time outside the runtimes' calls, estimated (~) from {before} and {after} samples:"
    ));
    page.push(Block::Table(tables::sampled_diff_paths(diff, sampled, None).with_rows(rows)));
    page.note_left_out(left_out, "paths");
}

/// What a comparison lacks.
pub fn diff_notes(diff: &Diff) -> Vec<String> {
    let sampled_run = match diff.has_samples {
        [true, false] => "first",
        [false, true] => "second",
        _ => return Vec::new(),
    };
    vec![format!("only the {sampled_run} run has samples, so the recorded regions alone are compared")]
}

/// What has grown by more than `--fail-above`, which was given as `percent`.
pub fn regression_notes(diff: &Diff, regression: &Regression, percent: f64) -> Vec<String> {
    let over_the_limit = format!("which is over --fail-above {percent}");
    let mut notes = Vec::new();
    if regression.is_longer {
        let [before_ns, after_ns] = diff.duration_ns;
        let growth = growth(before_ns as f64, after_ns as f64);
        notes.push(format!("the run's length is {growth}, {over_the_limit}"));
    }
    if let Some(change) = regression.worst {
        let path = call_path(&diff.path(change));
        let growth = growth(change.before.inclusive_ns, change.after.inclusive_ns);
        notes.push(format!("{path} is {growth}, {over_the_limit}"));
    }
    if let (Some(change), Some(sampled)) = (regression.worst_sampled, &diff.sampled) {
        let path = call_path(&sampled.path(change));
        let growth = growth(change.before.inclusive_ns, change.after.inclusive_ns);
        let estimate = signed(change.inclusive_ns());
        let error = duration(change.inclusive_error_ns.round() as u64);
        notes.push(format!("{path} is {growth} by its samples (~{estimate} ±{error}), {over_the_limit}"));
    }
    notes
}
