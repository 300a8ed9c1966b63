//! What was done to each file. These are the calls that reach the kernel, so bytes that pass through MPI-IO count once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::files::{FileTotals, SIZE_CLASSES};
use trace_core::let_go::FileSum;
use trace_core::read::{Cancel, Cancelled, Process, Run, Track};
use trace_core::{Detail, NameId, Paradigm, Role};

use crate::base::Scope;
use crate::base::details::for_each_detail;
use crate::base::scope::ScopedProcess;
use crate::base::sums::{add, total};

/// A file's reads, or its writes. Sums saturate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accesses {
    /// How many calls there were.
    pub calls: u64,
    /// The bytes that they moved.
    pub bytes: u64,
    /// The time within them.
    pub ns: u64,
    /// How many of them started where their descriptor's last access had ended.
    pub sequential: u64,
    /// The calls by [`trace_core::files::size_class`].
    pub calls_by_size: [u64; SIZE_CLASSES],
}

impl Accesses {
    fn merge(&mut self, other: &Self) {
        add(&mut self.calls, other.calls);
        add(&mut self.bytes, other.bytes);
        add(&mut self.ns, other.ns);
        add(&mut self.sequential, other.sequential);
        for (calls, &more) in self.calls_by_size.iter_mut().zip(&other.calls_by_size) {
            add(calls, more);
        }
    }
}

/// The calls on one file, or on several together. Sums saturate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileUse {
    /// The file. Calls that only name a path count under its folder, which ends in a slash.
    pub path: String,
    /// The reads.
    pub reads: Accesses,
    /// The writes.
    pub writes: Accesses,
    /// How many other calls there were: to open, close, seek, sync and the like.
    pub metadata_calls: u64,
    /// The time within those.
    pub metadata_ns: u64,
    /// The bytes of the calls that have no time: asynchronous ones, and the reading side of a copy.
    pub untimed_bytes: u64,
    /// For each rank that used the file, its time in all these calls.
    pub ns_by_rank: BTreeMap<u32, u64>,
}

impl FileUse {
    /// All of `files` as one, with no path.
    pub fn sum_of(files: &[Self]) -> Self {
        let mut sum = Self::default();
        files.iter().for_each(|file| sum.merge(file));
        sum
    }

    /// The time in all calls.
    pub fn time_ns(&self) -> u64 {
        total([self.reads.ns, self.writes.ns, self.metadata_ns])
    }

    /// The bytes that were read or written.
    pub fn bytes(&self) -> u64 {
        self.reads.bytes.saturating_add(self.writes.bytes)
    }

    /// The ranks that used the file.
    pub fn ranks(&self) -> BTreeSet<u32> {
        self.ns_by_rank.keys().copied().collect()
    }

    /// All ranks' timed bytes over the slowest rank's time, as Darshan reckons it.
    pub fn bytes_per_second(&self) -> Option<f64> {
        let slowest_ns = *self.ns_by_rank.values().max()?;
        let timed_bytes = self.bytes().saturating_sub(self.untimed_bytes);
        (timed_bytes > 0 && slowest_ns > 0).then(|| timed_bytes as f64 * 1e9 / slowest_ns as f64)
    }

    /// The part of the reads and writes that was sequential, if there were any.
    pub fn sequential_share(&self) -> Option<f64> {
        let calls = self.reads.calls as f64 + self.writes.calls as f64;
        (calls > 0.0).then(|| (self.reads.sequential as f64 + self.writes.sequential as f64) / calls)
    }

    /// The class of size that has the most reads and writes, if there were any.
    pub fn usual_size_class(&self) -> Option<usize> {
        let calls_in =
            |class: usize| self.reads.calls_by_size[class].saturating_add(self.writes.calls_by_size[class]);
        (0..SIZE_CLASSES).filter(|&class| calls_in(class) > 0).max_by_key(|&class| calls_in(class))
    }

    fn add(&mut self, calls: &FileTotals) {
        add(self.ns_by_rank.entry(calls.rank).or_default(), calls.busy_ns);
        if calls.busy_ns == 0 {
            add(&mut self.untimed_bytes, calls.bytes);
        }
        let accesses = match calls.role {
            Role::Read => &mut self.reads,
            Role::Write => &mut self.writes,
            _ => {
                add(&mut self.metadata_calls, calls.calls);
                add(&mut self.metadata_ns, calls.busy_ns);
                return;
            }
        };
        add(&mut accesses.calls, calls.calls);
        add(&mut accesses.bytes, calls.bytes);
        add(&mut accesses.ns, calls.busy_ns);
        add(&mut accesses.sequential, calls.sequential.min(calls.calls));
        add(&mut accesses.calls_by_size[calls.size_class()], calls.calls);
    }

