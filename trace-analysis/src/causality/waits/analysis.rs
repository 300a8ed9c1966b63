//! The waits, the critical path and the efficiency of a scope.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::{Cancel, Cancelled, Run, TrackIndex};

use super::accounting::Accounting;
use super::causes::Evidence;
use super::diagnosis;
use super::efficiency::{Efficiency, Workers};
use super::findings::{self, Finding, HotCode, Yardstick};
use super::kind::WaitKind;
use super::ledger;
use super::path_list::{PathList, PathNumbers};
use super::replay::{Replayed, replay};
use super::symptoms::{Symptom, SymptomKind};
use crate::base::readers::Readers;
use crate::base::recorded::time_of_events;
use crate::base::remembered::remembered;
use crate::base::sums::{add, between, total};
use crate::base::{Scope, is_only_watched};
use crate::profiles::passes;
use crate::training::Training;

/// The `threshold` of [`analyze`] unless the user gives another.
pub const USUAL_THRESHOLD: f64 = 0.02;
/// The threshold is a part of no less than this, if the run is as long, so that a job which does next to nothing after its
/// start-up has no findings.
const SHORTEST_JUDGED_NS: u64 = 1_000_000;

/// The waits on one path that one path of one rank caused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Charge {
    /// The kind of the waits.
    pub kind: WaitKind,
    /// Where the waits were, as an index in [`Analysis::paths`]. For a starved device, the work that came late.
    pub path: usize,
    /// The rank that caused the waits.
    pub cause_rank: u32,
    /// Where that rank caused them, as an index in [`Analysis::paths`].
    pub cause_path: usize,
    /// The sum of the waits.
    pub lost_ns: u64,
}

/// The critical path's time on one call path of one track.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Critical {
    /// The thread or stream.
    pub track: TrackIndex,
    /// An index in [`Analysis::paths`].
    pub path: usize,
    /// How long the critical path is there.
    pub ns: u64,
}

/// One rank's part in an [`Analysis`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankShare {
    /// The useful time of the rank's workers.
    pub useful_ns: u64,
    /// The rank's own waits.
    pub waited_ns: u64,
    /// The waits that the rank caused.
    pub caused_ns: u64,
    /// The rank's part of the critical path.
    pub critical_ns: u64,
}

/// The waits of one kind on one call path, whatever caused them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathWaits {
    /// The kind of the waits.
    pub kind: WaitKind,
    /// Where the waits were, as an index in [`Analysis::paths`].
    pub path: usize,
    /// The sum of the waits.
    pub lost_ns: u64,
    /// The rank that caused most of that time.
    pub main_cause_rank: u32,
    /// The part of `lost_ns` that this rank caused.
    pub main_cause_ns: u64,
}

/// A finding of either sort.
#[derive(Clone, Copy, Debug)]
pub enum RankedFinding<'a> {
    /// The waits that a rank causes.
    Wait(&'a Finding),
    /// Any other loss.
    Other(&'a Symptom),
}

impl<'a> RankedFinding<'a> {
    /// Both sorts in one list: a hang first, and then by their gains from the most.
    pub fn list(findings: &'a [Finding], symptoms: &'a [Symptom]) -> Vec<Self> {
        let mut all = Vec::from_iter(findings.iter().map(Self::Wait).chain(symptoms.iter().map(Self::Other)));
        all.sort_by_key(|finding| {
            Reverse((
                matches!(finding, Self::Other(symptom) if symptom.kind.comes_first()),
                finding.gain_ns(),
            ))
        });
        all
    }

    /// An estimate of how much shorter the run would be without the cause.
    pub fn gain_ns(self) -> u64 {
        match self {
            Self::Wait(finding) => finding.gain_ns,
            Self::Other(symptom) => symptom.gain_ns,
        }
    }

    /// The sampled function that the finding names, if any.
    pub fn code(self) -> Option<&'a HotCode> {
        match self {
            Self::Wait(finding) => finding.cause_code.as_ref(),
            Self::Other(Symptom { kind: SymptomKind::HotFunction(code), .. }) => Some(code),
            Self::Other(_) => None,
        }
    }

    /// The finding, if it is of waits.
    pub fn wait(self) -> Option<&'a Finding> {
        if let Self::Wait(finding) = self { Some(finding) } else { None }
    }
}

