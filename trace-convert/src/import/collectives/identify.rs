//! Which operation each kernel or span is, in which group, and of what size.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use trace_core::model::meaning::{Collective, Paradigm};

use super::arguments::ProcessGroup;
use super::survey::{HostCall, Launch, Survey, Work};

/// A group of ranks, in terms that are the same in every member's file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub library: Paradigm,
    /// Empty if the file names no group, which is then taken to be that of all ranks.
    pub name: String,
    /// The members, or none if they are not known.
    pub ranks: Vec<u32>,
}

/// A member of a group. One process may have several devices in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub process: usize,
    pub device: u32,
}

/// One member's part in one collective.
pub struct Part {
    pub member: Member,
    /// The [order](crate::import::spans::Item::order) of the part's span.
    pub order: u64,
    pub start: i64,
    pub end: i64,
    pub operation: Collective,
    /// When the host started the part, if the file has that.
    pub launched: Option<i64>,
    /// The profiler's step in which that was.
    pub step: Option<u64>,
    /// The order of the operator that started an operation of gloo's.
    pub gloo_call: Option<u64>,
    /// The library's own number, until the parts are numbered. `None` after that if the part cannot be matched.
    pub sequence: Option<u64>,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

/// What the host's spans say about one piece of work.
#[derive(Default)]
struct HostSide<'a> {
    launched: Option<i64>,
    gloo_call: Option<u64>,
    annotation: Option<&'a HostCall>,
    /// NCCL's calls since the thread's previous launch of one of its kernels.
    nccl_calls: &'a [HostCall],
}

/// The parts of one process, each with its group if that is known. `groups` are those that the file lists.
pub fn parts_of(process: usize, survey: &Survey, groups: &[ProcessGroup]) -> Vec<(Option<Group>, Part)> {
    let launch_of = |work: &Work| *survey.launches.get(&work.link?)?;
    let mut all_work: Vec<&Work> = survey.work.iter().collect();
    all_work
        .sort_by_key(|work| (launch_of(work).map_or(work.item.start, |launch| launch.time), work.item.start));
    let mut gloo_calls = gloo_calls(survey);
    let mut previous_gloo_call = None;
    let mut previous_launches = FxHashMap::default();
    let mut parts = Vec::new();
    for work in all_work {
        let host = match launch_of(work) {
            _ if work.library == Paradigm::Gloo => gloo_side(work, &mut gloo_calls, &mut previous_gloo_call),
            Some(launch) => nccl_side(survey, launch, previous_launches.insert(launch.thread, launch.time)),
            None => HostSide::default(),
        };
        if let Some(part) = part_of(process, survey, work, &host) {
            parts.push((group_of(work, &host, groups), part));
        }
    }
    parts
}

/// The operators that no annotation of NCCL's is in, by operation and in order. They are gloo's.
fn gloo_calls(survey: &Survey) -> BTreeMap<Collective, VecDeque<&HostCall>> {
    let mut calls = BTreeMap::<Collective, VecDeque<&HostCall>>::new();
    for thread in survey.threads.values() {
        for operator in &thread.operators {
            let next = thread.annotations.partition_point(|call| call.item.start < operator.item.start);
            let calls_nccl =
                thread.annotations.get(next).is_some_and(|call| call.item.start < operator.item.end);
            if let Some(operation) = operator.operation
                && !calls_nccl
            {
                calls.entry(as_gloo_does(operation)).or_default().push_back(operator);
            }
        }
    }
    for of_operation in calls.values_mut() {
        of_operation.make_contiguous().sort_by_key(|call| call.item.start);
    }
    calls
}

/// Gloo makes a reduce-scatter of one or more all-reduces.
fn as_gloo_does(operation: Collective) -> Collective {
    if operation == Collective::ReduceScatter { Collective::Allreduce } else { operation }
}

/// Gloo's threads take the operations in the order of their calls. `previous` is the call of the one before `work`.
fn gloo_side<'a>(
    work: &Work,
    calls: &mut BTreeMap<Collective, VecDeque<&'a HostCall>>,
    previous: &mut Option<&'a HostCall>,
) -> HostSide<'a> {
    let waiting = work.operation_in_name.and_then(|operation| calls.get_mut(&as_gloo_does(operation)));
    let own_call =
        waiting.and_then(|waiting| waiting.pop_front_if(|call| call.item.start <= work.item.start));
    let call = own_call.or(previous.filter(|call| call.operation == Some(Collective::ReduceScatter)));
    *previous = call;
    HostSide {
        launched: Some(call.map_or(work.item.start, |call| call.item.start)),
        gloo_call: call.map(|call| call.item.order),
        ..HostSide::default()
    }
}

