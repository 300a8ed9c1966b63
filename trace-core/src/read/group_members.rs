//! Completing the members of NCCL's communicators, in which each process knows only its own place.

use std::collections::HashMap;

use super::process::Process;
use crate::Paradigm;
use crate::meta::{Communicator, Members};

/// What is equal in all members' definitions of one communicator: its key and its size.
type Identity = (u64, usize);

fn identity_of(communicator: &Communicator) -> Identity {
    (communicator.key, communicator.members.len())
}

/// The process's own rank in a communicator whose definition names no other member.
fn own_place(communicator: &Communicator) -> Option<usize> {
    if communicator.paradigm == Paradigm::Mpi || communicator.members.len() < 2 {
        return None;
    }
    let mut place = 0;
    let mut found = None;
    for progression in communicator.members.progressions() {
        let count = progression.count as usize;
        let is_all_unknown = progression.first == Communicator::UNKNOWN_MEMBER && progression.step == 0;
        let is_known = |place: &usize| communicator.members.get(*place) != Some(Communicator::UNKNOWN_MEMBER);
        // A second known member ends the search, so no long progression is gone through.
        let candidates = if is_all_unknown { 0..0 } else { place..place + count };
        for known in candidates.filter(is_known) {
            if found.replace(known).is_some() {
                return None;
            }
        }
        place += count;
    }
    found
}

/// Gives all definitions of one communicator the same members, and each process its [`Process::places`].
///
/// A process with several devices in a communicator has a definition for each, and so is a member several times.
pub(super) fn complete(processes: &mut [Process]) {
    let mut lists = HashMap::<Identity, Vec<u32>>::new();
    for process in processes.iter() {
        for communicator in &process.communicators {
            let Some(place) = own_place(communicator) else { continue };
            let members =
                lists.entry(identity_of(communicator)).or_insert_with(|| communicator.members.to_vec());
            // MPI may have corrected the rank since the communicator was defined.
            members[place] = process.meta.rank;
        }
    }
    let lists: HashMap<Identity, Members> =
        lists.into_iter().map(|(identity, list)| (identity, list.into())).collect();
    for process in processes {
        for communicator in &mut process.communicators {
            let Some(place) = own_place(communicator) else { continue };
            process.places.insert(communicator.id, place as u32);
            communicator.members.clone_from(&lists[&identity_of(communicator)]);
        }
    }
}
