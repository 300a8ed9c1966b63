//! What the sampler is to record, and where.

use std::path::PathBuf;

use trace_core::meta;
use trace_writer::adapter::options::FlightOptions;

use crate::perf::Counter;

/// Stretches the period by an irrational part, 1 + (√5 − 2) / 10. Programs repeat at round times, and a sampler that
/// kept step with one would see only one phase of it.
const PERIOD_STRETCH: f64 = 1.023_606_797_7;

/// What the sampler is to record, and where.
#[derive(Clone)]
pub struct Settings {
    /// About how many samples to take in a second of a thread's running.
    pub hz: u32,
    /// The counters to sample beside the clock.
    pub counters: Vec<Counter>,
    /// Whether to leave out every thread but each process's first.
    pub main_thread_only: bool,
    /// Whether the options have processes start paused.
    pub starts_paused: bool,
    /// The most bytes in one process's trace.
    pub max_size: Option<u64>,
    /// How much the flight recorder keeps.
    pub flight: FlightOptions,
    /// The folder for the sampler's file.
    pub directory: PathBuf,
    /// The name of that file, without its extension.
    pub file_stem: String,
    /// The first process. The others have its run, host and clock.
    pub root: meta::Process,
    /// Is told at the end why a Python program's samples lack its functions, if they do.
    pub advise: fn(&str),
}

impl Settings {
    /// The running time between two samples of a thread.
    pub(crate) fn period_ns(&self) -> u64 {
        (1e9 * PERIOD_STRETCH / f64::from(self.hz)) as u64
    }
}