fn nccl_side(survey: &Survey, launch: Launch, previous_launch: Option<i64>) -> HostSide<'_> {
    let mut host = HostSide { launched: Some(launch.time), ..HostSide::default() };
    let Some(thread) = survey.threads.get(&launch.thread) else { return host };
    let begun_by = |calls: &[HostCall], time| calls.partition_point(|call| call.item.start <= time);
    let latest = thread.annotations[..begun_by(&thread.annotations, launch.time)].last();
    host.annotation = latest.filter(|annotation| annotation.item.end >= launch.time);
    let first_call = previous_launch.map_or(0, |time| begun_by(&thread.nccl_calls, time));
    host.nccl_calls = &thread.nccl_calls[first_call..begun_by(&thread.nccl_calls, launch.time)];
    host
}

/// `None` if the work is no collective, but sends and receives.
fn part_of(process: usize, survey: &Survey, work: &Work, host: &HostSide) -> Option<Part> {
    // A kernel's name is the worst witness: NCCL's barrier is an all-reduce, and it has kernels that serve several ends.
    let operation = (work.named_operation)
        .or(host.annotation.and_then(|annotation| annotation.operation))
        .or(host.nccl_calls.last().and_then(|call| call.operation))
        .or(work.operation_in_name)?;
    let sending_calls = host.nccl_calls.iter().filter(|call| !call.is_receive);
    let message_bytes = sending_calls.filter_map(|call| call.bytes).reduce(u64::saturating_add);
    let mut sent_bytes = work.sent_bytes.or(host.annotation.and_then(|annotation| annotation.bytes));
    let mut received_bytes = work.received_bytes;
    // The size of NCCL's reduce-scatter is that of its output.
    if operation == Collective::ReduceScatter {
        received_bytes = received_bytes.or(message_bytes);
    } else {
        sent_bytes = sent_bytes.or(message_bytes);
    }
    if operation == Collective::Allreduce {
        received_bytes = received_bytes.or(sent_bytes);
    }
    let step = host.launched.and_then(|time| {
        let &(_, step) = survey.steps[..survey.steps.partition_point(|&(start, _)| start <= time)].last()?;
        Some(step)
    });
    Some(Part {
        member: Member { process, device: work.device },
        order: work.item.order,
        start: work.item.start,
        end: work.item.end,
        operation,
        launched: host.launched,
        step,
        gloo_call: host.gloo_call,
        sequence: work.sequence,
        sent_bytes: sent_bytes.unwrap_or(0),
        received_bytes: received_bytes.unwrap_or(0),
    })
}

fn group_of(work: &Work, host: &HostSide, groups: &[ProcessGroup]) -> Option<Group> {
    let library = work.library;
    if let Some(own) = &work.group {
        let listed = groups.iter().find(|listed| listed.name == own.name && !listed.ranks.is_empty());
        return Some(Group { library, name: own.name.clone(), ranks: listed.unwrap_or(own).ranks.clone() });
    }
    if let Some(id) = host.nccl_calls.iter().rev().find_map(|call| call.communicator) {
        return Some(Group { library, name: format!("{id:#x}"), ranks: Vec::new() });
    }
    let Some(first) = groups.first() else {
        return Some(Group { library, name: String::new(), ranks: Vec::new() });
    };
    let are_all_alike = groups.iter().all(|group| group.ranks == first.ranks);
    are_all_alike.then(|| Group { library, name: first.name.clone(), ranks: first.ranks.clone() })
}

/// An operation as PyTorch calls it.
pub fn name_of(operation: Collective) -> &'static str {
    match operation {
        Collective::Allreduce => "all_reduce",
        Collective::Allgather => "all_gather",
        Collective::ReduceScatter => "reduce_scatter",
        Collective::Alltoall => "all_to_all",
        Collective::Bcast => "broadcast",
        Collective::Reduce => "reduce",
        Collective::Gather => "gather",
        Collective::Scatter => "scatter",
        _ => "barrier",
    }
}
