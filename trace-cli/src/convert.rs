//! `rtrace convert`.

use anyhow::Result;

use crate::args::Convert;
use crate::output::{self, say, typed_path};

pub fn run(args: &Convert) -> Result<()> {
    let run = args.run.open_events()?;
    let scope = args.scope.scope_in(&run)?;
    let made = output::with_progress("converting", || trace_convert::convert(&run, &scope, &args.output))?;
    output::warn_of_problems(&run);
    say(&format!("wrote {}", made.iter().map(|path| typed_path(path)).collect::<Vec<_>>().join(", ")));
    Ok(())
}
