//! An archive's processes: which locations each has, and its rank.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::definitions::Definitions;
use super::metric_scopes;
use crate::otf2::{self, location};

pub struct Archive {
    pub definitions: Definitions,
    /// By the location group that stands for each.
    pub processes: BTreeMap<u32, ArchiveProcess>,
    /// By instance of a metric, the name of what it measures.
    pub metric_scopes: FxHashMap<u32, String>,
}

pub struct ArchiveProcess {
    pub rank: u32,
    /// The main location comes first.
    pub locations: Vec<u64>,
}

impl Archive {
    /// In an archive without MPI, processes are numbered from `first_rank`.
    pub fn new(definitions: Definitions, first_rank: u32) -> Self {
        let world = definitions.mpi_world();
        let mut processes = BTreeMap::new();
        for (rank, &main_location) in (0..).zip(world) {
            if let Some(group) = process_group_of(&definitions, main_location) {
                processes.entry(group).or_insert(ArchiveProcess { rank, locations: vec![main_location] });
            }
        }

        let mut locations_by_group = BTreeMap::<u32, Vec<u64>>::new();
        for &location in definitions.locations.keys() {
            if let Some(group) = process_group_of(&definitions, location) {
                locations_by_group.entry(group).or_default().push(location);
            }
        }
        let first_free_rank = if world.is_empty() { first_rank } else { world.len() as u32 };
        let mut free_ranks = first_free_rank..=u32::MAX;
        for (group, locations) in locations_by_group {
            let process = processes.entry(group).or_insert_with(|| {
                let rank = rank_in_name(&definitions, group).or_else(|| free_ranks.next());
                ArchiveProcess { rank: rank.unwrap_or(u32::MAX), locations: Vec::new() }
            });
            let main_location = process.locations.first().copied();
            process
                .locations
                .extend(locations.into_iter().filter(|&location| Some(location) != main_location));
        }
        Self { metric_scopes: metric_scopes::labels(&definitions), definitions, processes }
    }

    /// The rank of the process that has a location.
    pub fn rank_of(&self, location: u64) -> Option<u32> {
        let group = process_group_of(&self.definitions, location)?;
        Some(self.processes.get(&group)?.rank)
    }
}

/// The location group that stands for a location's process. An accelerator has a group of its own, which names that.
fn process_group_of(definitions: &Definitions, location: u64) -> Option<u32> {
    let location = definitions.locations.get(&location)?;
    if location.kind != location::THREAD
        && let Some(group) = definitions.location_groups.get(&location.group)
        && definitions.location_groups.contains_key(&group.creator)
    {
        return Some(group.creator);
    }
    Some(location.group)
}

/// The MPI rank that a group's name gives. A rank's further processes are not in MPI's list of locations.
fn rank_in_name(definitions: &Definitions, group: u32) -> Option<u32> {
    let name = definitions.string(definitions.location_groups.get(&group)?.name);
    let rank: u32 = name.strip_prefix(otf2::RANK_PREFIX)?.parse().ok()?;
    let is_in_world = (rank as usize) < definitions.mpi_world().len();
    is_in_world.then_some(rank)
}
