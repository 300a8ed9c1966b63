//! Where the ranks of a running, hung or killed job stand, and who waits for whom.

mod blocked;
mod knots;
mod standing;
mod verdicts;

use std::collections::BTreeMap;
use std::rc::Rc;

use rayon::prelude::*;
use trace_core::RunNs;
use trace_core::read::{Process, Run};

use crate::messages::Addresses;
use crate::paths::Frame;
use crate::scope::Ranks;
use crate::steps::Role;
use blocked::{Job, Lack, Member};
use knots::Needy;
use standing::{SETTLED_NS, Standing, Thread};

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
    /// If there is none of those: cycles that may yet come apart, for all that the trace says.
    pub possible_cycles: Vec<Vec<u32>>,
    /// Ranks that are waited for and themselves wait for no one, or that skipped a collective.
    pub missing: Vec<u32>,
    /// The causes, in sentences.
    pub verdicts: Vec<String>,
}

/// By what is lacking and in which call, the ranks that wait.
type Waits<'a> = BTreeMap<(Rc<Lack>, &'a Frame), Vec<u32>>;

/// Reads every process to its end, and compares what they have left open. `now` is the present, if the run is
/// going on.
pub fn stuck(run: &Run, now: Option<RunNs>) -> Stuck {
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

    let (mut waits, mut certain, mut likely) = (Waits::new(), Needy::new(), Needy::new());
    let members: Vec<_> =
        job.members.iter().map(|(&rank, member)| (rank, member.process, member.standing)).collect();
    for &(rank, process, standing) in &members {
        let (mut lacks, mut any, mut is_sure, mut can_act) = (Vec::new(), false, true, false);
        for thread in standing.threads.iter().filter(|thread| thread.uses_mpi) {
            let (own, is_all_lacking) = job.lacks(rank, thread);
            // With nothing open, it may as well have ended.
            can_act |= own.is_empty() && !thread.stack.is_empty();
            let Some((call, _, since)) = thread.call.as_ref().filter(|_| !own.is_empty()) else {
                is_sure = false;
                continue;
            };
            own.iter().for_each(|lack| waits.entry((lack.clone(), call)).or_default().push(rank));
            let is_fresh = process.running
                && now.is_some_and(|now| {
                    now.saturating_sub(process.run_from_local(*since)) < SETTLED_NS as RunNs
                });
            is_sure &= is_all_lacking && !is_fresh && !thread.polls;
            // One thread that goes on may be enough, and so may one request of a call that takes only some.
            any |= !lacks.is_empty() || (thread.operations.is_empty() && !call.name.ends_with("all"));
            lacks.extend(own);
        }
        if !can_act && !lacks.is_empty() {
            let has_requests =
                standing.threads.iter().any(|thread| thread.uses_mpi && thread.operations.is_empty());
            certain.extend(is_sure.then(|| (rank, (lacks.clone(), any || has_requests))));
            likely.insert(rank, (lacks, any));
        }
    }
    // `MPI_Finalize` waits for all. Those that wait themselves are told of already.
    let busy =
        members.iter().filter(|(rank, _, standing)| !standing.has_finalized && !likely.contains_key(rank));
    let last = Rc::new(Lack {
        ranks: busy.map(|member| member.0).collect(),
        text: "to join it".into(),
        ..Lack::default()
    });
    for (rank, _, standing) in members.iter().filter(|_| !last.ranks.is_empty()) {
        if let Some((call, ..)) =
            standing.threads.iter().flat_map(|thread| &thread.call).find(|call| call.1 == Role::Finalize)
        {
            waits.entry((last.clone(), call)).or_default().push(*rank);
        }
    }

    let cycles = knots::among(&certain);
    let possible_cycles = if cycles.is_empty() { knots::among(&likely) } else { Vec::new() };
    let mut stuck = Stuck { groups: groups(run, &standings), cycles, possible_cycles, ..Stuck::default() };
    verdicts::judge(&mut stuck, &job, &likely, &waits);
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
        // Other threads that are in no region have mostly ended.
        let shown = standing
            .threads
            .iter()
            .enumerate()
            .filter(|(index, thread)| *index == 0 || !thread.stack.is_empty());
        for (_, Thread { track, stack, call, .. }) in shown {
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
