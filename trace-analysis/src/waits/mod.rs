//! Why a run was slow: who waited, because of what, and the chain of work that set its length.

mod efficiency;
mod findings;
mod lanes;
mod ledger;
mod mpi;
mod overlay;
mod replay;
mod streams;
mod teams;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::{Run, TrackIndex};

use crate::paths::Frame;
use crate::profile::add;
use crate::scope::Scope;
pub use efficiency::Efficiency;
pub use overlay::{Leg, Overlay, Waited, overlay};

/// Why something waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WaitKind {
    /// A receive, a probe or a wait was under way before the message was sent.
    LateSender,
    /// A send was under way before its receive was posted, and did not end without it.
    LateReceiver,
    /// A member of a barrier or another collective came before one that it needs.
    Collective,
    /// A thread was idle in an OpenMP barrier before the last of its team came.
    OpenMpBarrier,
    /// A thread waited for a kernel or a copy.
    HostWaiting,
    /// A device had nothing to do, since its next work had not been launched.
    DeviceStarved,
}

impl WaitKind {
    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        ["late_sender", "late_receiver", "collective_wait", "openmp_barrier", "device_wait", "device_starved"]
            [self as usize]
    }
}

/// One wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// The part of it that the finding's cause is charged with.
    pub lost_ns: u64,
    /// The rank that waited.
    pub rank: u32,
    /// The rank that it waited for, which may itself have been waiting for the cause.
    pub awaited_rank: u32,
    /// The thread or stream that waited.
    pub track: TrackIndex,
    /// The one that it waited for.
    pub awaited: TrackIndex,
    /// When it began.
    pub from: RunNs,
    /// When it ended.
    pub to: RunNs,
}

impl Instance {
    /// The wait with some time around it, in round numbers.
    fn surroundings(&self) -> [u64; 2] {
        let (from, to) = (self.from.max(0) as u64, self.to.max(0) as u64);
        let length = to.saturating_sub(from).max(10);
        let step = 10_u64.pow((length / 10).ilog10());
        [from.saturating_sub(length) / step * step, (to + length / 4).next_multiple_of(step)]
    }
}

/// The waits of one kind that one rank caused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Their kind.
    pub kind: WaitKind,
    /// Their sum, over all who waited.
    pub lost_ns: u64,
    /// That as a part of the elapsed time on all ranks, or for OpenMP on all workers.
    pub share: f64,
    /// The rank. If many take turns, the one that causes most.
    pub cause_rank: u32,
    /// The region in which most of the delay arose.
    pub region: String,
    /// That region's path.
    pub path: Vec<Frame>,
    /// How much of `lost_ns` arose on and under it.
    pub region_ns: u64,
    /// The path that waited most.
    pub waiting_path: Vec<Frame>,
    /// The longest of them.
    pub worst: Instance,
    /// All this for people.
    pub text: String,
}

impl Finding {
    /// The part of the run that shows its longest wait.
    pub fn evidence(&self) -> Scope {
        let [from, to] = self.worst.surroundings().map(|ns| Some(ns as RunNs));
        let ranks = [self.worst.rank, self.worst.awaited_rank, self.cause_rank].into_iter().collect();
        Scope { ranks, from, to }
    }
}

/// The waits on one path that one path of one rank caused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Charge {
    /// Their kind.
    pub kind: WaitKind,
    /// Where they were, as an index in [`Analysis::paths`]. For a starved device, the work that came late.
    pub path: usize,
    /// The rank that caused them.
    pub cause_rank: u32,
    /// Where it did.
    pub cause_path: usize,
    /// Their sum.
    pub lost_ns: u64,
}

/// The critical path's time on one call path of one track.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Critical {
    /// The thread or stream.
    pub track: TrackIndex,
    /// An index in [`Analysis::paths`].
    pub path: usize,
    /// The time.
    pub ns: u64,
}

/// One rank's part in it all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RankShare {
    /// The useful time of its workers.
    pub useful_ns: u64,
    /// Its waits.
    pub waited_ns: u64,
    /// The waits that it caused.
    pub caused_ns: u64,
    /// Its part of the critical path.
    pub critical_ns: u64,
}

/// What [`analyze`] finds.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// Costliest first.
    pub findings: Vec<Finding>,
    /// All waits, from the most time.
    pub charges: Vec<Charge>,
    /// From the most time.
    pub critical_path: Vec<Critical>,
    /// The call paths that those two refer to, each from its outermost step.
    pub paths: Vec<Vec<Frame>>,
    /// By rank.
    pub ranks: BTreeMap<u32, RankShare>,
    /// Nothing for a run with one worker.
    pub efficiency: Option<Efficiency>,
    /// Receives whose send is missing or comes after them. Whether they waited is not known.
    pub unexplained_receives: u64,
}

/// The `threshold` of [`analyze`] unless the user gives another.
pub const USUAL_THRESHOLD: f64 = 0.02;

/// Finds the waits of the ranks in `scope`, whichever rank caused them. Those that one rank causes are a
/// finding if they reach `threshold` as a part of the whole run on all ranks.
pub fn analyze(run: &Run, scope: &Scope, threshold: f64) -> Analysis {
    let replayed = replay::replay(run, scope, None);
    let (atlas, charges) = (&replayed.lanes.atlas, &replayed.lanes.charges);
    let (workers, efficiency) = efficiency::of(run, scope, &replayed);
    let mut analysis =
        Analysis { efficiency, unexplained_receives: replayed.unexplained, ..Analysis::default() };

    let elapsed =
        ledger::between(scope.from.unwrap_or(0), scope.to.unwrap_or(RunNs::MAX).min(run.duration()));
    let ranks = workers.chunk_by(|a, b| a.0 == b.0).count().max(1);
    let times = |kind| {
        let count = if kind == WaitKind::OpenMpBarrier { workers.len().max(1) } else { ranks } as u64;
        // With its start-up, so that a run that does next to nothing has no findings.
        let least = threshold * elapsed as f64 * count as f64;
        (least, efficiency.map_or(elapsed, |figures| figures.elapsed_ns).saturating_mul(count))
    };
    analysis.findings = findings::of(atlas, charges, times);

    let mut indexes = BTreeMap::new();
    let mut index_of = |node| {
        *indexes.entry(node).or_insert_with(|| {
            analysis.paths.push(atlas.frames_of(node));
            analysis.paths.len() - 1
        })
    };
    for (&(kind, waiting, cause_rank, causing), &lost_ns) in BTreeMap::from_iter(&charges.lost) {
        let (path, cause_path) = (index_of(waiting), index_of(causing));
        analysis.charges.push(Charge { kind, path, cause_rank, cause_path, lost_ns });
        add(&mut analysis.ranks.entry(cause_rank).or_default().caused_ns, lost_ns);
    }
    for ((lane, node), ns) in replayed.last.iter().flat_map(|last| last.trail.items()) {
        let lane = &replayed.lanes.all[lane as usize];
        analysis.critical_path.push(Critical { track: lane.index, path: index_of(node), ns });
        add(&mut analysis.ranks.entry(lane.rank).or_default().critical_ns, ns);
    }
    analysis.charges.sort_by_key(|charge| Reverse(charge.lost_ns));
    analysis.critical_path.sort_by_key(|critical| Reverse(critical.ns));
    charges.waited.iter().for_each(|(&rank, &ns)| analysis.ranks.entry(rank).or_default().waited_ns = ns);
    workers.iter().for_each(|&(rank, ns)| add(&mut analysis.ranks.entry(rank).or_default().useful_ns, ns));
    analysis
}
