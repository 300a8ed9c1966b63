//! `rtrace stuck`.

use anyhow::Result;
use clap::Args;
use trace_analysis::base::is_only_watched;
use trace_analysis::causality;
use trace_core::read::problem::{DeathCause, Problem, ProblemKind};
use trace_report::page::RowLimit;
use trace_report::{pages, tables, wording};

use crate::args::{Format, FormatArgs, RunArgs};
use crate::output;

pub const EXAMPLES: &str = "\
Example:
  rtrace stuck run";

#[derive(Args)]
pub struct StuckArgs {
    #[command(flatten)]
    run: RunArgs,
    /// How many causes, waits and stacks are shown; 0 for all. JSON and CSV always have all
    #[arg(long, default_value_t = 20, value_name = "N")]
    top: usize,
    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &StuckArgs) -> Result<()> {
    let run = args.run.open_with_events()?;
    let now = causality::present_time(&run);
    let stuck = output::with_progress("reading events", || causality::stuck(&run, now))?;

    // That a process has not finished is this command's subject, so it deserves no warning.
    let mut problems = run.problems();
    problems.retain(|problem| !is_merely_unfinished(problem));
    problems.extend(run.dropped_events());
    output::warn(&problems);

    let caveat = if is_only_watched(&run) && stuck.threads.is_empty() {
        Some(wording::waits_are_unknown(&args.run.typed()))
    } else {
        None
    };
    if args.format.chosen() != Format::Text {
        output::say_all(caveat.as_slice());
    }
    match args.format.chosen() {
        Format::Text => output::print_page(&pages::stuck(&stuck, now, caveat, RowLimit::from_top(args.top)))?,
        Format::Json => output::print_json(&tables::stuck(&stuck, now))?,
        Format::Csv => output::print_csv(&tables::stack_groups(&stuck.groups, now))?,
    }
    Ok(())
}

/// Whether a problem says that a process has not finished, and nothing of why.
fn is_merely_unfinished(problem: &Problem) -> bool {
    matches!(
        problem.kind,
        ProblemKind::StillRunning | ProblemKind::UnfinishedTimeTable | ProblemKind::Died(DeathCause::Unknown)
    )
}
