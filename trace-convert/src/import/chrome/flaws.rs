//! Counts of what is wrong with a file's events.

use crate::import::notes::Unshown;

/// How many events have each flaw.
#[derive(Default)]
pub struct Flaws {
    pub no_phase: u64,
    pub no_time: u64,
    pub negative_lengths: u64,
    /// MPI calls, which lack their messages in JSON.
    pub mpi_calls: u64,
    /// Arguments whose texts found no room.
    pub dropped_arguments: u64,
    pub unshown: Unshown,
}

impl Flaws {
    pub fn absorb(&mut self, more: Self) {
        self.no_phase += more.no_phase;
        self.no_time += more.no_time;
        self.negative_lengths += more.negative_lengths;
        self.mpi_calls += more.mpi_calls;
        self.dropped_arguments += more.dropped_arguments;
        self.unshown.absorb(more.unshown);
    }
}