/// What [`analyze`] finds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Analysis {
    /// All of the workers' time, by what it went to.
    pub accounting: Accounting,
    /// The waits that matter, by their gains from the most.
    pub findings: Vec<Finding>,
    /// The other losses that matter, in the same order.
    pub symptoms: Vec<Symptom>,
    /// All waits, from the most time.
    pub charges: Vec<Charge>,
    /// The chain of work that set the run's length, from the most time.
    pub critical_path: Vec<Critical>,
    /// The call paths that `charges` and `critical_path` refer to.
    pub paths: PathList,
    /// Each rank's part.
    pub ranks: BTreeMap<u32, RankShare>,
    /// The figures of parallel efficiency. A run with one worker has none.
    pub efficiency: Option<Efficiency>,
    /// The receives whose send is missing or comes after them. Whether they waited is not known.
    pub unexplained_receives: u64,
    /// The training summary, if the run trains.
    pub training: Option<Training>,
}

impl Analysis {
    /// The length of the critical path.
    pub fn critical_ns(&self) -> u64 {
        total(self.critical_path.iter().map(|critical| critical.ns))
    }

    /// The charges summed by kind and waiting path, from the most time.
    pub fn waits_by_path(&self) -> Vec<PathWaits> {
        let mut causes = BTreeMap::<(WaitKind, usize), BTreeMap<u32, u64>>::new();
        for charge in &self.charges {
            let by_rank = causes.entry((charge.kind, charge.path)).or_default();
            add(by_rank.entry(charge.cause_rank).or_default(), charge.lost_ns);
        }
        let mut waits = Vec::new();
        for ((kind, path), by_rank) in causes {
            let lost_ns = total(by_rank.values().copied());
            let (main_cause_rank, main_cause_ns) =
                by_rank.into_iter().max_by_key(|&(_, ns)| ns).unwrap_or_default();
            waits.push(PathWaits { kind, path, lost_ns, main_cause_rank, main_cause_ns });
        }
        waits.sort_by_key(|waits| Reverse(waits.lost_ns));
        waits
    }
}

/// Finds the waits of the ranks in `scope`, whichever rank caused them. Those that one rank causes are a finding if
/// they reach `threshold` as a part of the elapsed time on all ranks.
pub fn analyze(run: &Run, scope: &Scope, threshold: f64) -> Result<Analysis, Cancelled> {
    // On a thread of the pool, the player helps with the reading whenever it is ahead.
    let in_pool = || rayon::scope(|_| analyze_with(&Readers::alone(run), scope, threshold));
    remembered(run, &("analysis", scope, threshold), || Cancel::whole_or_cancelled(in_pool)?)
}

