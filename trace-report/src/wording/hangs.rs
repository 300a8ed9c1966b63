//! Who waits for whom in a job that hangs, and why.

use std::collections::BTreeMap;

use trace_analysis::{
    AwaitedAction, Blocked, BlockedThread, Fault, MissingRank, OtherCall, ProcessState, StrayMessage, Stuck,
    Substitute, Tag, Whereabouts,
};

use super::device_hangs::group_wait;
use super::function_names::short_function_name;
use super::rank_sets::{rank_list, ranks};

/// A longer cycle is given by its first ranks and its last.
const MAX_RANKS_OF_CYCLE: usize = 6;

/// Says which ranks wait in which call, for whom and for what.
pub fn blocked(blocked: &Blocked) -> String {
    let who = capitalised(rank_list(&blocked.ranks));
    let wait = if blocked.ranks.len() == 1 { "waits" } else { "wait" };
    let call = blocked.call.label();
    let any_of = if blocked.any { "any of " } else { "" };
    let awaited = rank_list(&blocked.awaited);
    format!("{who} {wait} in {call} for {any_of}{awaited} {}.", awaited_action(&blocked.action))
}

/// Says which thread waits in which call, for what and for whom.
pub fn blocked_thread(blocked: &BlockedThread) -> String {
    format!("In rank {} (pid {}), {}.", blocked.rank, blocked.pid, wait_of_thread(blocked))
}

fn wait_of_thread(blocked: &BlockedThread) -> String {
    let awaited = match (&blocked.lock, &blocked.holder) {
        (Some(lock), Some(holder)) if blocked.has_holder_ended => {
            format!(" for {lock}, which {holder} held as it ended")
        }
        (Some(lock), Some(holder)) => format!(" for {lock}, which {holder} holds"),
        (Some(lock), None) => format!(" for {lock}"),
        (None, Some(thread)) => format!(" for {thread}"),
        (None, None) => String::new(),
    };
    format!("{} waits in {}{awaited}", blocked.thread, blocked.call)
}

fn thread_deadlock(threads: &[BlockedThread], cycle: &[usize]) -> String {
    let waits: Vec<String> =
        cycle.iter().take(MAX_RANKS_OF_CYCLE).map(|&index| wait_of_thread(&threads[index])).collect();
    let rest = if waits.len() < cycle.len() {
        format!("; and so on through {} threads", cycle.len())
    } else {
        String::new()
    };
    let first = &threads[cycle[0]];
    format!("Deadlock in rank {} (pid {}): {}{rest}.", first.rank, first.pid, waits.join("; "))
}

fn awaited_action(action: &AwaitedAction) -> String {
    match action {
        AwaitedAction::Join { substitutes } => format!("to join it{}", substitute_remarks(substitutes)),
        AwaitedAction::ActOnWindow => "to unlock its window or to make the matching call".into(),
        AwaitedAction::Receive { tag } => format!("to receive a message {}", with_tag(*tag)),
        AwaitedAction::Send { tag, stray } => {
            format!("to send a message {}{}", with_tag(*tag), stray.map(stray_remark).unwrap_or_default())
        }
    }
}

fn with_tag(tag: Tag) -> String {
    match tag {
        Tag::Any => "with any tag".into(),
        Tag::Is(tag) => format!("with tag {tag}"),
    }
}

fn stray_remark(stray: StrayMessage) -> String {
    let how =
        if stray.is_on_other_communicator { "on another communicator".into() } else { with_tag(stray.tag) };
    format!(" (rank {} has sent one {how}, which nothing receives)", stray.source)
}

/// A remark for each other call, in alphabetical order.
fn substitute_remarks(substitutes: &[Substitute]) -> String {
    let mut callers_by_call = BTreeMap::new();
    for substitute in substitutes {
        let call = match &substitute.call {
            OtherCall::Function(name) => format!("{name} in its place"),
            OtherCall::Root(root) => format!("it with root {root}"),
        };
        callers_by_call.insert(call, rank_list(&substitute.ranks));
    }
    callers_by_call.iter().map(|(call, callers)| format!(" ({callers} called {call})")).collect()
}

