//! Gives the samples of a finished trace better names, as debugging information that was installed later allows.

use std::io;
use std::path::Path;

use super::seal::{Addition, NO_SIZE_LIMIT, add_to_sealed};
use crate::format::stacks::append_symbols;
use crate::read::load::LoadedTrace;
use crate::read::{Error, Namer};

/// Stores in a sealed trace the names that `namer` has for its sampled addresses. Returns how many have changed.
pub fn rename_addresses(path: &Path, namer: &Namer) -> Result<usize, Error> {
    let trace = LoadedTrace::load_alone(path)?;
    let mut frames = Vec::new();
    let mut count = 0;
    for process in &trace.processes {
        let Some(samples) = &process.samples else { continue };
        let changed = samples.read_stacks().rename(namer);
        count += changed.len();
        append_symbols(&mut frames, process.number_in_file, changed);
    }
    if count > 0 && add_to_sealed(path, NO_SIZE_LIMIT, |out| out.write_all(&frames))? != Addition::Done {
        let cause = "it is unfinished or damaged; `rtrace merge` makes a copy that can take names";
        return Err(Error::io(path)(io::Error::other(cause)));
    }
    Ok(count)
}
