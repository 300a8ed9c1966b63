//! Who is in a run: each process once, and no rank missing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::discover::{job_of, tag_in_name};
use super::error::Problems;
use super::{Problem, Process};
use crate::Category;
use crate::text::{brief, run_tag};

/// Keeps one of each process that several files hold: a trace before a time table, the file that the process
/// wrote before a copy, and then the fullest.
pub(super) fn drop_copies(processes: &mut Vec<Process>, problems: &Problems) {
    let mut order = Vec::from_iter(0..processes.len());
    order.sort_by_cached_key(|&index| {
        let process = &processes[index];
        (process.table_ns.is_some(), tag_in_name(process.path()).is_none(), Reverse(process.records()))
    });
    let (mut seen, mut traced) = (HashSet::new(), HashSet::new());
    order.retain(|&index| {
        let process = &processes[index];
        let meta = &process.meta;
        let identity = (meta.run.clone(), meta.pid, meta.started_unix_ns);
        if process.table_ns.is_none() {
            traced.insert(identity.clone());
        } else if traced.contains(&identity) {
            return false;
        }
        let has_identity = !meta.is_imported() && meta.started_unix_ns != 0;
        let is_copy = has_identity && !seen.insert((identity, meta.rank));
        if is_copy {
            let text = "this repeats processes of another file, so only that file's are counted";
            problems.add(format!("{}: {text}", process.path().display()), false);
        }
        !is_copy
    });
    let (kept, mut indexes) = (BTreeSet::from_iter(order), 0..);
    processes.retain(|_| indexes.next().is_some_and(|index| kept.contains(&index)));
}

/// A process's place in its job.
#[derive(Serialize, Deserialize)]
pub struct Member {
    run: String,
    rank: u32,
    /// The job's ranks, or 0 if it is not known to use MPI.
    size: u32,
    is_piece: bool,
}

impl Member {
    /// That of `process`.
    pub fn of(process: &Process) -> Self {
        let is_timed = || process.names().all().iter().any(|name| name.category == Category::Mpi);
        let uses_mpi = !process.communicators.is_empty() || (process.table_ns.is_some() && is_timed());
        let meta = &process.meta;
        let size = if uses_mpi { meta.world_size } else { 0 };
        Self { run: meta.run.clone(), rank: meta.rank, size, is_piece: meta.is_piece() }
    }
}

/// A problem for each MPI job that lacks ranks. Those that a piece was cut without are no loss.
pub fn missing_ranks<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<Problem> {
    let mut jobs: BTreeMap<&str, Vec<&Member>> = BTreeMap::new();
    members.into_iter().for_each(|member| jobs.entry(job_of(&member.run)).or_default().push(member));
    let problem = |members: &Vec<&Member>| {
        let size = members.iter().map(|member| member.size).max()?;
        let gaps = gaps(members.iter().map(|member| member.rank).collect(), size);
        let ranks = brief(&gaps.join(","), 200);
        let who = match &gaps[..] {
            [] => return None,
            [only] if !only.contains('-') => format!("rank {ranks} has"),
            _ => format!("ranks {ranks} have"),
        };
        let job = if jobs.len() > 1 { format!("run {}", run_tag(&members[0].run)) } else { "the job".into() };
        Some(Problem {
            text: format!(
                "of {job}'s {size} ranks, {who} no trace here, so some time, waits and messages are missing"
            ),
            incomplete: !members.iter().all(|member| member.is_piece),
        })
    };
    jobs.values().filter_map(problem).collect()
}

/// Each stretch of the ranks below `size` that are not present, as `3` or `4-7`.
fn gaps(present: BTreeSet<u32>, size: u32) -> Vec<String> {
    let (mut gaps, mut next) = (Vec::new(), 0);
    for &rank in present.range(..size).chain([&size]) {
        match rank - next {
            0 => {}
            1 => gaps.push(next.to_string()),
            _ => gaps.push(format!("{next}-{}", rank - 1)),
        }
        next = rank.saturating_add(1);
    }
    gaps
}

#[test]
fn gaps_are_the_absent_ranks() {
    assert_eq!(gaps([1, 2, 5, 9].into(), 8), ["0", "3-4", "6-7"]);
    assert_eq!(gaps([0].into(), u32::MAX), ["1-4294967294"]);
    assert!(gaps([0, 1].into(), 2).is_empty() && gaps([3].into(), 0).is_empty());
}
