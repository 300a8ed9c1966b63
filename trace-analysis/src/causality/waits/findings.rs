//! The waits that cost most, each with the rank and the region that cause it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::Function;

use super::charges::{Charges, Instance};
use super::kind::WaitKind;
use crate::base::sums::add;
use crate::base::sync_events::{PathRoles, PathTime};
use crate::base::trie::{Node, ROOT};
use crate::base::{Frame, Scope};
use crate::profiles::FunctionProfile;
use crate::training::Activity;

/// The waits of a kind that no single rank causes enough of are one finding at so many times the threshold.
const SCATTERED_THRESHOLD_FACTOR: f64 = 5.0;

/// What a late rank did more of than the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CauseState {
    /// It ran its own code.
    Computing,
    /// It was in calls on files.
    Io,
    /// It slept, or waited for a lock.
    Blocked,
    /// It waited for a processor.
    Preempted,
}

impl CauseState {
    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Computing => "computing",
            Self::Io => "io",
            Self::Blocked => "blocked",
            Self::Preempted => "preempted",
        }
    }
}

/// A sampled function, with its hottest line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HotCode {
    /// The function's name.
    pub function: String,
    /// The source file, or nothing.
    pub file: String,
    /// The line, or 0.
    pub line: u32,
}

impl HotCode {
    /// One of the functions of `profile`.
    pub(super) fn of(profile: &FunctionProfile, function: &Function) -> Self {
        let hottest = profile.lines.iter().find(|line| line.function == *function);
        Self {
            function: function.name.to_string(),
            file: hottest.map(|line| line.file.to_string()).unwrap_or_default(),
            line: hottest.map_or(0, |line| line.line),
        }
    }
}

/// The waits of one kind that one rank caused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The kind of the waits.
    pub kind: WaitKind,
    /// The sum of the waits, over all who waited.
    pub lost_ns: u64,
    /// The part of `lost_ns` during which a training job computes all the same.
    pub hidden_ns: u64,
    /// The elapsed time on all ranks, or for OpenMP on all workers.
    pub available_ns: u64,
    /// `lost_ns` as a part of `available_ns`.
    pub share: f64,
    /// The rank that caused the waits. If many take turns, the one that causes most.
    pub cause_rank: u32,
    /// How many more ranks take turns with `cause_rank`.
    pub other_cause_ranks: usize,
    /// What `cause_rank` did more of than the others, if that is known.
    pub cause_state: Option<CauseState>,
    /// The same in a training job. For starved devices, what starves them most.
    pub cause_activity: Option<Activity>,
    /// If it computed for longer, the function in which it did.
    pub cause_code: Option<HotCode>,
    /// Whether `cause_rank` has no more to do than the others in all, and is late only in its turn.
    pub takes_turns: bool,
    /// The host of `cause_rank`, if all its ranks compute for longer than those elsewhere.
    pub slow_host: Option<String>,
    /// An estimate of how much shorter the run would be without the cause.
    pub gain_ns: u64,
    /// If the cause may be work, the same for a run in which all share that work evenly.
    pub balanced_gain_ns: Option<u64>,
    /// The region in which most of the delay arose.
    pub region: String,
    /// The call path of `region`.
    pub path: Vec<Frame>,
    /// How much of `lost_ns` arose on and under `path`.
    pub region_ns: u64,
    /// The call path that waited most.
    pub waiting_path: Vec<Frame>,
    /// How much of `lost_ns` was waited on `waiting_path`.
    pub waiting_ns: u64,
    /// The longest of the waits.
    pub worst: Instance,
}

impl Finding {
    /// The part of the run that shows the longest wait with some time around it, in round numbers.
    pub fn evidence(&self) -> Scope {
        let wait_from = self.worst.from.max(0) as u64;
        let wait_to = self.worst.to.max(0) as u64;
        let length = wait_to.saturating_sub(wait_from).max(10);
        // The largest power of ten that is at most a tenth of the length.
        let step = 10_u64.pow((length / 10).ilog10());
        // What caused the wait comes before it, so more is shown on that side.
        let from = wait_from.saturating_sub(length) / step * step;
        let to = (wait_to + length / 4).next_multiple_of(step);
        let ranks = [self.worst.rank, self.worst.awaited_rank, self.cause_rank].into_iter().collect();
        Scope { ranks, from: Some(from as RunNs), to: Some(to as RunNs) }
    }
}

/// What the waits of one kind are measured against.
#[derive(Clone, Copy)]
pub struct Yardstick {
    /// The least that one rank must cause for a finding.
    pub threshold_ns: f64,
    /// See [`Finding::available_ns`].
    pub available_ns: u64,
    /// Whether all ranks' waits are one finding, since the ranks do the same and none can go on alone.
    pub joins_ranks: bool,
}

