//! An export's MPI communicators.

use std::collections::BTreeMap;

use trace_core::meta;
use trace_core::text::mix;

use super::tables::{Cells, Tables};

pub const TABLE: &str = "MPI_COMMUNICATORS";
const COLUMNS: &str = "rank commHandle parentHandle size groupRoot groupRootUid members";
/// A communicator that claims this many members or more is damage.
const SIZE_LIMIT: i64 = 1 << 24;

/// A process's handle of a communicator.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Handle {
    process: i64,
    value: i64,
}

#[derive(Default)]
pub struct Communicators {
    /// `None` stands for a communicator whose members are not known.
    by_handle: BTreeMap<Handle, Option<meta::Communicator>>,
}

impl Communicators {
    pub fn read(tables: &Tables, rank_by_process: &BTreeMap<i64, u32>) -> rusqlite::Result<Self> {
        let process_by_rank: BTreeMap<i64, i64> =
            rank_by_process.iter().map(|(&process, &rank)| (rank.into(), process)).collect();
        let mut communicators = Self::default();
        tables.read(TABLE, COLUMNS, |cells| communicators.read_row(cells, &process_by_rank))?;
        Ok(communicators)
    }

    fn read_row(&mut self, cells: &mut Cells, process_by_rank: &BTreeMap<i64, i64>) -> Option<()> {
        let process = *process_by_rank.get(&cells.number()?)?;
        let handle = Handle { process, value: cells.number()? };
        let parent_handle = cells.number().unwrap_or(0);
        let size = cells.number().filter(|size| (1..SIZE_LIMIT).contains(size))? as usize;
        let group_root = cells.number().unwrap_or(0);
        let group_root_uid = cells.number().unwrap_or(0);
        let member_list = cells.text();

        let is_world = parent_handle == 0 && group_root == 0 && (size > 1 || member_list.is_none());
        let key = if is_world { 0 } else { mix(group_root as u64) ^ group_root_uid as u64 };
        let members = if is_world {
            Some((0..size as u32).collect())
        } else {
            member_list.and_then(|list| parse_members(list, size))
        };
        let id = self.by_handle.len() as u32 + 1;
        let definition = members.map(|members| meta::Communicator {
            id,
            parent: 0,
            key,
            name: String::new(),
            members: members.into(),
            remote_members: Default::default(),
            paradigm: trace_core::Paradigm::Mpi,
        });
        self.by_handle.entry(handle).or_insert(definition);
        Some(())
    }

    /// The id of the communicator that a process has this handle for. `None` if its members are not known.
    ///
    /// A handle that the export does not list gets the id 0, whose ranks are taken for the world's.
    pub fn id_of(&self, process: i64, handle: Option<i64>) -> Option<u32> {
        match handle.and_then(|value| self.by_handle.get(&Handle { process, value })) {
            Some(Some(communicator)) => Some(communicator.id),
            Some(None) => None,
            None => Some(0),
        }
    }

    /// The communicators of a process whose members are known.
    pub fn of_process(&self, process: i64) -> Vec<meta::Communicator> {
        let handles = Handle { process, value: i64::MIN }..=Handle { process, value: i64::MAX };
        self.by_handle.range(handles).filter_map(|(_, definition)| definition.clone()).collect()
    }
}

/// The world ranks of a communicator's `size` members.
///
/// The list has either those ranks, or for each rank of the world its rank in the communicator, which is negative for
/// one that is no member.
fn parse_members(list: &[u8], size: usize) -> Option<Vec<u32>> {
    let mut numbers: Vec<i64> = Vec::new();
    for word in list.split(|&byte| !byte.is_ascii_digit() && byte != b'-') {
        if !word.is_empty() {
            numbers.push(str::from_utf8(word).ok()?.parse().ok()?);
        }
    }
    if numbers.len() == size {
        return numbers.into_iter().map(|world_rank| world_rank.try_into().ok()).collect();
    }
    let mut world_ranks = BTreeMap::new();
    for (world_rank, rank) in (0..).zip(numbers) {
        if rank >= 0 {
            world_ranks.insert(rank, world_rank);
        }
    }
    let has_every_rank = world_ranks.keys().copied().eq(0..size as i64);
    has_every_rank.then(|| world_ranks.into_values().collect())
}
