//! `rtrace serve`, which `rtrace view HOST:PATH` starts on the host through ssh.

use std::io;

use anyhow::Result;

use crate::args::index_cache;

pub fn run() -> Result<()> {
    Ok(trace_source::serve(io::stdin().lock(), io::stdout(), index_cache())?)
}
