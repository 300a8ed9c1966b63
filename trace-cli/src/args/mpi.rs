//! `--mpi`, which shares a command's work among the processes of an MPI job.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use trace_analysis::base::Peers;

#[derive(Args)]
pub struct MpiArgs {
    /// Share the work among the processes that mpirun has started [default: the launcher's library]
    #[arg(
        long,
        value_name = "LIBRARY",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "",
        // The usual parser of paths refuses an empty one.
        value_parser = OsStringValueParser::new().map(PathBuf::from)
    )]
    mpi: Option<PathBuf>,
}

impl MpiArgs {
    /// Joins the job, if the flag is given.
    pub fn join_job(&self) -> Result<Option<Box<dyn Peers>>> {
        self.mpi.as_deref().map(join_through).transpose()
    }
}

/// Joins the job through the MPI `library`, or through the launcher's if that path is empty.
#[cfg(target_os = "linux")]
fn join_through(library: &Path) -> Result<Box<dyn Peers>> {
    Ok(Box::new(crate::mpi_job::MpiJob::join(library)?))
}

#[cfg(not(target_os = "linux"))]
fn join_through(_: &Path) -> Result<Box<dyn Peers>> {
    anyhow::bail!("--mpi works only on Linux")
}