    fn merge(&mut self, other: &Self) {
        self.reads.merge(&other.reads);
        self.writes.merge(&other.writes);
        add(&mut self.untimed_bytes, other.untimed_bytes);
        add(&mut self.metadata_calls, other.metadata_calls);
        add(&mut self.metadata_ns, other.metadata_ns);
        for (&rank, &ns) in &other.ns_by_rank {
            add(self.ns_by_rank.entry(rank).or_default(), ns);
        }
    }
}

/// Every file in `scope`, by time from the most, then by path.
///
/// Calls count, whole, in the window in which they begin; those that were counted together begin with their first. Helpers'
/// calls have no place in time, so they count only if the scope has no window.
pub fn files(run: &Run, scope: &Scope) -> Result<Vec<FileUse>, Cancelled> {
    let scope = &if scope.has_window() { scope.within_one_stretch(run) } else { scope.clone() };
    let processes: Vec<_> = run
        .processes()
        .iter()
        .map(|process| ScopedProcess { process, window: scope.window_ignoring_ranks(process) })
        .collect();
    Cancel::whole_or_cancelled(|| FileSums::of(&processes, scope).into_rows())
}

/// The files of some processes, in a form that can be merged with those of others.
#[derive(Default, Serialize, Deserialize)]
pub struct FileSums {
    by_path: BTreeMap<String, FileUse>,
}

impl FileSums {
    /// One rank's trace may hold the totals of another's helpers, so `processes` may have ranks that are not in `scope`.
    pub fn of(processes: &[ScopedProcess], scope: &Scope) -> Self {
        let mut chunks = Vec::new();
        for scoped in processes {
            if scope.ranks.contains(scoped.process.meta.rank)
                && scoped.process.names().has_paradigm(Paradigm::Posix)
            {
                for track in &scoped.process.tracks {
                    // Counts are reported after their calls, however much later.
                    let is_late_enough =
                        |&chunk: &usize| track.chunks()[chunk].head.end.get() >= scoped.window.from;
                    chunks.extend(
                        track
                            .chunks_with_details()
                            .filter(is_late_enough)
                            .map(|chunk| (scoped, track, chunk)),
                    );
                }
            }
        }
        let add_chunk = |mut sums: Self, (scoped, track, chunk)| {
            sums.add_chunk(scoped, track, chunk);
            sums
        };
        let merged = |mut sums: Self, other| {
            sums.merge(other);
            sums
        };
        let mut sums = chunks.into_par_iter().fold(Self::default, add_chunk).reduce(Self::default, merged);
        if !scope.has_window() {
            let totals = processes.iter().flat_map(|scoped| &scoped.process.file_totals);
            for calls in totals.filter(|calls| scope.ranks.contains(calls.rank)) {
                sums.by_path.entry(calls.path.clone()).or_default().add(calls);
            }
            for scoped in processes.iter().filter(|scoped| scope.ranks.contains(scoped.process.meta.rank)) {
                sums.add_let_go(scoped.process);
            }
        }
        sums
    }

    fn add_let_go(&mut self, process: &Process) {
        let names = process.names();
        for sum in process.tracks.iter().flat_map(|track| track.let_go_sums().files) {
            let FileSum { name, file, calls, bytes, busy_ns, sequential } = sum;
            let role = names.get(name).meaning.role;
            let rank = process.meta.rank;
            let totals = FileTotals { rank, role, calls, bytes, busy_ns, sequential, path: String::new() };
            self.by_path.entry(names.get(file).text.clone()).or_default().add(&totals);
        }
    }

    fn add_chunk(&mut self, scoped: &ScopedProcess, track: &Track, chunk: usize) {
        let mut by_file = FxHashMap::<NameId, FileUse>::default();
        for_each_detail(track, chunk, |time, detail, _| {
            if let Detail::FileCalls { name, file, calls, bytes, busy_ns, sequential, age_ns, .. } = detail
                && scoped.window.contains(time.saturating_sub(age_ns))
            {
                by_file.entry(file).or_default().add(&FileTotals {
                    rank: scoped.process.meta.rank,
                    role: track.names().get(name).meaning.role,
                    calls: calls.into(),
                    bytes,
                    busy_ns,
                    sequential: sequential.into(),
                    path: String::new(),
                });
            }
        });
        for (file, more) in by_file {
            self.by_path.entry(track.names().get(file).text.clone()).or_default().merge(&more);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (path, more) in other.by_path {
            self.by_path.entry(path).or_default().merge(&more);
        }
    }

    pub fn into_rows(self) -> Vec<FileUse> {
        let mut rows: Vec<_> =
            self.by_path.into_iter().map(|(path, file)| FileUse { path, ..file }).collect();
        rows.sort_by_key(|file| Reverse(file.time_ns()));
        rows
    }
}
