//! The collectives and the kernels that do not finish.

use std::collections::BTreeMap;

use trace_analysis::{Frame, GroupWait, MemberState, OtherCall, Ranks, UnfinishedKernel};

use super::function_names::short_function_name;
use super::rank_sets::rank_list;
use super::sampling::counted;

/// A call stack is given by so many of its innermost regions.
const SHOWN_FRAMES: usize = 3;

/// Says which members have called which collective on which communicator, and what the others have done.
pub fn group_wait(wait: &GroupWait) -> String {
    let GroupWait { operation, sequence, group, .. } = wait;
    let members = |numbers: &[u32]| member_list(numbers, wait.has_world_ranks);
    let mut called =
        format!("{} called {operation} (sequence {sequence}) on {group}", members(&wait.callers));
    called[..1].make_ascii_uppercase();
    if !wait.has_cause() {
        return format!("{called}. No member is missing, and it has not been seen to finish.");
    }
    let mut clauses = Vec::new();
    for substitute in &wait.substitutes {
        let call = match &substitute.call {
            OtherCall::Function(name) => format!("{name} in its place"),
            OtherCall::Root(root) => format!("it with root {root}"),
        };
        clauses.push(format!("{} called {call}", members(&substitute.ranks)));
    }
    for absent in &wait.absent {
        let each_of = if absent.members.len() > 1 { "each of " } else { "" };
        clauses.push(format!("{each_of}{} {}", members(&absent.members), absence(&absent.state)));
    }
    format!("{called}, but {}.", clauses.join("; "))
}

/// `ranks 0-2`, or `members 0-2` where the numbers are ranks in the communicator.
fn member_list(numbers: &[u32], are_world_ranks: bool) -> String {
    if are_world_ranks {
        return rank_list(numbers);
    }
    let set: Ranks = numbers.iter().copied().collect();
    let noun = if set.is_single() { "member" } else { "members" };
    format!("{noun} {set}")
}

fn absence(state: &MemberState) -> String {
    match state {
        MemberState::NoTrace => "has no trace of that communicator".into(),
        MemberState::Exited => "has exited without it".into(),
        MemberState::InCollective { operation, group } => {
            format!("has not come, and waits in {operation} on {group}")
        }
        MemberState::Running(stack) => format!("has not come, and is in {}", innermost(stack)),
        MemberState::LastSeen(stack) => format!("has not come, and was last seen in {}", innermost(stack)),
    }
}

fn innermost(stack: &[Frame]) -> String {
    if stack.is_empty() {
        return "no region".into();
    }
    let labels: Vec<String> =
        stack[stack.len().saturating_sub(SHOWN_FRAMES)..].iter().map(Frame::label).collect();
    labels.join(" > ")
}

/// One sentence for all the ranks of whose streams the same is said.
pub fn unfinished_kernels(kernels: &[UnfinishedKernel]) -> Vec<String> {
    let mut ranks_by_state = BTreeMap::<(&str, u64), Vec<u32>>::new();
    for kernel in kernels {
        ranks_by_state.entry((&kernel.name, kernel.later_launches)).or_default().push(kernel.rank);
    }
    let mut sentences = Vec::new();
    for ((name, later_launches), ranks) in ranks_by_state {
        let behind = match later_launches {
            0 => String::new(),
            count => format!(", with {} behind it on its stream", counted(count, "more kernel")),
        };
        let name = short_function_name(name);
        sentences.push(format!(
            "In {}, {name} was launched and has not been seen to finish{behind}.",
            rank_list(&ranks)
        ));
    }
    sentences
}
