//! `rtrace check`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use trace_analysis::health;
use trace_core::read::problem::Problem;
use trace_core::read::{self, Run};
use trace_report::{pages, tables};
use trace_source::{ClockFit, RunFiles};

use crate::args::RunArgs;
use crate::output::{self, say};

pub const EXAMPLES: &str = "\
Example:
  rtrace check run && tar czf run.tgz run";

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &CheckArgs) -> Result<ExitCode> {
    let files = args.run.import()?;
    let mut damage = damage_in_files(&files, &args.run)?;
    let run = files.open(ClockFit::ByMessages)?;
    let mut summary = output::with_progress("reading events", || health::summary(&run))?;

    // A copy mends damaged files, and cannot bring back a rank.
    let is_repairable = !damage.is_empty();
    damage.extend(lost_ranks(&run));
    summary.problems.retain(|problem| !damage.contains(problem));

    if args.json {
        output::print_json(&tables::verification(&run, &summary, &damage))?;
    } else {
        output::print_page(&pages::verification(&run, &summary, &damage))?;
    }
    if is_repairable {
        say(&format!("to copy all that is readable: rtrace repair {} -o repaired.rtrace", args.run.typed()));
    }
    Ok(if damage.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Reads every byte of `files`, which `args` name, and returns all that is damaged or unreadable.
pub fn damage_in_files(files: &RunFiles, args: &RunArgs) -> Result<Vec<Problem>> {
    let found = read::RunFiles::find(files.paths(), &args.options().pick)?;
    let problems_of_listing = found.problems.iter().chain(files.problems());
    let mut damage: Vec<Problem> =
        problems_of_listing.filter(|problem| problem.is_incomplete()).cloned().collect();
    damage.extend(files.damage()?);
    output::with_progress("verifying", || {
        for file in &found.files {
            match read::find_damage(&file.path) {
                Ok(problems) => damage.extend(problems),
                Err(error) => damage.push(Problem::unreadable_file(&file.path, &error)),
            }
        }
    });
    Ok(damage)
}

/// The problems of ranks that should have left a trace and did not.
pub fn lost_ranks(run: &Run) -> Vec<Problem> {
    run.missing_ranks().iter().filter(|problem| problem.is_incomplete()).cloned().collect()
}
