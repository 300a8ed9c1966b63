//! The ranks that are waited for and themselves wait for no one, or that skipped a collective.

use std::collections::BTreeMap;

use trace_core::TIME_LIMIT;
use trace_core::samples::Trigger;

use super::end_state::SETTLED_NS;
use super::needs::{MpiJob, MpiProcess};
use super::result::{Fault, MissingRank, Whereabouts};
use super::waiting::{CallNeed, Waiting};
use crate::base::Ranks;

/// The missing ranks, rising. Each is given with the first call that waits for it.
pub fn find(job: &MpiJob, waiting: &Waiting) -> Vec<MissingRank> {
    let mut missing = BTreeMap::new();
    for (CallNeed { need, call }, waiters) in &waiting.waiters {
        let callers: Ranks = waiters.iter().copied().collect();
        for &rank in &need.ranks {
            let is_astray = need.astray.binary_search(&rank).is_ok();
            let waits_itself = waiting.probably.contains_key(&rank);
            if (waits_itself && !is_astray) || missing.contains_key(&rank) {
                continue;
            }
            let whereabouts = job.processes.get(&rank).map_or(Whereabouts::NoTrace, whereabouts_of);
            let may_still_come = !whereabouts.is_done_with_mpi() && !is_astray;
            let fault = if may_still_come || !need.is_collective {
                Fault::Awaited
            } else if need.ranks.len() > waiters.len() {
                Fault::CollectiveOfMinority { callers: callers.clone() }
            } else {
                Fault::SkippedCollective
            };
            let is_in_own_code = matches!(whereabouts, Whereabouts::Running(_) | Whereabouts::LastSeen(_));
            let sampled_stack = job
                .processes
                .get(&rank)
                .filter(|_| is_in_own_code)
                .and_then(latest_stack)
                .unwrap_or_default();
            missing.insert(
                rank,
                MissingRank {
                    rank,
                    whereabouts,
                    sampled_stack,
                    call: (*call).clone(),
                    fault,
                    may_still_come,
                },
            );
        }
    }
    missing.into_values().collect()
}

fn whereabouts_of(MpiProcess { process, state, .. }: &MpiProcess) -> Whereabouts {
    let region = state.mpi_threads().find_map(|thread| thread.stack.last());
    if state.finalize_call().is_some() {
        Whereabouts::Finalizing
    } else if state.has_finalized {
        Whereabouts::Finalized
    } else if process.finished {
        Whereabouts::Exited
    } else if process.running {
        Whereabouts::Running(region.cloned())
    } else {
        Whereabouts::LastSeen(region.cloned())
    }
}

/// The end of the latest stack of a rank's MPI thread, unless that has not run lately or has been in MPI since.
fn latest_stack(MpiProcess { process, state, .. }: &MpiProcess) -> Option<Vec<String>> {
    const SHOWN_FRAMES: usize = 4;
    let track = &process.tracks[state.mpi_threads().find(|thread| thread.call.is_none())?.track];
    let thread = track.sampled.as_ref()?;
    let (_, last_event) = track.extent()?;
    let from = thread.summary.end.saturating_sub(SETTLED_NS).max(last_event);
    let sample = thread.samples(Trigger::CLOCK, from, TIME_LIMIT).last()?;
    let stacks = process.samples.as_ref()?.stacks();
    let frames = stacks.frames(sample.path);
    let innermost = &frames[frames.len().saturating_sub(SHOWN_FRAMES)..];
    Some(innermost.iter().map(|frame| stacks.function(frame.function).name.to_string()).collect())
}