/// Like [`analyze`], with any readers.
pub(super) fn analyze_with(readers: &Readers, scope: &Scope, threshold: f64) -> Result<Analysis, Cancelled> {
    let run = readers.run;
    let scope = &scope.within_one_stretch(run);
    let replayed = replay(readers, scope, None)?;
    let workers = if is_only_watched(run) {
        Workers::all_threads(run, scope)
    } else {
        Workers::find(run, scope, &replayed)
    };
    let efficiency = workers.efficiency();

    let events = time_of_events(run);
    let scope_ns =
        between(scope.from.unwrap_or(0).max(events.start), scope.to.unwrap_or(RunNs::MAX).min(events.end));
    let elapsed_ns =
        if efficiency.is_some() || workers.are_trainers() { workers.elapsed_ns } else { scope_ns };
    let yardstick_of = |kind: WaitKind| {
        let holds_up_each_worker = kind.is_within_teams() || workers.are_trainers();
        let waiters = if holds_up_each_worker { workers.all.len() } else { workers.rank_count() }.max(1);
        Yardstick {
            threshold_ns: threshold
                * elapsed_ns.max(SHORTEST_JUDGED_NS.min(scope_ns)) as f64
                * waiters as f64,
            available_ns: elapsed_ns.saturating_mul(waiters as u64),
            joins_ranks: kind == WaitKind::DeviceStarved && workers.are_trainers(),
        }
    };
    let mut findings = findings::find(&replayed.tracks.roles, &replayed.tracks.charges, yardstick_of);
    if workers.are_trainers() {
        // A host that waits for its device loses nothing of the device's time.
        findings.retain(|finding| finding.kind != WaitKind::HostWaiting);
    }
    let ledgers = ledger::ledgers(readers, &workers, &replayed)?;
    let accounting = Cancel::whole_or_cancelled(|| ledger::sum_up(run, scope, &workers, &ledgers))?;
    let elapsed = &workers.elapsed(scope);
    let sampled = &passes::functions(readers, elapsed)?;
    let evidence =
        Evidence { run, readers, elapsed, ledgers: &ledgers, charges: &replayed.tracks.charges, sampled };
    evidence.explain(&mut findings)?;
    findings.retain(|finding| {
        (finding.lost_ns - finding.hidden_ns) as f64 >= yardstick_of(finding.kind).threshold_ns
    });
    if accounting.is_well() && threshold >= USUAL_THRESHOLD {
        // In every balanced job, each rank is a little late now and then.
        findings.retain(|finding| !finding.takes_turns);
    }
    findings.sort_by_key(|finding| Reverse(finding.gain_ns));
    let symptoms = diagnosis::find(&evidence, &accounting, &findings, threshold <= USUAL_THRESHOLD)?;

    let mut paths = PathNumbers::default();
    let charges = list_charges(&replayed, &mut paths);
    let critical_path = list_critical_path(&replayed, &mut paths);
    let ranks = share_by_rank(run, &replayed, &workers, &critical_path);
    Ok(Analysis {
        accounting,
        symptoms,
        findings,
        ranks,
        charges,
        critical_path,
        paths: paths.into_list(replayed.tracks.roles),
        efficiency,
        unexplained_receives: replayed.unexplained_receives,
        training: replayed.training,
    })
}

fn list_charges(replayed: &Replayed, paths: &mut PathNumbers) -> Vec<Charge> {
    let mut charges = Vec::new();
    // The keys are sorted, so that ties do not depend on a hash.
    for (key, &lost_ns) in BTreeMap::from_iter(&replayed.tracks.charges.lost_ns) {
        charges.push(Charge {
            kind: key.kind,
            path: paths.index_of(key.waiting_path),
            cause_rank: key.cause_rank,
            cause_path: paths.index_of(key.cause_path),
            lost_ns,
        });
    }
    charges.sort_by_key(|charge| Reverse(charge.lost_ns));
    charges
}

fn list_critical_path(replayed: &Replayed, paths: &mut PathNumbers) -> Vec<Critical> {
    let Some(end) = &replayed.end else { return Vec::new() };
    let mut critical_path = Vec::new();
    for share in end.trail.shares() {
        let track = replayed.tracks.get(share.on.track).index;
        critical_path.push(Critical { track, path: paths.index_of(share.on.path), ns: share.ns });
    }
    critical_path.sort_by_key(|critical| Reverse(critical.ns));
    critical_path
}

fn share_by_rank(
    run: &Run,
    replayed: &Replayed,
    workers: &Workers,
    critical_path: &[Critical],
) -> BTreeMap<u32, RankShare> {
    let mut ranks = BTreeMap::<u32, RankShare>::new();
    for (key, &ns) in &replayed.tracks.charges.lost_ns {
        add(&mut ranks.entry(key.cause_rank).or_default().caused_ns, ns);
    }
    for (&rank, &ns) in &replayed.tracks.charges.waited_ns {
        ranks.entry(rank).or_default().waited_ns = ns;
    }
    for critical in critical_path {
        let rank = run.processes()[critical.track.process].meta.rank;
        add(&mut ranks.entry(rank).or_default().critical_ns, critical.ns);
    }
    for worker in &workers.all {
        add(&mut ranks.entry(worker.rank).or_default().useful_ns, worker.useful_ns);
    }
    ranks
}
