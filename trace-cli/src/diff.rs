//! `rtrace diff`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use trace_analysis::units::{count, duration, growth, signed};
use trace_analysis::{Change, Diff, diff_headline};

use crate::args::{self, RunArgs};
use crate::{output, records};

/// The status when `--fail-above` is passed. An error has 1, and a wrong flag 2.
const SLOWER: u8 = 3;

pub fn run(args: &args::Diff) -> Result<ExitCode> {
    let open = |path: &std::path::PathBuf, run: &Option<String>| {
        RunArgs { paths: vec![path.clone()], run: run.clone() }.open_events()
    };
    let runs = [open(&args.before, &args.run_a)?, open(&args.after, &args.run_b)?];
    let diff = output::with_progress("reading events", || trace_analysis::diff(runs.each_ref()));
    runs.iter().for_each(output::warn_of_problems);
    let limit = args.fail_above.map(|percent| percent / 100.0);
    let fails = |change: &Change| limit.is_some_and(|limit| diff.has_grown_by(change, limit));
    let is_longer = limit.is_some_and(|limit| diff.is_longer_by(limit));
    let worst = diff
        .changes
        .iter()
        .filter(|change| fails(change))
        .max_by(|a, b| a.exclusive_ns().total_cmp(&b.exclusive_ns()));
    let has_failed = is_longer || worst.is_some();

    let rows = diff.changes.iter().map(|change @ Change { before, after, .. }| {
        let ns = |mean: f64| mean.round() as i64;
        json!({
            "path": records::path(&diff.path(change)),
            "exclusive_change_ns": ns(change.exclusive_ns()),
            "exclusive_before_ns": ns(before.exclusive_ns),
            "exclusive_after_ns": ns(after.exclusive_ns),
            "inclusive_change_ns": ns(change.inclusive_ns()),
            "inclusive_before_ns": ns(before.inclusive_ns),
            "inclusive_after_ns": ns(after.inclusive_ns),
            "calls_before": before.calls,
            "calls_after": after.calls,
            "failed": fails(change),
        })
    });
    let ([before_ns, after_ns], [ranks_before, ranks_after]) = (diff.duration_ns, diff.ranks);
    let head = json!({
        "duration_before_ns": before_ns,
        "duration_after_ns": after_ns,
        "ranks_before": ranks_before,
        "ranks_after": ranks_after,
        "failed": has_failed,
    });
    let printed = match args.format {
        args::Format { json: true, .. } => records::json(&head, "paths", rows),
        args::Format { csv: true, .. } => records::csv(rows),
        _ => print(&diff, args.top),
    };
    // A reader that stops early must not hide the verdict.
    if !has_failed {
        return Ok(printed.map(|()| ExitCode::SUCCESS)?);
    }
    let over = format!("which is over --fail-above {}", args.fail_above.unwrap_or(0.0));
    if is_longer {
        output::say(&format!("the run's length is {}, {over}", growth(before_ns as f64, after_ns as f64)));
    }
    if let Some(change) = worst {
        let (path, growth) = (
            output::call_path(&diff.path(change)),
            growth(change.before.inclusive_ns, change.after.inclusive_ns),
        );
        output::say(&format!("{path} is {growth}, {over}"));
    }
    Ok(ExitCode::from(SLOWER))
}

fn print(diff: &Diff, top: usize) -> io::Result<()> {
    writeln!(io::stdout(), "{}\n", diff_headline(diff.duration_ns, diff.ranks).join("\n"))?;
    let row = |change @ Change { before, after, .. }: &Change| {
        let [from, to] = [before, after].map(|means| count(means.calls.round() as u64));
        [
            signed(change.exclusive_ns()),
            growth(before.exclusive_ns, after.exclusive_ns),
            duration(before.exclusive_ns.round() as u64),
            duration(after.exclusive_ns.round() as u64),
            signed(change.inclusive_ns()),
            if from == to { from } else { format!("{from} to {to}") },
            output::call_path(&diff.path(change)),
        ]
    };
    let rows = Vec::from_iter(diff.changes.iter().take(if top == 0 { usize::MAX } else { top }).map(row));
    output::table(["Exclusive", "Change", "Before", "After", "Inclusive", "Calls", "Call path"], &rows)?;
    output::more(diff.changes.len() - rows.len(), "paths", "--top 0")
}
