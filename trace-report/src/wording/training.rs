//! A training job's straggler.

use trace_analysis::{Activity, Straggler};

use crate::units::duration;

pub(super) const AVOID_SYNCHRONISING: &str = "Keep calls that wait for the device, such as `.item()` and copies from pageable memory, out of the step.";

/// The end of a sentence about a late rank.
pub(super) fn because_of(activity: Activity) -> &'static str {
    match activity {
        Activity::Kernels => ", as its kernels take longer than the others'",
        Activity::HostCode => ", as it spends longer in its own code than the others",
        Activity::Copies => ", as its copies take longer than the others'",
        Activity::DataLoading => ", as it waits longer for its data than the others",
        Activity::Synchronising | Activity::Launches => ", as its host launches work later than the others",
        Activity::LateStart => ", as its recording begins later than the others'",
    }
}

/// Whom the others wait for most, and why.
pub fn straggler(straggler: &Straggler) -> String {
    let Straggler { rank, caused_wait_ns, all_wait_ns, cause, .. } = *straggler;
    format!(
        "The ranks wait {} in collectives, {} of it with rank {rank} last{}.",
        duration(all_wait_ns),
        duration(caused_wait_ns),
        cause.map_or("", because_of)
    )
}
