//! `rtrace info`.

use anyhow::Result;
use clap::Args;
use trace_analysis::health;
use trace_report::{pages, tables};

use crate::args::RunArgs;
use crate::output;

pub const EXAMPLES: &str = "\
Example:
  rtrace info run --json";

#[derive(Args)]
pub struct InfoArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &InfoArgs) -> Result<()> {
    let run = args.run.open()?;
    let summary = output::with_progress("reading events", || health::summary(&run))?;
    if args.json {
        output::print_json(&tables::summary(&run, &summary))?;
    } else {
        output::print_page(&pages::summary(&run, &summary))?;
    }
    Ok(())
}
