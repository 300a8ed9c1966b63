//! Which collectives a piece has whole. OTF2 pairs the members' parts by counting them, so a part that only some
//! members kept would shift all later ones.

use std::hash::BuildHasher;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use trace_analysis::Scope;
use trace_core::read::Process;
use trace_core::{Detail, LocalNs};

use super::{each_detail, window};

/// What all members know a communicator by, and a sequence number on it.
pub type Operation = (u64, u64);

/// By a process's own ids, what all members know its communicators by.
pub struct Communicators(FxHashMap<u32, u64>);

impl Communicators {
    pub fn of(process: &Process) -> Self {
        let each = process.communicators.iter().map(|known| {
            let (own, remote) = (&known.members, &known.remote_members);
            (known.id, FxBuildHasher.hash_one((known.key, own.min(remote), own.max(remote))))
        });
        Self(each.collect())
    }

    pub fn operation(&self, communicator: u32, sequence: u64) -> Operation {
        (self.0.get(&communicator).copied().unwrap_or(0), sequence)
    }
}

/// The operations that a process begins within these times, and whether it is done with each by their end.
fn begun(process: &Process, within: Range<LocalNs>) -> Vec<(Operation, bool)> {
    let (known, mut parts, mut completed) = (Communicators::of(process), Vec::new(), FxHashMap::default());
    for track in &process.tracks {
        each_detail(track, within.clone(), |time, detail| match detail {
            Detail::Collective { communicator, sequence, request, .. } => {
                parts.push((known.operation(communicator, sequence), request, time))
            }
            Detail::RequestCompleted { request } => {
                let latest = completed.entry(request).or_insert(time);
                *latest = time.max(*latest);
            }
            _ => {}
        });
    }
    // A blocking call is clipped, and one that the run left unfinished stays so.
    let has_end = process.extent().is_some_and(|(_, last)| last < within.end);
    let is_done = |request, time| request == 0 || has_end || completed.get(&request) >= Some(&time);
    parts.into_iter().map(|(operation, request, time)| (operation, is_done(request, time))).collect()
}

/// The operations that the scope's time has some parts of, and not all that these processes have.
pub fn broken(processes: &[&Process], scope: &Scope) -> FxHashSet<Operation> {
    if scope.from.or(scope.to).is_none() {
        return FxHashSet::default();
    }
    let parts: Vec<_> =
        processes.par_iter().flat_map_iter(|process| begun(process, window(process, scope))).collect();
    let inside = FxHashSet::from_iter(parts.iter().map(|part| part.0));
    let outside = |process: &&Process| {
        let (known, within, mut found) = (Communicators::of(process), window(process, scope), Vec::new());
        for times in [0..within.start, within.end..LocalNs::MAX] {
            for track in &process.tracks {
                each_detail(track, times.clone(), |_, detail| {
                    if let Detail::Collective { communicator, sequence, .. } = detail {
                        found.extend(inside.get(&known.operation(communicator, sequence)).copied());
                    }
                });
            }
        }
        found
    };
    let mut broken: FxHashSet<_> = processes.par_iter().flat_map_iter(outside).collect();
    broken.extend(parts.iter().filter(|part| !part.1).map(|part| part.0));
    broken
}
