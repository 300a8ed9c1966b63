//! `rtrace merge`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use trace_core::read::Run;
use trace_core::rewrite;
use trace_report::units::count;
use trace_source::{ClockFit, RunFiles};

use crate::args::RunArgs;
use crate::output::{self, say, typed_path};

pub const EXAMPLES: &str = "\
Example:
  rtrace merge run -o job.rtrace";

#[derive(Args)]
pub struct MergeArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// The file to make, which must not exist yet
    #[arg(short, long, value_name = "FILE.rtrace")]
    pub output: PathBuf,
}

pub fn run(args: &MergeArgs) -> Result<()> {
    let run = merge_into(args.run.import()?, &args.output)?;
    output::warn_of_problems(&run);
    let processes = count(run.processes().len() as u64);
    say(&format!("processes merged into {}: {processes}", typed_path(&args.output)));
    Ok(())
}

/// Packs `files` into a new file at `path`, and returns the run that they make.
pub fn merge_into(files: RunFiles, path: &Path) -> Result<Run> {
    let is_named_well = path.extension().is_some_and(|extension| extension == "rtrace");
    ensure!(is_named_well, "{}: the new file's name must end in .rtrace", path.display());
    // Times are copied as they are, so the clocks need no fitting.
    let run = files.open(ClockFit::ByDates)?;
    output::with_progress("copying", || rewrite::merge(&run, path))?;
    Ok(run)
}
