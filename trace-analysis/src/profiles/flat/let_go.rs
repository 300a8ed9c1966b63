//! The whole time of a thread of which the flight recorder has let some go.
//!
//! What is left of that part is the time in each region and the time in each state, and not how the two lay over each other.
//! So the runtimes' kinds are exact, each other kind gets what it must have had at least, and the rest is unseen.

use trace_core::let_go::TrackSums;
use trace_core::read::{Process, Track};

use super::thread_time::{ThreadTime, TimeKind};
use crate::base::sums::total;
use crate::base::thread_life::thread_life;

/// The kinds that a span decides, whatever the thread's state.
const RUNTIME_KINDS: [TimeKind; 6] =
    [TimeKind::Mpi, TimeKind::OpenMp, TimeKind::DeviceApi, TimeKind::Io, TimeKind::Lock, TimeKind::Tracer];

/// Adds `sums` to `kept`, which is the time of the thread's remaining events and states.
pub fn whole_time(process: &Process, track: &Track, kept: &ThreadTime, sums: &TrackSums) -> ThreadTime {
    let mut in_regions = ThreadTime::default();
    let mut counted_twice = ThreadTime::default();
    for sum in &sums.regions {
        let kind = TimeKind::of_region(track.names().get(sum.totals.name).meaning);
        in_regions.add(kind, sum.totals.exclusive_ns);
        counted_twice.add(kind, sum.counted_twice_ns);
    }
    let ns_of = |kind| total([kept.ns(kind), in_regions.ns(kind)]).saturating_sub(counted_twice.ns(kind));
    let mut time = ThreadTime::default();
    time.has_let_go = true;
    time.counted_io_ns = kept.counted_io_ns.saturating_add(sums.counted_io_ns);
    for kind in RUNTIME_KINDS {
        time.add(kind, ns_of(kind));
    }
    let in_runtimes_ns = time.total_ns();
    let least_ns = match &track.sampled {
        None => [ns_of(TimeKind::Idle), ns_of(TimeKind::Compute), 0],
        Some(thread) => {
            let states = thread.summary.states;
            // A thread may spin while it waits for work, and a pool's thread does so in no region.
            let may_spin_ns = if track.is_pool_thread() { u64::MAX } else { ns_of(TimeKind::Idle) };
            let outside = |state_ns: u64| state_ns.saturating_sub(in_runtimes_ns).saturating_sub(may_spin_ns);
            // Where the states are gone, all time in the program's own regions has passed for computing.
            let off_processor_ns = states.blocked_ns.saturating_add(states.preempted_ns);
            let computing_ns = ns_of(TimeKind::Compute).saturating_sub(off_processor_ns);
            [
                ns_of(TimeKind::Idle).max(states.blocked_ns.saturating_sub(in_runtimes_ns)),
                outside(states.running_ns).max(computing_ns),
                kept.ns(TimeKind::Preempted).max(outside(states.preempted_ns)),
            ]
        }
    };
    let life_ns = thread_life(process, track).map_or(0, |(start, end)| end - start).max(kept.total_ns());
    for (kind, ns) in [TimeKind::Idle, TimeKind::Compute, TimeKind::Preempted].into_iter().zip(least_ns) {
        time.add(kind, ns.min(life_ns.saturating_sub(time.total_ns())));
    }
    time.add(TimeKind::Unseen, life_ns.saturating_sub(time.total_ns()));
    time
}
