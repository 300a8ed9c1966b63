//! Who is in a run: each process once, and no rank missing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::file_names::tag_in_name;
use super::jobs::job_of;
use super::problem::{Problem, ProblemKind, ProblemLog, ProblemPlace, RankRange};
use super::process::Process;
use crate::Category;
use crate::text::run_tag;

/// Orders the copies of one process, with the copy to keep first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CopyPreference {
    is_time_table: bool,
    /// Whether the file's name is not one that the writer makes.
    is_renamed: bool,
    records: Reverse<u64>,
}

impl CopyPreference {
    fn of(process: &Process) -> Self {
        Self {
            is_time_table: process.table_ns.is_some(),
            is_renamed: tag_in_name(process.path()).is_none(),
            records: Reverse(process.records()),
        }
    }
}

/// What tells one recorded process from every other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ProcessIdentity<'a> {
    run: &'a str,
    pid: u32,
    started_unix_ns: u64,
}

/// Keeps one copy of each process that several files hold. A trace goes before a time table, the file that the
/// process wrote goes before a copy, and then the fullest file goes first.
pub(super) fn drop_copies(processes: &mut Vec<Process>, problems: &ProblemLog) {
    let mut by_preference: Vec<usize> = (0..processes.len()).collect();
    by_preference.sort_by_cached_key(|&index| CopyPreference::of(&processes[index]));

    let mut is_kept = vec![false; processes.len()];
    let mut traced = HashSet::new();
    let mut seen = HashSet::new();
    for index in by_preference {
        let process = &processes[index];
        // Joining finds the copies of provisional samples, and the trace that folding has begun for them.
        if process.has_provisional_samples() {
            is_kept[index] = true;
            continue;
        }
        let meta = &process.meta;
        let identity =
            ProcessIdentity { run: &meta.run, pid: meta.pid, started_unix_ns: meta.started_unix_ns };
        if process.table_ns.is_none() {
            traced.insert(identity);
        } else if traced.contains(&identity) {
            // A process may leave both a trace and a time table, so this is no problem.
            continue;
        }
        let has_identity = !meta.is_imported() && meta.started_unix_ns != 0;
        if has_identity && !seen.insert((identity, meta.rank)) {
            problems.add(Problem::in_file(ProblemKind::DuplicateProcesses, process.path()));
            continue;
        }
        is_kept[index] = true;
    }
    let mut verdicts = is_kept.into_iter();
    processes.retain(|_| verdicts.next() == Some(true));
}

/// A process's place in its job.
#[derive(Serialize, Deserialize)]
pub struct Member {
    run: String,
    rank: u32,
    /// How many ranks the job has, or 0 if the process is not known to use MPI.
    world_size: u32,
    /// Whether the process is in a piece that was cut from a run.
    is_piece: bool,
}

impl Member {
    /// The place of `process` in its job.
    pub fn of(process: &Process) -> Self {
        let meta = &process.meta;
        // Each rank of an imported job has a file, and each rank of a recorded one that communicates.
        let has_all_ranks =
            meta.is_imported() || !process.communicators.is_empty() || is_table_of_mpi(process);
        let world_size = if has_all_ranks { meta.world_size } else { 0 };
        Self { run: meta.run.clone(), rank: meta.rank, world_size, is_piece: meta.is_piece() }
    }
}

/// A time table has no communicators.
fn is_table_of_mpi(process: &Process) -> bool {
    process.table_ns.is_some() && process.names().all().iter().any(|name| name.category == Category::Mpi)
}

/// A problem for each job that lacks ranks. The ranks that a piece was cut without are no loss.
pub fn missing_ranks<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<Problem> {
    let mut jobs: BTreeMap<&str, Vec<&Member>> = BTreeMap::new();
    for member in members {
        jobs.entry(job_of(&member.run)).or_default().push(member);
    }
    let mut problems = Vec::new();
    for members in jobs.values() {
        let world_size = members.iter().map(|member| member.world_size).max().unwrap_or(0);
        let present = members.iter().map(|member| member.rank).collect();
        let ranks = absent_ranks(&present, world_size);
        if ranks.is_empty() {
            continue;
        }
        let count = ranks.iter().map(|range| u64::from(range.last - range.first) + 1).sum();
        let kind = ProblemKind::MissingRanks {
            run_tag: if jobs.len() > 1 { Some(run_tag(&members[0].run)) } else { None },
            world_size,
            ranks,
            were_cut_out: members.iter().all(|member| member.is_piece),
        };
        problems.push(Problem::new(kind, ProblemPlace::Run).with_count(count));
    }
    problems
}

/// The ranks below `world_size` that are not present.
fn absent_ranks(present: &BTreeSet<u32>, world_size: u32) -> Vec<RankRange> {
    let mut absent = Vec::new();
    let mut expected = 0;
    for &rank in present.range(..world_size).chain([&world_size]) {
        if rank > expected {
            absent.push(RankRange { first: expected, last: rank - 1 });
        }
        expected = rank.saturating_add(1);
    }
    absent
}

#[cfg(test)]
mod tests {
    use super::*;

    fn absent(present: &[u32], world_size: u32) -> Vec<String> {
        let present = present.iter().copied().collect();
        absent_ranks(&present, world_size).iter().map(RankRange::to_string).collect()
    }

    #[test]
    fn absent_ranks_come_as_ranges() {
        assert_eq!(absent(&[1, 2, 5, 9], 8), ["0", "3-4", "6-7"]);
        assert_eq!(absent(&[0], u32::MAX), ["1-4294967294"]);
        assert!(absent(&[0, 1], 2).is_empty());
        assert!(absent(&[3], 0).is_empty());
    }
}
