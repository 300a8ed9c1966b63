//! Where the ranks of a running, hung or killed job stand, and who waits for whom.

mod blocked;
mod knots;
mod standing;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rayon::prelude::*;
use trace_core::RunNs;
use trace_core::read::{Process, Run};

use crate::messages::Addresses;
use crate::paths::Frame;
use crate::scope::Ranks;
use crate::steps::Role;
use blocked::{Job, Lack, Member};
use knots::Needs;
use standing::{Standing, Thread};

/// How a process's trace ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It is still being written.
    Running,
    /// The process died, or runs on a host where that cannot be told.
    Stopped,
    /// The process ended by itself.
    Finished,
}

impl State {
    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        ["running", "stopped", "finished"][self as usize]
    }

    fn of(process: &Process) -> Self {
        match process {
            Process { finished: true, .. } => Self::Finished,
            Process { running: true, .. } => Self::Running,
            _ => Self::Stopped,
        }
    }
}

/// The threads that are on one call path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Their ranks, rising.
    pub ranks: Vec<u32>,
    /// How many they are.
    pub threads: usize,
    /// That of their processes.
    pub state: State,
    /// The path, outermost first. It is empty for main threads that are in no region.
    pub stack: Vec<Frame>,
    /// When the last of them entered its MPI call, or else recorded its last event.
    pub since: RunNs,
}

/// Some ranks that wait in one call for one thing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// They, rising.
    pub ranks: Vec<u32>,
    /// The call.
    pub call: Frame,
    /// The ranks that they wait for.
    pub awaited: Vec<u32>,
    /// Whether any one of those would do.
    pub any: bool,
    /// The same as a sentence.
    pub text: String,
}

/// What [`stuck`] finds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stuck {
    /// By their lowest rank.
    pub groups: Vec<Group>,
    /// By their lowest rank.
    pub waits: Vec<Blocked>,
    /// In each, every rank waits for the next, and the last for the first.
    pub cycles: Vec<Vec<u32>>,
    /// Ranks that are waited for and themselves wait for no one, or that skipped a collective.
    pub missing: Vec<u32>,
    /// The causes, in sentences.
    pub verdicts: Vec<String>,
}

/// Reads every process to its end, and compares what they have left open.
pub fn stuck(run: &Run) -> Stuck {
    let addresses = Addresses::of(run);
    let standings: Vec<Standing> = run
        .processes()
        .par_iter()
        .zip(&addresses)
        .map(|(process, addresses)| Standing::of(process, addresses))
        .collect();
    let all = || run.processes().iter().zip(&addresses).zip(&standings);
    // Of a rank's jobs, the last is the one that may hang.
    let members = all()
        .filter(|(_, standing)| standing.threads.iter().any(|thread| thread.uses_mpi))
        .map(|((process, addresses), standing)| (process.meta.rank, Member { process, addresses, standing }));
    let mut job = Job::new(members.collect());

    let mut waits = BTreeMap::<(Rc<Lack>, &Frame), Vec<u32>>::new();
    let mut needs = BTreeMap::<u32, (Vec<Rc<Lack>>, bool)>::new();
    let members: Vec<_> = job.members.iter().map(|(&rank, member)| (rank, member.standing)).collect();
    for (rank, standing) in members {
        let (mut lacks, mut any, mut can_act) = (Vec::new(), false, false);
        for thread in standing.threads.iter().filter(|thread| thread.uses_mpi) {
            let own = job.lacks(rank, thread);
            can_act |= own.is_empty() && !thread.stack.is_empty();
            if let Some((call, ..)) = thread.call.as_ref().filter(|_| !own.is_empty()) {
                own.iter().for_each(|lack| waits.entry((lack.clone(), call)).or_default().push(rank));
                // One thread that goes on may be enough, and so may one request of a call that takes only some.
                any |= !lacks.is_empty() || (thread.operations.is_empty() && !call.name.ends_with("all"));
                lacks.extend(own);
            }
        }
        needs.extend((!can_act && !lacks.is_empty()).then_some((rank, (lacks, any))));
    }

    let mut stuck = Stuck { groups: groups(run, &standings), cycles: cycles(&needs), ..Stuck::default() };
    stuck.judge(&job, &needs, waits.keys().map(|(lack, call)| (&**lack, *call)).collect());
    for ((lack, call), mut ranks) in waits {
        ranks.dedup();
        let any = lack.any && lack.ranks.len() > 1;
        let text = format!(
            "{} {} in {} for {}{} {}.",
            capital(in_words(&ranks)),
            if ranks.len() == 1 { "waits" } else { "wait" },
            call.label(),
            if any { "any of " } else { "" },
            in_words(&lack.ranks),
            lack.text
        );
        stuck.waits.push(Blocked { ranks, call: call.clone(), awaited: lack.ranks.clone(), any, text });
    }
    stuck.waits.sort_by_key(|wait| wait.ranks[0]);
    stuck
}

fn in_words(ranks: &[u32]) -> String {
    Ranks::from_iter(ranks.iter().copied()).in_words()
}

fn capital(mut text: String) -> String {
    text[..1].make_ascii_uppercase();
    text
}

