//! What a counter's series is of: the program's own values, an estimate from samples, or a bandwidth.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use trace_core::NameId;
use trace_core::read::Process;

/// One of a track's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Counter {
    /// The values that the program has recorded under this name.
    Named(NameId),
    /// The estimated rate of the sampled counter with this index in [`trace_core::samples::Sampling::counters`].
    Rate(u32),
    /// The estimated ratio of the sampled instructions to the sampled cycles.
    InstructionsPerCycle,
    /// The bytes that the thread reads from files in a second.
    BytesRead,
    /// The bytes that the thread writes to files in a second.
    BytesWritten,
}

impl Counter {
    /// The counter's name as users see it. An estimate's name starts with `~`.
    pub fn name(self, process: &Process) -> Cow<'_, str> {
        match self {
            Self::Named(name) => process.names().get(name).text.as_str().into(),
            Self::Rate(index) => {
                let sampled =
                    process.samples.as_ref().and_then(|all| all.sampling.counters.get(index as usize));
                format!("~{} per second", sampled.map_or("counts", |counter| &counter.name)).into()
            }
            Self::InstructionsPerCycle => "~instructions per cycle".into(),
            Self::BytesRead => "bytes read per second".into(),
            Self::BytesWritten => "bytes written per second".into(),
        }
    }

    /// Whether the counter's values are estimated from samples.
    pub fn is_estimate(self) -> bool {
        matches!(self, Self::Rate(_) | Self::InstructionsPerCycle)
    }
}
