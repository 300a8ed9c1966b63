//! `rtrace repair`, which verifies a run as `check` does and then copies it as `merge` does.

use anyhow::Result;
use trace_analysis::health;
use trace_report::units::count;

use super::check::{damage_in_files, lost_ranks};
use super::merge::{MergeArgs, merge_into};
use crate::args::RunArgs;
use crate::output::{self, say, typed_path};

pub const EXAMPLES: &str = "\
Example:
  rtrace repair run -o repaired.rtrace";

pub fn run(args: &MergeArgs) -> Result<()> {
    let files = args.run.import()?;
    let damage = damage_in_files(&files, &args.run)?;
    merge_into(files, &args.output)?;

    let copy = RunArgs { paths: vec![args.output.clone()], run: None }.open()?;
    let summary = output::with_progress("reading events", || health::summary(&copy))?;
    let mut problems = lost_ranks(&copy);
    problems.extend(damage);
    output::warn(&problems);

    let verdict = if summary.complete { "none is missing" } else { "`rtrace info` says what it lacks" };
    say(&format!("wrote {}, with {} events; {verdict}", typed_path(&args.output), count(summary.events)));
    Ok(())
}
