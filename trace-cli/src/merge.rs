//! `rtrace merge`.

use anyhow::{Result, ensure};
use trace_analysis::units::count;
use trace_convert::Native;
use trace_core::read::{self, Run};

use crate::args::Merge;
use crate::output::{self, say, typed_path};

pub fn run(args: &Merge) -> Result<()> {
    let run = copy(args, args.run.native()?)?;
    output::warn_of_problems(&run);
    let processes = count(run.processes().len() as u64);
    say(&format!("processes merged into {}: {processes}", typed_path(&args.output)));
    Ok(())
}

/// Packs the files into the output, and returns their run.
pub fn copy(args: &Merge, files: Native) -> Result<Run> {
    let path = &args.output;
    ensure!(
        path.extension().is_some_and(|extension| extension == "rtrace"),
        "{}: the new file's name must end in .rtrace",
        path.display()
    );
    // Times are copied as they are, so the clocks need no correction.
    let run = files.adopted_by(|paths| Run::open(paths, &args.run.options()))?;
    output::with_progress("copying", || read::merge(&run, path))?;
    Ok(run)
}