/// The findings, costliest first.
pub fn find(
    roles: &PathRoles,
    charges: &Charges,
    yardstick_of: impl Fn(WaitKind) -> Yardstick,
) -> Vec<Finding> {
    let mut by_kind_and_rank = BTreeMap::<WaitKind, BTreeMap<u32, CausedWaits>>::new();
    for (key, &ns) in &charges.lost_ns {
        let waits = by_kind_and_rank.entry(key.kind).or_default().entry(key.cause_rank).or_default();
        add(&mut waits.lost_ns, ns);
        add(waits.by_waiting_path.entry(key.waiting_path).or_default(), ns);
        add(waits.by_cause_path.entry(key.cause_path).or_default(), ns);
    }
    let mut findings = Vec::new();
    for (kind, by_rank) in by_kind_and_rank {
        let maker = FindingMaker { roles, charges, kind, yardstick: yardstick_of(kind) };
        maker.add_findings(&by_rank, &mut findings);
    }
    findings.sort_by_key(|finding| Reverse(finding.lost_ns));
    findings
}

/// The waits of one kind that some ranks caused.
#[derive(Default)]
struct CausedWaits {
    lost_ns: u64,
    by_waiting_path: BTreeMap<Node, u64>,
    by_cause_path: BTreeMap<Node, u64>,
}

impl CausedWaits {
    fn merge(&mut self, other: &Self) {
        add(&mut self.lost_ns, other.lost_ns);
        for (&path, &ns) in &other.by_waiting_path {
            add(self.by_waiting_path.entry(path).or_default(), ns);
        }
        for (&path, &ns) in &other.by_cause_path {
            add(self.by_cause_path.entry(path).or_default(), ns);
        }
    }
}

/// Makes the findings of one kind.
struct FindingMaker<'a> {
    roles: &'a PathRoles,
    charges: &'a Charges,
    kind: WaitKind,
    yardstick: Yardstick,
}

impl FindingMaker<'_> {
    /// Adds a finding for each rank that causes enough, and perhaps one for all the others together.
    fn add_findings(&self, by_rank: &BTreeMap<u32, CausedWaits>, findings: &mut Vec<Finding>) {
        let mut scattered = CausedWaits::default();
        let mut minor_ranks = Vec::new();
        for (&rank, waits) in by_rank {
            if waits.lost_ns as f64 >= self.yardstick.threshold_ns && !self.yardstick.joins_ranks {
                findings.push(self.make(rank, 0, waits));
            } else {
                scattered.merge(waits);
                minor_ranks.push(rank);
            }
        }
        let factor = if self.yardstick.joins_ranks { 1.0 } else { SCATTERED_THRESHOLD_FACTOR };
        if scattered.lost_ns as f64 >= factor * self.yardstick.threshold_ns
            && let Some(&main_rank) = minor_ranks.iter().min_by_key(|&rank| Reverse(by_rank[rank].lost_ns))
        {
            findings.push(self.make(main_rank, minor_ranks.len() - 1, &scattered));
        }
    }

    fn make(&self, cause_rank: u32, other_cause_ranks: usize, waits: &CausedWaits) -> Finding {
        let cause = representative_path(self.roles, &waits.by_cause_path);
        let path = self.roles.frames_of(cause.path);
        let (&waiting_path, &waiting_ns) =
            waits.by_waiting_path.iter().max_by_key(|&(_, &ns)| ns).unwrap_or((&ROOT, &0));
        let available_ns = self.yardstick.available_ns;
        Finding {
            kind: self.kind,
            lost_ns: waits.lost_ns,
            hidden_ns: 0,
            available_ns,
            share: waits.lost_ns as f64 / available_ns.max(1) as f64,
            cause_rank,
            other_cause_ranks,
            cause_state: None,
            cause_activity: None,
            cause_code: None,
            takes_turns: false,
            slow_host: None,
            gain_ns: 0,
            balanced_gain_ns: None,
            region: path.last().map(|frame| frame.name.clone()).unwrap_or_default(),
            path,
            region_ns: cause.ns,
            waiting_path: self.roles.frames_of(waiting_path),
            waiting_ns,
            worst: self.charges.worst.get(&(self.kind, cause_rank)).copied().unwrap_or_default(),
        }
    }
}

/// The path that best stands for `ns_by_path`, with the time on and under it: the heaviest at the top, and then any
/// child that has more than half.
fn representative_path(roles: &PathRoles, ns_by_path: &BTreeMap<Node, u64>) -> PathTime {
    let mut pending = ns_by_path.clone();
    let outside_regions = PathTime { path: ROOT, ns: pending.remove(&ROOT).unwrap_or(0) };

    // A child's number is higher than its parent's, so the last that is pending has all the time under it.
    let mut heaviest_child = BTreeMap::<Node, PathTime>::new();
    while let Some((path, ns)) = pending.pop_last() {
        let parent = roles.shown_parent(path);
        if parent != ROOT {
            add(pending.entry(parent).or_default(), ns);
        }
        let heaviest = heaviest_child.entry(parent).or_insert(PathTime { path, ns });
        if ns > heaviest.ns {
            *heaviest = PathTime { path, ns };
        }
    }

    let mut chosen = match heaviest_child.get(&ROOT) {
        Some(&top) if top.ns >= outside_regions.ns => top,
        _ => return outside_regions,
    };
    while let Some(&child) = heaviest_child.get(&chosen.path)
        && child.ns > chosen.ns / 2
    {
        chosen = child;
    }
    chosen
}