/// The causes of a hang. What is certain comes first.
pub fn verdicts(stuck: &Stuck) -> Vec<String> {
    let mut verdicts =
        Vec::from_iter(stuck.thread_cycles.iter().map(|cycle| thread_deadlock(&stuck.threads, cycle)));
    verdicts.extend(missing_ranks(stuck.absences.iter().filter(|missing| !missing.may_still_come)));
    verdicts.extend(stuck.cycles.iter().map(|cycle| format!("Deadlock: {}.", chain_of_waits(cycle))));
    verdicts.extend(stuck.group_waits.iter().filter(|wait| wait.has_cause()).map(group_wait));
    verdicts.extend(missing_ranks(stuck.absences.iter().filter(|missing| missing.may_still_come)));
    verdicts.extend(
        stuck.possible_cycles.iter().map(|cycle| format!("Possible deadlock: {}.", chain_of_waits(cycle))),
    );
    verdicts
}

/// What to say of a job for which there are no [`verdicts`].
pub fn verdict_without_cause(stuck: &Stuck) -> &'static str {
    if stuck.groups.iter().all(|group| group.state == ProcessState::Finished) {
        "Every process has finished."
    } else if stuck.waits.is_empty() {
        "No rank is known to wait for another in MPI. The stacks show where each is."
    } else {
        "Some ranks wait for others, and none is known to be the cause."
    }
}

/// One sentence for all the ranks of which the same is said.
fn missing_ranks<'a>(missing: impl Iterator<Item = &'a MissingRank>) -> Vec<String> {
    let mut ranks_by_predicate = BTreeMap::<String, Vec<u32>>::new();
    for missing in missing {
        ranks_by_predicate.entry(predicate(missing)).or_default().push(missing.rank);
    }
    let mut sentences = Vec::new();
    for (predicate, ranks) in ranks_by_predicate {
        let each_of = if ranks.len() > 1 { "each of " } else { "" };
        sentences.push(capitalised(format!("{each_of}{} {predicate}", rank_list(&ranks))));
    }
    sentences
}

/// All of the sentence about a missing rank but its subject.
fn predicate(missing: &MissingRank) -> String {
    let mut is_where = whereabouts(&missing.whereabouts);
    if !missing.sampled_stack.is_empty() {
        let functions: Vec<String> =
            missing.sampled_stack.iter().map(|name| short_function_name(name)).collect();
        is_where += &format!(" (last sampled in {})", functions.join(" > "));
    }
    let call = missing.call.label();
    match &missing.fault {
        Fault::Awaited => format!("{is_where}, and is waited for in {call}."),
        Fault::SkippedCollective => format!("skipped {call}, where others wait, and {is_where}."),
        Fault::CollectiveOfMinority { callers } => {
            format!("{is_where} without {call}, which only {} called.", ranks(callers))
        }
    }
}

fn whereabouts(whereabouts: &Whereabouts) -> String {
    match whereabouts {
        Whereabouts::NoTrace => "has no trace of MPI".into(),
        Whereabouts::Finalizing => "has gone on to MPI_Finalize".into(),
        Whereabouts::Finalized => "has finished with MPI".into(),
        Whereabouts::Exited => "has exited without MPI_Finalize".into(),
        Whereabouts::Running(Some(frame)) => format!("is in {}", frame.label()),
        Whereabouts::Running(None) => "is outside MPI, in its own code".into(),
        Whereabouts::LastSeen(Some(frame)) => format!("was last seen in {}", frame.label()),
        Whereabouts::LastSeen(None) => "was last seen outside MPI, in its own code".into(),
    }
}

/// `rank 0 waits for rank 1, which waits for rank 0`.
fn chain_of_waits(cycle: &[u32]) -> String {
    let in_turn = |ranks: &[u32]| {
        let names: Vec<String> = ranks.iter().map(|rank| format!("rank {rank}")).collect();
        names.join(", which waits for ")
    };
    let first = cycle[0];
    let rest = if cycle.len() <= MAX_RANKS_OF_CYCLE {
        in_turn(&[&cycle[1..], &[first]].concat())
    } else {
        let beginning = in_turn(&cycle[1..3]);
        let end = in_turn(&[cycle[cycle.len() - 1], first]);
        format!("{beginning}, and so on through {} ranks to {end}", cycle.len())
    };
    format!("rank {first} waits for {rest}")
}

/// `text` with a capital at its start, if an ASCII letter is there.
pub fn capitalised(mut text: String) -> String {
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}
