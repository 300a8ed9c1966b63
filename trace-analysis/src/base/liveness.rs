//! Whether a process may still add to its trace.

use trace_core::read::{Fate, Process, Run};

/// What is known of a process's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// The process ended by itself, and its trace is whole.
    Finished,
    /// The process is known to be writing still.
    Running,
    /// The process was killed, or crashed.
    Dead,
    /// The recording stopped, and the process went on.
    NoLongerRecorded,
    /// The process may have died, or be running on another host.
    Unknown,
}

impl Liveness {
    /// Whether the process's trace may still grow.
    pub fn may_grow(self) -> bool {
        matches!(self, Self::Running | Self::Unknown)
    }
}

/// What is known of the life of `process`.
pub fn liveness(process: &Process) -> Liveness {
    match process.fate {
        _ if process.finished => Liveness::Finished,
        _ if process.running => Liveness::Running,
        Some(Fate::StoppedEarly) => Liveness::NoLongerRecorded,
        Some(Fate::Died) => Liveness::Dead,
        _ if process.exit.is_some() => Liveness::Dead,
        Some(Fate::Unknown) | None => Liveness::Unknown,
    }
}

/// Whether `process` is a member of a parallel job, and has exited with a failure. Open MPI's ranks do when `mpirun` is stopped.
fn has_failed_in_job(process: &Process) -> bool {
    process.finished && !process.has_ended_well() && !process.communicators.is_empty()
}

/// Whether a process of `run` has exited with a failure that is the run's: it is a member of the job, or the first process.
pub fn has_failed(run: &Run, process: &Process) -> bool {
    let is_first = run.processes().first().is_some_and(|first| std::ptr::eq(first, process));
    has_failed_in_job(process) || (is_first && process.finished && !process.has_ended_well())
}

/// Whether a job may hang, or may have been stopped as it hung.
pub fn may_have_hung(run: &Run) -> bool {
    run.processes().iter().any(|process| !process.finished || has_failed_in_job(process))
}
