//! The start and the end of a job.

use trace_core::meta::ClockSync;
use trace_writer::adapter::{self, monotonic_ns};

use super::communicators::Communicator;
use super::{Invocation, pauses, record};

/// Of this many round trips, the quickest gives the reading.
const ROUND_TRIPS: usize = 20;

impl Invocation {
    pub(super) fn init(&self) -> i32 {
        self.enter(None);
        let error = self.call();
        let world = self.world().filter(|_| error == 0);
        // No rank leaves before all have come, which is something to align clocks by.
        world.into_iter().for_each(|world| record(world.collective(self.name, -1, 0, 0)));
        self.leave();
        world.into_iter().for_each(|world| self.compare_clocks(world));
        error
    }

    pub(super) fn finalize(&self) -> i32 {
        pauses::record_counts();
        self.world().into_iter().for_each(|world| self.compare_clocks(world));
        self.span(|| {})
    }

    fn world(&self) -> Option<&'static Communicator> {
        self.mpi.has_world().then(|| Communicator::of(self.mpi, self.mpi.world))?
    }

    /// If the user has asked for it, has each rank in turn read rank 0's clock.
    fn compare_clocks(&self, world: &Communicator) {
        if !adapter::config().is_some_and(|config| config.sync_clocks) {
            return;
        }
        let _shown = adapter::tracer_region("rtrace: comparing clocks").scope();
        self.mpi.in_private(|private| {
            if world.rank == 0 {
                for rank in (1..world.size).flat_map(|rank| [rank; ROUND_TRIPS]) {
                    private.receive(rank);
                    private.send(monotonic_ns(), rank);
                }
                return;
            }
            let read = |_| {
                let before = monotonic_ns();
                private.send(0, 0);
                let reference = private.receive(0);
                let error_ns = (monotonic_ns() - before).div_ceil(2);
                ClockSync { reference_rank: 0, local: before + error_ns, reference, error_ns }
            };
            (0..ROUND_TRIPS).map(read).min_by_key(|sync| sync.error_ns).iter().for_each(adapter::define);
        });
    }
}
