//! From who waits for whom to the causes.

use std::collections::{BTreeMap, BTreeSet};

use super::blocked::{Job, Member};
use super::knots::Needy;
use super::{Stuck, Waits, capital, in_words};
use crate::steps::Role;

/// Fills in the missing ranks and the verdicts. What is certain comes first.
pub fn judge(stuck: &mut Stuck, job: &Job, needy: &Needy, waits: &Waits) {
    // By whether they may still come, and by what is said of them.
    let (mut said, mut missing) = (BTreeMap::<(bool, String), Vec<u32>>::new(), BTreeSet::new());
    for ((lack, call), waiters) in waits {
        let is_astray = |rank: &u32| lack.astray.binary_search(rank).is_ok();
        for &rank in lack.ranks.iter().filter(|rank| is_astray(rank) || !needy.contains_key(rank)) {
            let ((is_gone, place), call) = (whereabouts(job.members.get(&rank)), call.label());
            let text = match lack.is_collective && (is_gone || is_astray(&rank)) {
                true if lack.ranks.len() > waiters.len() => {
                    format!("{place} without {call}, which only {} called.", in_words(waiters))
                }
                true => format!("skipped {call}, where others wait, and {place}."),
                false => format!("{place}, and is waited for in {call}."),
            };
            if missing.insert(rank) {
                said.entry((!is_gone && !is_astray(&rank), text)).or_default().push(rank);
            }
        }
    }
    let sentences = |may_come: bool| {
        said.iter().filter(move |(key, _)| key.0 == may_come).map(|((_, text), ranks)| {
            capital(format!("{}{} {text}", if ranks.len() > 1 { "each of " } else { "" }, in_words(ranks)))
        })
    };
    stuck.verdicts.extend(sentences(false));
    stuck.verdicts.extend(stuck.cycles.iter().map(|cycle| format!("Deadlock: {}.", chain(cycle))));
    stuck.verdicts.extend(sentences(true));
    stuck
        .verdicts
        .extend(stuck.possible_cycles.iter().map(|cycle| format!("Possible deadlock: {}.", chain(cycle))));
    stuck.missing = missing.into_iter().collect();
}

fn chain(cycle: &[u32]) -> String {
    let list = |ranks: &[u32]| {
        ranks.iter().map(|rank| format!("rank {rank}")).collect::<Vec<_>>().join(", which waits for ")
    };
    let (first, ranks) = (cycle[0], cycle.len());
    let rest = match cycle {
        [_, second, third, _, _, _, .., last] => {
            format!(
                "{}, and so on through {ranks} ranks to {}",
                list(&[*second, *third]),
                list(&[*last, first])
            )
        }
        _ => list(&[&cycle[1..], &[first]].concat()),
    };
    format!("rank {first} waits for {rest}")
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
