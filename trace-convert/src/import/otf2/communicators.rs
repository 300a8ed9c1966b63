//! An archive's communicators, as one process sees them.

use trace_core::{Paradigm, meta};

use super::archive::Archive;
use super::definitions::MemberGroup;
use crate::otf2::{UNDEFINED, group};

/// A communicator that a process has used.
pub struct Communicator {
    /// The id in the process's trace.
    pub id: u32,
    /// The peers' world ranks, if events give those and not ranks in the communicator.
    global_peers: Option<Vec<u32>>,
    /// How many collectives the process has begun on the communicator.
    pub collectives: u64,
    /// How many of those no member leaves before all have come.
    pub synchronisations: u64,
}

impl Communicator {
    /// Gives the archive's communicator `archive_id` the id `id` in `process`, and returns its definition too. One that
    /// the archive does not define is taken for the world.
    pub fn define(
        archive: &Archive,
        archive_id: u32,
        process: &meta::Process,
        id: u32,
    ) -> (Self, meta::Communicator) {
        let definitions = &archive.definitions;
        let comm = definitions.comms.get(&archive_id);
        let group = comm.and_then(|comm| definitions.groups.get(&comm.group));
        let other_group = comm.and_then(|comm| definitions.groups.get(&comm.other_group));
        let mut members = ranks_of(archive, group, process.rank);
        let mut remote_members = ranks_of(archive, other_group, process.rank);
        if members.is_empty() {
            members = (0..process.world_size).collect();
        } else if remote_members.contains(&process.rank) {
            std::mem::swap(&mut members, &mut remote_members);
        }
        let name = comm.map_or("", |comm| definitions.string(comm.name)).into();
        let definition = meta::Communicator {
            id,
            parent: 0,
            key: archive_id.into(),
            name,
            members: members.into(),
            remote_members: remote_members.into(),
            paradigm: Paradigm::Mpi,
        };

        let has_global_ranks = group.is_some_and(|group| group.has_global_ranks);
        let global_peers = if has_global_ranks { Some(definition.peers().to_vec()) } else { None };
        (Self { id, global_peers, collectives: 0, synchronisations: 0 }, definition)
    }

    /// The rank in this communicator of the peer that an event gives.
    pub fn peer(&self, rank_in_event: u32) -> u32 {
        let Some(peers) = &self.global_peers else { return rank_in_event };
        peers.iter().position(|&peer| peer == rank_in_event).map_or(UNDEFINED, |index| index as u32)
    }
}

/// The world ranks of a group's members, for the process that has `own_rank`.
fn ranks_of(archive: &Archive, group: Option<&MemberGroup>, own_rank: u32) -> Vec<u32> {
    let Some(group) = group else { return Vec::new() };
    if group.kind == group::COMM_SELF {
        return vec![own_rank];
    }
    // A communicator's group has indexes in its paradigm's world. Any other has locations.
    let world =
        if group.kind == group::COMM_GROUP { archive.definitions.worlds.get(&group.paradigm) } else { None };
    let rank_of = |member: u64| {
        let location = match world {
            Some(world) => *world.get(member as usize)?,
            None => member,
        };
        archive.rank_of(location)
    };
    group.members.iter().map(|&member| rank_of(member).unwrap_or(UNDEFINED)).collect()
}
