//! `rtrace report`.

mod args;
mod one_run;
mod page;
mod study;
mod timeline;

use anyhow::{Result, ensure};
pub use args::{EXAMPLES, ReportArgs};

pub fn run(args: &ReportArgs) -> Result<()> {
    args.check_output()?;
    match &args.runs()?[..] {
        [run] => {
            ensure!(!args.weak && args.sizes.is_empty(), "--weak and --sizes need runs at several sizes");
            one_run::report(run, args)
        }
        runs => study::report(runs, args),
    }
}
