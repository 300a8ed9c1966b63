//! Waits for a rank that is outside MPI. Most libraries move data, and answer one-sided calls, only within their calls.
//!
//! The trace does not record such a dependency. It shows as a long call that ends just after the other rank's return.

use rustc_hash::FxHashMap;
use trace_core::RunNs;

use super::tracks::SyncPoint;
use crate::base::sums::between;

/// A rank that has been outside MPI for less than this has held up no one.
const SHORTEST_ABSENCE_NS: u64 = 50_000;
/// A call has waited for a moment if what it took after that is at most the rest divided by this.
const PROMPTNESS: u64 = 4;

/// A rank's entry into MPI after an absence.
#[derive(Clone)]
pub struct Return {
    /// The index of the rank's process.
    pub process: usize,
    pub point: SyncPoint,
}

/// When each rank last came back into MPI.
pub struct Progress {
    /// By process, when it last left a call.
    left_at: Vec<Option<RunNs>>,
    returns: FxHashMap<u32, Return>,
    /// The ranks of the two latest returns, the later first. One of them may be the waiting rank's own.
    latest: [Option<u32>; 2],
}

impl Progress {
    pub fn new(process_count: usize) -> Self {
        Self { left_at: vec![None; process_count], returns: FxHashMap::default(), latest: [None; 2] }
    }

    #[inline]
    pub fn enter(&mut self, rank: u32, process: usize, point: &SyncPoint) {
        let Some(left_at) = self.left_at[process].take() else { return };
        if between(left_at, point.time) >= SHORTEST_ABSENCE_NS {
            self.returns.insert(rank, Return { process, point: point.clone() });
            if self.latest[0] != Some(rank) {
                self.latest = [Some(rank), self.latest[0]];
            }
        }
    }

    #[inline]
    pub fn leave(&mut self, process: usize, time: RunNs) {
        self.left_at[process] = Some(time);
    }

    /// The rank other than `own_rank` that came back last.
    pub fn latest_other_than(&self, own_rank: u32) -> Option<u32> {
        self.latest.into_iter().flatten().find(|&rank| rank != own_rank)
    }

    /// The return of `rank`, if it came at least `least_ns` into the time `from..to` and just before its end.
    pub fn return_that_ends(&self, rank: u32, from: RunNs, to: RunNs, least_ns: u64) -> Option<&Return> {
        let latest = self.returns.get(&rank)?;
        let time = latest.point.time;
        (between(from, time) >= least_ns && ends_promptly_after(from, to, time)).then_some(latest)
    }
}

/// Whether a call that lasts `from..to` ends just after `moment`, and so has likely waited for that.
pub fn ends_promptly_after(from: RunNs, to: RunNs, moment: RunNs) -> bool {
    moment <= to && between(moment, to) <= between(from, moment) / PROMPTNESS
}
