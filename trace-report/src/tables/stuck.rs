//! Where the ranks of a hung job are, and who waits for whom.

use trace_analysis::{
    Blocked, BlockedThread, Frame, GroupWait, ProcessState, StackGroup, Stuck, UnfinishedKernel,
};
use trace_core::RunNs;

use super::call_path::call_path_cell;
use crate::table::{Cell, Table, TableBuilder, Unit};
use crate::units::duration;
use crate::wording;

/// The whole state of a job as one record. `now` is the present on the run's axis, if the run is going on.
pub fn stuck(stuck: &Stuck, now: Option<RunNs>) -> Table<'_> {
    let mut record = TableBuilder::record(stuck);
    record.column("verdicts", "Causes", Unit::List, |stuck| Cell::list(wording::verdicts(stuck)));
    record.column("cycles", "Deadlock cycles", Unit::List, |stuck| cycles_cell(&stuck.cycles));
    record.column("possible_cycles", "Possible cycles", Unit::List, |stuck| {
        cycles_cell(&stuck.possible_cycles)
    });
    record.column("missing_ranks", "Missing ranks", Unit::Ranks, |stuck| Cell::ranks(&stuck.missing));
    record.nested("waits", "Waits", blocked_calls(&stuck.waits));
    record.nested("groups", "Call stacks", stack_groups(&stuck.groups, now));
    record.nested("thread_waits", "Threads' waits", blocked_threads(&stuck.threads));
    record.nested("collectives", "Collectives", group_waits(&stuck.group_waits));
    record.nested("kernels", "Kernels", unfinished_kernels(&stuck.kernels));
    record.build()
}

/// A row for each collective of NCCL's or gloo's that does not finish.
fn group_waits(waits: &[GroupWait]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(waits);
    table.column("group", "Communicator", Unit::Text, |wait| &wait.group);
    table.column("operation", "Operation", Unit::Text, |wait| &wait.operation);
    table.column("sequence", "Sequence", Unit::Number, |wait| wait.sequence);
    table.column("world_ranks", "World ranks", Unit::Flag, |wait| wait.has_world_ranks);
    table.column("callers", "Callers", Unit::Ranks, |wait| Cell::ranks(&wait.callers));
    table.column("absent", "Absent", Unit::Ranks, |wait| {
        members_cell(wait.absent.iter().map(|absent| &absent.members))
    });
    table.column("astray", "Called another", Unit::Ranks, |wait| {
        members_cell(wait.substitutes.iter().map(|other| &other.ranks))
    });
    table.column("since_ns", "Since", Unit::Nanoseconds, |wait| wait.since);
    table.column("text", "Wait", Unit::Text, wording::group_wait);
    table.build()
}

/// Several lists of members as one that rises.
fn members_cell<'a, 'l>(lists: impl Iterator<Item = &'l Vec<u32>>) -> Cell<'a> {
    let mut members: Vec<u32> = lists.flatten().copied().collect();
    members.sort_unstable();
    Cell::ranks(&members)
}

/// A row for each stream with a launch that has not been seen to finish.
fn unfinished_kernels(kernels: &[UnfinishedKernel]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(kernels);
    table.column("rank", "Rank", Unit::Rank, |kernel| kernel.rank);
    table.column("pid", "Pid", Unit::Number, |kernel| kernel.pid);
    table.column("name", "Kernel", Unit::Text, |kernel| &kernel.name);
    table.column("since_ns", "Since", Unit::Nanoseconds, |kernel| kernel.since);
    table.column("later_launches", "Behind it", Unit::Count, |kernel| kernel.later_launches);
    table.build()
}

/// A row for each thread that waits for a lock, or for another thread's end.
fn blocked_threads(threads: &[BlockedThread]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(threads);
    table.column("rank", "Rank", Unit::Rank, |blocked| blocked.rank);
    table.column("pid", "Pid", Unit::Number, |blocked| blocked.pid);
    table.column("thread", "Thread", Unit::Text, |blocked| &blocked.thread);
    table.column("call", "Call", Unit::Text, |blocked| &blocked.call);
    table.column("lock", "Lock", Unit::Text, |blocked| blocked.lock.as_ref());
    table.column("holder", "Holder", Unit::Text, |blocked| blocked.holder.as_ref());
    table.column("since_ns", "Since", Unit::Nanoseconds, |blocked| blocked.since);
    table.column("text", "Wait", Unit::Text, wording::blocked_thread);
    table.build()
}

fn cycles_cell<'a>(cycles: &[Vec<u32>]) -> Cell<'a> {
    Cell::list(cycles.iter().map(|cycle| Cell::ranks(cycle)))
}

/// A row for each set of ranks that wait in the same call for the same others.
pub fn blocked_calls(waits: &[Blocked]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(waits);
    table.column("ranks", "Ranks", Unit::Ranks, |wait| Cell::ranks(&wait.ranks));
    table.column("call", "Call", Unit::Text, |wait| &wait.call.name);
    table.column("waits_for", "Waits for", Unit::Ranks, |wait| Cell::ranks(&wait.awaited));
    table.column("any", "Any will do", Unit::Flag, |wait| wait.any);
    table.column("text", "Wait", Unit::Text, wording::blocked);
    table.build()
}

/// A row for each set of threads that have the same call stack. `now` is the present, if the run is going on.
pub fn stack_groups(groups: &[StackGroup], now: Option<RunNs>) -> Table<'_> {
    let mut table = TableBuilder::of_slice(groups);
    table.column("ranks", "Ranks", Unit::Ranks, |group| Cell::ranks(&group.ranks));
    table.column("threads", "Threads", Unit::Number, |group| group.threads);
    table.column("state", "State", Unit::Text, |group| group.state.label());
    table.column("since_ns", "Since", Unit::Nanoseconds, |group| group.since);
    table.column("stack", "Call stack", Unit::CallPath, |group| call_path_cell(&group.stack));
    table.derived("since", "Since", Unit::Text, move |group| since_in_words(group, now));
    table.derived("whole_stack", "Call stack", Unit::Text, |group| whole_stack(&group.stack));
    table.build().showing(&["ranks", "threads", "state", "since", "whole_stack"])
}

fn since_in_words(group: &StackGroup, now: Option<RunNs>) -> String {
    match now {
        Some(now) if group.state == ProcessState::Running => {
            format!("{} ago", duration(now.saturating_sub(group.since).max(0) as u64))
        }
        _ => format!("{} into the run", duration(group.since.max(0) as u64)),
    }
}

fn whole_stack(stack: &[Frame]) -> String {
    if stack.is_empty() {
        return "(in no region)".into();
    }
    let labels: Vec<String> = stack.iter().map(Frame::label).collect();
    labels.join(" > ")
}
