//! The values of one process's options, once they are parsed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use trace_core::format::ring::Slot;

use super::filter::Filter;
use super::flight::FlightOptions;
use super::mode::Mode;

const DEFAULT_BUFFER_BYTES: u64 = 2 << 20;
const DEFAULT_SAMPLE_HZ: u32 = 250;

/// Whether to follow a runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Switch {
    /// Follow the runtime if the program uses it.
    #[default]
    Auto,
    /// The user expects the runtime to be followed, so a failure is worth a warning.
    On,
    /// Leave the runtime alone.
    Off,
}

/// A region is throttled once `calls` calls in a row have a mean under `mean_ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Throttle {
    pub calls: u64,
    pub mean_ns: u64,
}

/// The options of one process.
#[derive(Debug, Default)]
pub struct Config {
    /// Whether `off` was given, which wins over the other modes.
    pub(super) off: bool,
    /// The bits of the other [`Mode`]s that were given.
    pub(super) mode_bits: u32,
    pub(super) prefix: String,
    pub(super) buffer_bytes: Option<u64>,
    /// The adapters' options that were given, by key. [`super::Adapter::switch`] reads them.
    pub(super) switches: BTreeMap<&'static str, Switch>,
    /// The `sample` option, if it was given. `off` is 0.
    pub(super) sample_hz: Option<u32>,
    /// perf's names for the counters to sample.
    pub counters: Vec<String>,
    /// Whether each call of a Python function is a span.
    pub python: bool,
    /// Whether only the main thread records.
    pub main_thread_only: bool,
    pub(crate) filter: Filter,
    /// The most levels of nesting to record.
    pub(crate) depth: Option<u32>,
    pub(crate) throttle: Option<Throttle>,
    /// Whether the process starts paused.
    pub paused: bool,
    /// Whether to leave the cycle counter alone.
    pub(crate) monotonic_clock: bool,
    /// Whether to map the trace, if the user has decided.
    pub(crate) mapped: Option<bool>,
    /// The most bytes in the trace.
    pub max_size: Option<u64>,
    /// How much the flight recorder keeps.
    pub flight: FlightOptions,
    /// Whether ranks compare their clocks, with messages of the tracer's own.
    pub sync_clocks: bool,
    /// Whether each node of a CUDA graph is recorded, rather than the graph as a whole.
    pub graph_nodes: bool,
    /// LLVM's OpenMP runtime, to use in place of GCC's. An empty path means wherever it is found.
    pub libomp: Option<PathBuf>,
}

impl Config {
    /// What the process keeps.
    pub fn mode(&self) -> Mode {
        if self.off {
            Mode::Off
        } else if self.mode_bits == 0 {
            Mode::Trace
        } else {
            Mode::from_code(self.mode_bits)
        }
    }

    /// About how many samples to take in a second, unless the options rule sampling out.
    pub fn sample_hz(&self) -> Option<u32> {
        let hz = self.sample_hz.unwrap_or(DEFAULT_SAMPLE_HZ);
        let keeps_trace = matches!(self.mode(), Mode::Trace | Mode::Both);
        (keeps_trace && hz > 0).then_some(hz)
    }

    /// The most slots in a thread's ring: the largest power of two that fits the `buffer` option.
    pub(crate) fn ring_slots(&self) -> u64 {
        let bytes = self.buffer_bytes.unwrap_or(DEFAULT_BUFFER_BYTES);
        let slots = bytes / size_of::<Slot>() as u64;
        1 << slots.ilog2()
    }

    /// The `prefix` option, which is empty unless it was given.
    pub(crate) fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The folder that the prefix names, and the start of a file's name in it. Either may be empty.
    pub fn split_prefix(&self) -> (&Path, &str) {
        let name_start = self.prefix.rfind('/').map_or(0, |slash| slash + 1);
        let (folder, name) = self.prefix.split_at(name_start);
        (Path::new(folder), name)
    }

    /// Whether a depth limit or throttling calls for a decision on each event, whatever its name.
    pub(crate) fn checks_every_event(&self) -> bool {
        self.depth.is_some() || self.throttle.is_some()
    }
}
