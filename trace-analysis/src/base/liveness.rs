//! Whether a process may still add to its trace.

use trace_core::read::{Fate, Process};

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
