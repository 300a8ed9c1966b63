//! Where the ranks of a running, hung or killed job stand, and who waits for whom.
//!
//! `end_state` reads each process to its end. `needs` compares what they have left open, and `waiting` finds which
//! ranks cannot go on. `deadlock_cycles` and `missing_ranks` then look for the causes. `blocked_threads` does the like
//! for the threads of one process, which wait for locks. `group_calls` and `group_waits` compare the members of NCCL's
//! communicators, and `unfinished_kernels` finds what each stream is running.

mod blocked_threads;
mod deadlock_cycles;
mod end_state;
mod group_calls;
mod group_waits;
mod mailbox;
mod missing_ranks;
mod needs;
mod result;
mod stack_groups;
mod unfinished_kernels;
mod waiting;

use std::time::SystemTime;

use rayon::prelude::*;
use trace_core::RunNs;
use trace_core::read::{Cancel, Cancelled, Run};

use crate::base::addresses::Addresses;
use end_state::EndState;
pub(super) use end_state::SETTLED_NS;
use needs::MpiJob;
pub use result::{
    AbsentMembers, AwaitedAction, Blocked, BlockedThread, Fault, GroupWait, MemberState, MissingRank,
    OtherCall, ProcessState, StackGroup, StrayMessage, Stuck, Substitute, Tag, UnfinishedKernel, Whereabouts,
};
use waiting::Waiting;

/// Reads every process to its end, and compares what they have left open. `now` is the [`present_time`].
pub fn stuck(run: &Run, now: Option<RunNs>) -> Result<Stuck, Cancelled> {
    let addresses = Addresses::of(run);
    let end_states: Vec<EndState> = Cancel::whole_or_cancelled(|| {
        let processes = run.processes().par_iter().zip(&addresses);
        processes.map(|(process, addresses)| EndState::of(process, addresses)).collect()
    })?;
    let job = MpiJob::new(run, &addresses, &end_states);
    let waiting = Waiting::find(&job, now);

    let cycles = deadlock_cycles::find(&waiting.certainly);
    let possible_cycles =
        if cycles.is_empty() { deadlock_cycles::find(&waiting.probably) } else { Vec::new() };
    let absences = missing_ranks::find(&job, &waiting);
    let (threads, thread_cycles) = Cancel::whole_or_cancelled(|| blocked_threads::find(run, now))?;
    let group_waits = Cancel::whole_or_cancelled(|| group_waits::find(run, &end_states, now))?;
    let kernels = Cancel::whole_or_cancelled(|| unfinished_kernels::find(run, now))?;
    let mut missing: Vec<u32> = absences.iter().map(|absence| absence.rank).collect();
    missing.extend(group_waits.iter().flat_map(GroupWait::missing_ranks));
    missing.sort_unstable();
    missing.dedup();
    Ok(Stuck {
        group_waits,
        kernels,
        threads,
        thread_cycles,
        groups: stack_groups::group_threads(run, &end_states),
        waits: waiting.into_blocked(),
        cycles,
        possible_cycles,
        missing,
        absences,
    })
}

/// The present on the run's axis, by this host's date, if any process is still running.
pub fn present_time(run: &Run) -> Option<RunNs> {
    let process = run.processes().iter().find(|process| process.running)?;
    let date = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_nanos() as u64;
    let age_ns = date.checked_sub(process.meta.started_unix_ns)?;
    Some(process.run_from_local(process.meta.started.checked_add(age_ns)?))
}
