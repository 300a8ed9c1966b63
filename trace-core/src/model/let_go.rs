//! What remains of the events and samples that the flight recorder has let go.

use super::ids::NameId;
use super::meta::Totals;
use super::samples::{PathId, StateTimes, Trigger};
use super::time::LocalNs;

/// One region's figures in the chunks that were let go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegionSum {
    /// The calls that ended in those chunks, and the time that the chunks account for. `track` and `unfinished` are 0.
    pub totals: Totals,
    /// The time of the region's polling loops, which is in `totals` once for the span and once for its calls.
    pub counted_twice_ns: u64,
    /// The bytes that the calls moved.
    pub bytes: u64,
}

impl RegionSum {
    /// Adds the figures of other calls. Sums saturate.
    pub fn add(&mut self, more: &Self) {
        self.totals.add(&more.totals);
        self.counted_twice_ns = self.counted_twice_ns.saturating_add(more.counted_twice_ns);
        self.bytes = self.bytes.saturating_add(more.bytes);
    }
}

/// The calls of one function on one file, of one class of size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileSum {
    /// The function.
    pub name: NameId,
    /// The file.
    pub file: NameId,
    /// How many calls there were.
    pub calls: u64,
    /// The bytes that they moved.
    pub bytes: u64,
    /// The time within them.
    pub busy_ns: u64,
    /// How many of them started where their descriptor's last access had ended.
    pub sequential: u64,
}

/// The sums of one track's chunks that were let go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TrackSums {
    /// The time of brief calls on files that have no spans, and were part of the thread's running.
    pub counted_io_ns: u64,
    /// By region.
    pub regions: Vec<RegionSum>,
    /// By function, file and class of size.
    pub files: Vec<FileSum>,
}

/// The times of one sampled thread that were let go, and its states in them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct ThreadSums {
    /// The start and the end of each time whose samples or states are gone. They may overlap.
    pub periods: Vec<(LocalNs, LocalNs)>,
    /// The sum of the slices that are gone.
    pub states: StateTimes,
    /// How many samples of the clock are gone.
    pub samples: u64,
}

/// How many samples of one trigger and one path were let go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathCount {
    /// What set the samples off.
    pub trigger: Trigger,
    /// Their call stack.
    pub path: PathId,
    /// How many they are.
    pub count: u64,
}
