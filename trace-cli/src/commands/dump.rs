//! `rtrace dump`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use trace_core::read::Process;
use trace_report::render::{events, samples};

use crate::args::RunArgs;
use crate::output;

pub const EXAMPLES: &str = "\
Examples:
  rtrace dump run | head
  rtrace dump run --samples | head";

#[derive(Args)]
pub struct DumpArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Print the samples and the threads' states in place of the events
    #[arg(long)]
    samples: bool,
}

pub fn run(args: &DumpArgs) -> Result<()> {
    let run = args.run.open_with_events()?;
    if args.samples && run.processes().iter().all(|process| process.samples.is_none()) {
        output::say("this run has no samples");
    } else if !args.samples && run.processes().iter().all(Process::is_only_sampled) {
        output::say("this run has no events; --samples prints its samples");
    }
    let mut out = output::buffered_stdout();
    if args.samples {
        samples::write(&mut out, &run)?;
    } else {
        events::write(&mut out, &run)?;
    }
    out.flush()?;
    output::warn_of_problems(&run);
    Ok(())
}
