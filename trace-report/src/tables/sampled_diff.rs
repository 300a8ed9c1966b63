//! What the samples of two runs say has changed.

use std::borrow::Cow;

use trace_analysis::profiles::{FEW_SAMPLES, SampledChange, SampledDiff};
use trace_analysis::{Diff, Frame};

use super::call_path::call_path_cell;
use crate::table::{Table, TableBuilder, Unit};
use crate::units::{duration, estimated, growth, last_steps, signed};
use crate::wording::short_function_name;

/// A row for each sampled path of two compared runs. `path_of` and `change_of` look into one of `changes`.
///
/// People see the columns `shown_exclusive_change`, `shown_error`, `shown_growth`, `shown_before`, `shown_after`,
/// `shown_inclusive_change` and `label`.
pub fn sampled_changes<'a, PathChange>(
    changes: &'a [PathChange],
    path_of: impl Fn(&'a PathChange) -> Cow<'a, [Frame]> + Copy + 'a,
    change_of: fn(&PathChange) -> &SampledChange,
) -> Table<'a> {
    showing_estimates(columns(changes, path_of, change_of))
}

/// The [`sampled_changes`] of `sampled`, which is part of `diff`, each with whether it has surely grown by more than
/// `limit`, a part of itself.
pub fn sampled_diff_paths<'a>(diff: &'a Diff, sampled: &'a SampledDiff, limit: Option<f64>) -> Table<'a> {
    let mut table = columns(&sampled.changes, |change| Cow::Owned(sampled.path(change)), |change| change);
    table.column("failed", "Failed", Unit::Flag, move |change| {
        limit.is_some_and(|limit| diff.has_surely_grown_by(change, limit))
    });
    showing_estimates(table)
}

/// The functions whose change is spread over several paths.
pub fn spread_functions(sampled: &SampledDiff) -> Table<'_> {
    let function_of = |change| Cow::Owned(sampled.function(change));
    let mut table = columns(&sampled.spread_functions, function_of, |change| change);
    table.derived("function", "Function", Unit::Text, |change| {
        last_steps(&sampled.function(change), |frame| short_function_name(&frame.label()))
    });
    table.build().showing(&[
        "shown_exclusive_change",
        "shown_error",
        "shown_growth",
        "shown_before",
        "shown_after",
        "function",
    ])
}

fn showing_estimates<'a, Item: 'a>(table: TableBuilder<'a, Item>) -> Table<'a> {
    table.build().showing(&[
        "shown_exclusive_change",
        "shown_error",
        "shown_growth",
        "shown_before",
        "shown_after",
        "shown_inclusive_change",
        "label",
    ])
}

fn columns<'a, PathChange>(
    changes: &'a [PathChange],
    path_of: impl Fn(&'a PathChange) -> Cow<'a, [Frame]> + Copy + 'a,
    change_of: fn(&PathChange) -> &SampledChange,
) -> TableBuilder<'a, &'a PathChange> {
    let mut table = TableBuilder::of_slice(changes);
    table.column("path", "Call path", Unit::CallPath, move |row| call_path_cell(&path_of(row)));

    let mut add_count = |key, count_of: fn(&SampledChange) -> u64| {
        table.column(key, "Samples", Unit::Count, move |row| count_of(change_of(row)));
    };
    add_count("samples_before", |it| it.before.samples);
    add_count("samples_after", |it| it.after.samples);
    add_count("exclusive_samples_before", |it| it.before.exclusive_samples);
    add_count("exclusive_samples_after", |it| it.after.exclusive_samples);

    let mut add_time = |key, unit, ns_of: fn(&SampledChange) -> f64| {
        table.column(key, "Estimate", unit, move |row| ns_of(change_of(row)));
    };
    add_time("estimated_exclusive_change_ns", Unit::NanosecondChange, SampledChange::exclusive_ns);
    add_time("estimated_exclusive_before_ns", Unit::Nanoseconds, |it| it.before.exclusive_ns);
    add_time("estimated_exclusive_after_ns", Unit::Nanoseconds, |it| it.after.exclusive_ns);
    add_time("exclusive_error_ns", Unit::Nanoseconds, |it| it.exclusive_error_ns);
    add_time("estimated_inclusive_change_ns", Unit::NanosecondChange, SampledChange::inclusive_ns);
    add_time("estimated_inclusive_before_ns", Unit::Nanoseconds, |it| it.before.inclusive_ns);
    add_time("estimated_inclusive_after_ns", Unit::Nanoseconds, |it| it.after.inclusive_ns);
    add_time("inclusive_error_ns", Unit::Nanoseconds, |it| it.inclusive_error_ns);

    let mut add_text = |key, heading: &'static str, text_of: fn(&SampledChange) -> String| {
        table.derived(key, heading, Unit::Text, move |row| text_of(change_of(row)));
    };
    add_text("shown_exclusive_change", "Exclusive", |it| {
        estimated(&signed(it.exclusive_ns()), own_samples(it))
    });
    add_text("shown_error", "Error", error_text);
    add_text("shown_growth", "Change", growth_text);
    add_text("shown_before", "Before", |it| time_text(it.before.exclusive_ns, it.before.exclusive_samples));
    add_text("shown_after", "After", |it| time_text(it.after.exclusive_ns, it.after.exclusive_samples));
    add_text("shown_inclusive_change", "Inclusive", |it| {
        estimated(&signed(it.inclusive_ns()), it.before.samples.max(it.after.samples))
    });
    table.derived("label", "Call path", Unit::Text, move |row| {
        last_steps(&path_of(row), |frame| short_function_name(&frame.label()))
    });
    table
}

/// The samples that end on a path, in the run that has more of them.
fn own_samples(change: &SampledChange) -> u64 {
    change.before.exclusive_samples.max(change.after.exclusive_samples)
}

fn time_text(ns: f64, samples: u64) -> String {
    estimated(&duration(ns.round() as u64), samples)
}

fn error_text(change: &SampledChange) -> String {
    if own_samples(change) < FEW_SAMPLES {
        return "-".into();
    }
    format!("±{}", duration(change.exclusive_error_ns.round() as u64))
}

/// The relative change in exclusive time, unless it may be chance.
fn growth_text(change: &SampledChange) -> String {
    if own_samples(change) < FEW_SAMPLES {
        return "-".into();
    }
    if change.exclusive_ns().abs() <= change.exclusive_error_ns {
        return "within error".into();
    }
    let growth = growth(change.before.exclusive_ns, change.after.exclusive_ns);
    match change.before.exclusive_samples.min(change.after.exclusive_samples) {
        0 => growth,
        samples => estimated(&growth, samples),
    }
}
