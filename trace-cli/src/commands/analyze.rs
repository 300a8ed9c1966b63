//! `rtrace analyze`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use trace_analysis::base::Peers;
use trace_analysis::causality::Leader;
use trace_analysis::{Analysis, USUAL_THRESHOLD, causality};
use trace_core::read::Run;
use trace_report::page::RowLimit;
use trace_report::pages::{self, AnalysisPageOptions};
use trace_report::table::Table;
use trace_report::tables;
use trace_source::ClockFit;

use crate::args::{MpiArgs, RunArgs, ScopeArgs, parse_percent, require_events};
use crate::output;

pub const EXAMPLES: &str = "\
Examples:
  rtrace analyze run
  rtrace analyze run --from 5s --csv=waits
  mpirun -n 64 rtrace analyze --mpi run";

#[derive(Args)]
pub struct AnalyzeArgs {
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    /// The waits that one rank causes are a finding from this share of the time on
    #[arg(long, default_value_t = 100.0 * USUAL_THRESHOLD, value_name = "PERCENT", value_parser = parse_percent)]
    threshold: f64,
    /// How many rows each table shows; 0 for all. JSON and CSV always have all
    #[arg(long, default_value_t = 10, value_name = "N")]
    top: usize,
    #[command(flatten)]
    mpi: MpiArgs,
    /// Print one JSON object
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print one table as comma-separated values [default: findings]
    #[arg(long, value_name = "TABLE", num_args = 0..=1, require_equals = true, default_missing_value = "findings")]
    csv: Option<CsvTable>,
}

/// The tables that `--csv` can print.
#[derive(Clone, Copy, ValueEnum)]
enum CsvTable {
    Accounting,
    Findings,
    Waits,
    CriticalPath,
    Ranks,
    Efficiency,
    Steps,
    Stragglers,
    Collectives,
}

impl CsvTable {
    fn of<'a>(self, run: &'a Run, analysis: &'a Analysis, typed_run: &'a str) -> Table<'a> {
        let training = analysis.training.as_ref();
        match self {
            Self::Accounting => tables::accounting(&analysis.accounting),
            Self::Findings => tables::findings(analysis, typed_run),
            Self::Waits => tables::waits(analysis),
            Self::CriticalPath => tables::critical_path(run, analysis),
            Self::Ranks => tables::rank_times(analysis),
            Self::Efficiency => tables::efficiency(analysis),
            Self::Steps => tables::step_times(training.map_or(&[], |training| &training.steps)),
            Self::Stragglers => tables::stragglers(training.map_or(&[], |training| &training.stragglers)),
            Self::Collectives => tables::collectives(training.map_or(&[], |training| &training.collectives)),
        }
    }
}

pub fn run(args: &AnalyzeArgs) -> Result<ExitCode> {
    let Some(peers) = args.mpi.join_job()? else {
        let run = args.run.open_with_events()?;
        let scope = args.scope.scope_to_analyze(&run)?;
        let analysis = output::with_progress("finding waits", || {
            causality::analyze(&run, &scope, args.threshold / 100.0)
        })?;
        output::warn_of_problems(&run);
        print(args, &run, &analysis)?;
        return Ok(ExitCode::SUCCESS);
    };
    let outcome = if peers.index() == 0 { lead(args, &*peers) } else { Ok(causality::assist(&*peers)?) };
    // The message comes before `peers` finalises MPI: a launcher may kill this process as soon as another has exited.
    if let Err(error) = &outcome {
        output::say(&format!("{error:#}"));
    }
    Ok(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Does the first process's part. Only its paths count, and it alone prints.
fn lead(args: &AnalyzeArgs, peers: &dyn Peers) -> Result<()> {
    let opened = args.run.import().and_then(|files| Ok(files.open(ClockFit::ByDates)?));
    let leader = Leader::new(peers, opened.as_ref().ok());
    let mut run = opened?;
    require_events(&run)?;
    leader.fit_clocks(&mut run)?;
    let scope = args.scope.scope_to_analyze(&run)?;
    let analysis = leader.analyze(&run, &scope, args.threshold / 100.0)?;
    let mut problems = [run.problems(), run.dropped_events()].concat();
    let mut met_by_others = leader.problems()?;
    for known in &problems {
        met_by_others.remove(known);
    }
    problems.extend(met_by_others);
    output::warn(&problems);
    print(args, &run, &analysis)
}

fn print(args: &AnalyzeArgs, run: &Run, analysis: &Analysis) -> Result<()> {
    output::say_all(&pages::analysis_notes(run, analysis));
    let typed_run = &args.run.typed();
    if let Some(table) = args.csv {
        output::print_csv(&table.of(run, analysis, typed_run))?;
    } else if args.json {
        output::print_json(&tables::analysis(run, analysis, typed_run))?;
    } else {
        let limit = RowLimit::from_top(args.top);
        let options = AnalysisPageOptions { typed_run, limit };
        output::print_page(&pages::analysis(run, analysis, options))?;
    }
    Ok(())
}
