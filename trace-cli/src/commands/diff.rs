//! `rtrace diff`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use trace_analysis::profiles::Content;
use trace_analysis::{Diff, profiles};
use trace_core::read::Run;
use trace_report::page::RowLimit;
use trace_report::{pages, tables};

use crate::args::{Format, FormatArgs, RunArgs, parse_percent};
use crate::output;

pub const EXAMPLES: &str = "\
Examples:
  rtrace diff before after
  rtrace diff before after --fail-above 10";

/// The exit status when growth exceeds `--fail-above`. An error has 1, and a wrong flag 2.
const SLOWER_STATUS: u8 = 3;

#[derive(Args)]
pub struct DiffArgs {
    /// The run before: a file or a directory
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The run after
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Which run in A, if it holds several [default: the newest]
    #[arg(long, value_name = "TAG")]
    run_a: Option<String>,
    /// Which run in B
    #[arg(long, value_name = "TAG")]
    run_b: Option<String>,
    /// Exit with status 3 if the run, or a call path that matters, has grown by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
    /// Compare the recorded regions alone, without the samples
    #[arg(long)]
    exact: bool,
    /// How many paths each table shows; 0 for all. JSON and CSV always have all
    #[arg(long, default_value_t = 20, value_name = "N")]
    top: usize,
    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &DiffArgs) -> Result<ExitCode> {
    let before = open(&args.before, args.run_a.clone())?;
    let after = open(&args.after, args.run_b.clone())?;
    let content = if args.exact { Content::Exact } else { Content::WithSamples };
    let diff = output::with_progress("reading events", || profiles::diff_of([&before, &after], content))?;
    output::warn_of_problems(&before);
    output::warn_of_problems(&after);
    output::say_all(&pages::diff_notes(&diff));

    // A failure to print is raised last: a reader that stops early must not hide a regression.
    let printed = print(&diff, args);
    if let Some(percent) = args.fail_above {
        let regression = diff.regression(percent / 100.0);
        if regression.has_failed() {
            output::say_all(&pages::regression_notes(&diff, &regression, percent));
            return Ok(ExitCode::from(SLOWER_STATUS));
        }
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

fn open(path: &Path, tag: Option<String>) -> Result<Run> {
    let run = RunArgs { paths: vec![path.into()], run: tag }.open_with_events()?;
    if !run.kept_stretches().is_empty() {
        bail!(
            "the flight recorder has let go of some of {}, and diff needs whole runs; `rtrace profile` has its totals",
            path.display()
        );
    }
    Ok(run)
}

fn print(diff: &Diff, args: &DiffArgs) -> io::Result<()> {
    let growth_limit = args.fail_above.map(|percent| percent / 100.0);
    match args.format.chosen() {
        Format::Text => output::print_page(&pages::diff(diff, RowLimit::from_top(args.top))),
        Format::Json => output::print_large_json(&tables::diff(diff, growth_limit)),
        Format::Csv => output::print_csv(&tables::all_diff_paths(diff, growth_limit)),
    }
}
