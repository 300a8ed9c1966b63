//! Which collectives a piece has whole. OTF2 pairs the members' parts by counting them, so a part that only some
//! members kept would shift all later ones.

use std::hash::BuildHasher;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use trace_analysis::Scope;
use trace_core::read::Process;
use trace_core::{Detail, LocalNs, Paradigm};

use super::window::{limits_time, visit_details, window_of};

/// What all members know one collective by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CollectiveId {
    /// A hash of the communicator's paradigm, key and members.
    communicator: u64,
    sequence: u64,
}

/// Turns one process's own ids into those that all members share.
pub struct CollectiveIds {
    communicators: FxHashMap<u32, u64>,
}

impl CollectiveIds {
    pub fn of(process: &Process) -> Self {
        let mut communicators = FxHashMap::default();
        for communicator in &process.communicators {
            // The two sides of an intercommunicator have its groups the other way round.
            let own = &communicator.members;
            let remote = &communicator.remote_members;
            let hash = FxBuildHasher.hash_one((
                communicator.paradigm,
                communicator.key,
                own.min(remote),
                own.max(remote),
            ));
            communicators.insert(communicator.id, hash);
        }
        Self { communicators }
    }

    pub fn get(&self, communicator: u32, sequence: u64) -> CollectiveId {
        CollectiveId { communicator: self.communicators.get(&communicator).copied().unwrap_or(0), sequence }
    }
}

/// One process's part in a collective.
struct Part {
    id: CollectiveId,
    start: LocalNs,
    /// 0 for a blocking collective.
    request: u64,
    /// Whether the piece has all that the run has of this part.
    is_whole: bool,
}

/// The collectives of which the scope's time has some parts, and not all that `processes` have.
pub fn broken_by(scope: &Scope, processes: &[&Process]) -> FxHashSet<CollectiveId> {
    if !limits_time(scope) {
        return FxHashSet::default();
    }
    let parts: Vec<Part> =
        processes.par_iter().flat_map_iter(|process| parts_inside(process, scope)).collect();
    let inside: FxHashSet<CollectiveId> = parts.iter().map(|part| part.id).collect();
    let mut broken: FxHashSet<CollectiveId> =
        processes.par_iter().flat_map_iter(|process| begun_outside(process, scope, &inside)).collect();
    broken.extend(parts.iter().filter(|part| !part.is_whole).map(|part| part.id));
    broken.par_extend(processes.par_iter().flat_map_iter(|process| group_parts_outside(process, scope)));
    broken
}

/// The collectives of NCCL's and gloo's in which a process's part is not wholly within the scope's time. A clipped
/// interval would give its bytes a wrong rate.
///
/// A part is an interval. One that never came is the call that enqueued it.
fn group_parts_outside(process: &Process, scope: &Scope) -> Vec<CollectiveId> {
    if process.communicators.iter().all(|communicator| communicator.paradigm == Paradigm::Mpi) {
        return Vec::new();
    }
    let ids = CollectiveIds::of(process);
    let window = window_of(process, scope);
    let mut is_inside_by_id = FxHashMap::default();
    for track in &process.tracks {
        let mut is_interval_inside = false;
        visit_details(track, 0..LocalNs::MAX, |time, detail| match detail {
            Detail::Interval { duration_ns, .. } => {
                is_interval_inside = window.contains(&time) && time + duration_ns <= window.end;
            }
            Detail::IntervalCollective { communicator, sequence, .. } => {
                is_inside_by_id.insert(ids.get(communicator, sequence), is_interval_inside);
            }
            Detail::CollectiveEnqueued { communicator, sequence, .. } => {
                is_inside_by_id.entry(ids.get(communicator, sequence)).or_insert(window.contains(&time));
            }
            _ => {}
        });
    }
    is_inside_by_id.retain(|_, is_inside| !*is_inside);
    is_inside_by_id.into_keys().collect()
}

/// The parts that a process begins within the scope's time.
fn parts_inside(process: &Process, scope: &Scope) -> Vec<Part> {
    let ids = CollectiveIds::of(process);
    let window = window_of(process, scope);
    let mut parts = Vec::new();
    let mut last_completions = FxHashMap::default();
    for track in &process.tracks {
        visit_details(track, window.clone(), |time, detail| match detail {
            Detail::Collective { communicator, sequence, request, .. } => {
                parts.push(Part {
                    id: ids.get(communicator, sequence),
                    start: time,
                    request,
                    is_whole: false,
                });
            }
            Detail::RequestCompleted { request } => {
                let last = last_completions.entry(request).or_insert(time);
                *last = time.max(*last);
            }
            _ => {}
        });
    }
    // A blocking call is clipped, and a request that the run left unfinished stays so.
    let has_process_end = process.extent().is_some_and(|(_, last_event)| last_event < window.end);
    for part in &mut parts {
        let is_completed = last_completions.get(&part.request).is_some_and(|&time| time >= part.start);
        part.is_whole = part.request == 0 || has_process_end || is_completed;
    }
    parts
}

/// Those of the `wanted` collectives that a process begins outside the scope's time.
fn begun_outside(process: &Process, scope: &Scope, wanted: &FxHashSet<CollectiveId>) -> Vec<CollectiveId> {
    let ids = CollectiveIds::of(process);
    let window = window_of(process, scope);
    let mut found = Vec::new();
    for outside in [0..window.start, window.end..LocalNs::MAX] {
        for track in &process.tracks {
            visit_details(track, outside.clone(), |_, detail| {
                if let Detail::Collective { communicator, sequence, .. } = detail {
                    let id = ids.get(communicator, sequence);
                    if wanted.contains(&id) {
                        found.push(id);
                    }
                }
            });
        }
    }
    found
}
