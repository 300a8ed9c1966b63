//! `rtrace profile`, in one process or shared among those of an MPI job.

mod args;
mod distributed;
mod figures;
mod local;

use std::process::ExitCode;

use anyhow::Result;

pub use self::args::{EXAMPLES, ProfileArgs};

pub fn run(args: &ProfileArgs) -> Result<ExitCode> {
    if let Some(peers) = args.mpi.join_job()? {
        return distributed::run(args, &*peers);
    }
    local::run(args)?;
    Ok(ExitCode::SUCCESS)
}