fn groups(run: &Run, standings: &[Standing]) -> Vec<Group> {
    let mut groups = BTreeMap::<(State, &[Frame]), Group>::new();
    for (process, standing) in run.processes().iter().zip(standings) {
        let is_idle = standing.threads.iter().all(|thread| thread.stack.is_empty());
        let shown = standing.threads.iter().filter(|thread| is_idle || !thread.stack.is_empty());
        for Thread { track, stack, call, .. } in shown.take(if is_idle { 1 } else { usize::MAX }) {
            let last = process.tracks[*track].extent().map_or(0, |(_, last)| last);
            let (state, since) =
                (State::of(process), process.run_from_local(call.as_ref().map_or(last, |call| call.2)));
            let new = || Group { ranks: Vec::new(), threads: 0, state, stack: stack.clone(), since };
            let group = groups.entry((state, stack)).or_insert_with(new);
            group.ranks.extend((group.ranks.last() != Some(&process.meta.rank)).then_some(process.meta.rank));
            (group.threads, group.since) = (group.threads + 1, group.since.max(since));
        }
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| group.ranks[0]);
    groups
}

fn cycles(needs: &BTreeMap<u32, (Vec<Rc<Lack>>, bool)>) -> Vec<Vec<u32>> {
    // The ranks that wait come first, then one node for all others, then the lacks.
    let ranks: Vec<u32> = needs.keys().copied().collect();
    let (mut graph, mut nodes) = (vec![Needs::default(); ranks.len() + 1], BTreeMap::new());
    for (index, (lacks, any)) in needs.values().enumerate() {
        let mut node_of = |lack: &Rc<Lack>| {
            *nodes.entry(Rc::as_ptr(lack)).or_insert_with(|| {
                let targets = lack.ranks.iter().map(|rank| ranks.binary_search(rank).unwrap_or(ranks.len()));
                graph.push(Needs { targets: targets.collect(), any: lack.any });
                graph.len() - 1
            })
        };
        let targets = lacks.iter().map(&mut node_of).collect();
        graph[index] = Needs { targets, any: *any };
    }
    let ranks_of =
        |cycle: Vec<usize>| cycle.into_iter().filter_map(|node| ranks.get(node).copied()).collect();
    knots::cycles(&graph).into_iter().map(ranks_of).collect()
}

impl Stuck {
    /// Fills in the missing ranks and the verdicts.
    fn judge(
        &mut self,
        job: &Job,
        needs: &BTreeMap<u32, (Vec<Rc<Lack>>, bool)>,
        lacks: Vec<(&Lack, &Frame)>,
    ) {
        // By what is said of them. Those that can never come are first.
        let (mut said, mut missing) = (BTreeMap::<(bool, String), BTreeSet<u32>>::new(), BTreeSet::new());
        for (lack, call) in lacks {
            for &rank in
                lack.ranks.iter().filter(|rank| lack.astray.contains(rank) || !needs.contains_key(rank))
            {
                let (is_gone, place) = whereabouts(job.members.get(&rank));
                let text = match lack.is_collective && (is_gone || lack.astray.contains(&rank)) {
                    true => format!("skipped {}, where others wait, and {place}.", call.label()),
                    false => format!("{place}, and others wait for that in {}.", call.label()),
                };
                if missing.insert(rank) {
                    said.entry((!is_gone && lack.astray.is_empty(), text)).or_default().insert(rank);
                }
            }
        }
        let sentence = |((_, text), ranks): (&(bool, String), &BTreeSet<u32>)| {
            let each = if ranks.len() > 1 { "Each of " } else { "" };
            capital(format!("{each}{} {text}", Ranks::from_iter(ranks.iter().copied()).in_words()))
        };
        self.verdicts.extend(said.iter().filter(|(key, _)| !key.0).map(sentence));
        self.verdicts.extend(self.cycles.iter().map(|cycle| deadlock(cycle)));
        self.verdicts.extend(said.iter().filter(|(key, _)| key.0).map(sentence));
        self.missing = missing.into_iter().collect();
    }
}

fn deadlock(cycle: &[u32]) -> String {
    let chain = |ranks: &[u32]| {
        ranks.iter().map(|rank| format!("rank {rank}")).collect::<Vec<_>>().join(", which waits for ")
    };
    let (first, ranks) = (cycle[0], cycle.len());
    let rest = match cycle {
        [_, second, third, _, _, _, .., last] => {
            format!(
                "{}, and so on through {ranks} ranks to {}",
                chain(&[*second, *third]),
                chain(&[*last, first])
            )
        }
        _ => chain(&[&cycle[1..], &[first]].concat()),
    };
    format!("Deadlock: rank {first} waits for {rest}.")
}

/// Whether a rank is done with MPI, and where it is: "is in solve".
fn whereabouts(member: Option<&Member>) -> (bool, String) {
    let Some(Member { process, standing, .. }) = member else { return (false, "has no trace of MPI".into()) };
    let threads = || standing.threads.iter().filter(|thread| thread.uses_mpi);
    let is_finalizing = threads().any(|thread| matches!(thread.call, Some((_, Role::Finalize, _))));
    let place = match threads().find_map(|thread| thread.stack.last()) {
        _ if is_finalizing => "has gone on to MPI_Finalize".into(),
        _ if standing.has_finalized => "has finished with MPI".into(),
        _ if process.finished => "has exited without MPI_Finalize".into(),
        Some(frame) if process.running => format!("is in {}", frame.label()),
        Some(frame) => format!("was last seen in {}", frame.label()),
        None if process.running => "is outside MPI, in its own code".into(),
        None => "was last seen outside MPI, in its own code".into(),
    };
    (standing.has_finalized || process.finished, place)
}
