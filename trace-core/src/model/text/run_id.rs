//! The forms of a run's id.

use super::hash::stable_hash;

/// Starts a run id of the form `hydra-JOB/HOST`, in which only `JOB` is the same on every host.
pub const HYDRA_RUN: &str = "hydra-";
/// Starts a run id of the form `part:JOB/HOST`, for other launchers whose name for a job may be used again.
pub const PART_RUN: &str = "part:";

/// The run id of one host's part of a job. Readers join the parts. `host` must hold no `/`.
pub fn part_of_job(job: &str, host: &str) -> String {
    format!("{PART_RUN}{job}/{host}")
}

/// The short form of a run id that appears in file names and selects a run.
pub fn run_tag(run: &str) -> String {
    format!("{:08x}", stable_hash(run.as_bytes()) >> 32)
}
