//! `rtrace check` and `rtrace repair`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use trace_analysis::units::count;
use trace_convert::Native;
use trace_core::read::{self, Files, Run};
use trace_core::text::printable;

use crate::args::{Info, Merge, RunArgs};
use crate::merge;
use crate::output::{self, say, typed_path};

/// The run's files, and a sentence for each damage in them.
fn verified(args: &RunArgs) -> Result<(Native, Vec<String>)> {
    let native = args.native()?;
    let Files { files, problems } = Files::of(&native.paths, &args.options().pick)?;
    let unread = problems.iter().chain(&native.problems).filter(|problem| problem.incomplete);
    let mut damage: Vec<String> = unread.map(|problem| problem.text.clone()).collect();
    damage.extend(native.damage()?);
    output::with_progress("verifying", || {
        for (path, _) in &files {
            damage.extend(read::verify(path).unwrap_or_else(|error| vec![error.to_string()]));
        }
    });
    Ok((native, damage))
}

fn lost_ranks(run: &Run) -> impl Iterator<Item = String> {
    run.missing_ranks().iter().filter(|problem| problem.incomplete).map(|problem| problem.text.clone())
}

pub fn check(args: &Info) -> Result<ExitCode> {
    let (files, mut damage) = verified(&args.run)?;
    let run = files.adopted_by(|paths| trace_analysis::open(paths, &args.run.options()))?;
    let mut summary = output::with_progress("reading events", || trace_analysis::summary(&run));
    let is_repairable = !damage.is_empty();
    damage.extend(lost_ranks(&run));
    summary.warnings.retain(|warning| !damage.contains(warning));
    if args.json {
        output::json(&json!({
            "sound": damage.is_empty(),
            "complete": summary.complete,
            "processes": summary.processes,
            "events": summary.events,
            "damage": damage,
            "warnings": summary.warnings,
        }))?;
    } else {
        let line = |label: &str, value: &str| writeln!(io::stdout(), "{label:<10} {}", printable(value));
        let answer = |is_so| if is_so { "yes" } else { "no" };
        line("Processes", &count(summary.processes as u64))?;
        line("Events", &count(summary.events))?;
        line("Sound", answer(damage.is_empty()))?;
        line("Complete", answer(summary.complete))?;
        damage.iter().try_for_each(|text| line("Damage", text))?;
        summary.warnings.iter().try_for_each(|text| line("Warning", text))?;
    }
    if is_repairable {
        say(&format!("to copy all that is readable: rtrace repair {} -o repaired.rtrace", args.run.typed()));
    }
    Ok(if damage.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn repair(args: &Merge) -> Result<()> {
    let (files, damage) = verified(&args.run)?;
    merge::copy(args, files)?;
    let copy = RunArgs { paths: vec![args.output.clone()], run: None }.open()?;
    let summary = output::with_progress("reading events", || trace_analysis::summary(&copy));
    output::warn(lost_ranks(&copy).chain(damage).collect());
    say(&format!(
        "wrote {}, with {} events; {}",
        typed_path(&args.output),
        count(summary.events),
        if summary.complete { "none is missing" } else { "`rtrace info` says what it lacks" }
    ));
    Ok(())
}
