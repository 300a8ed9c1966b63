//! `rtrace merge`.

use anyhow::{Result, ensure};
use trace_analysis::units::count;
use trace_convert::Native;
use trace_core::read::{self, Run};

use crate::args::Merge;
use crate::output::{self, say, typed_path};

pub fn run(args: &Merge) -> Result<()> {
    let path = &args.output;
    ensure!(
        path.extension().is_some_and(|extension| extension == "rtrace"),
        "{}: the merged file's name must end in .rtrace",
        path.display()
    );
    // Times are copied as they are, so the clocks need no correction.
    let native = output::with_imports(|progress| Native::of(&args.run.paths, &args.run.options(), progress))?;
    let run = native.adopted_by(|paths| Run::open(paths, &args.run.options()))?;
    output::with_progress("merging", || read::merge(&run, path))?;
    output::warn_of_problems(&run);
    say(&format!("processes merged into {}: {}", typed_path(path), count(run.processes().len() as u64)));
    Ok(())
}
