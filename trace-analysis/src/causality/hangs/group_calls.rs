//! The latest collectives of each of one process's members in NCCL's and gloo's communicators.
//!
//! Only an operation's own sequences are taken to rise. NCCL 2.27 counts each operation apart.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_core::meta::Communicator;
use trace_core::read::Process;
use trace_core::{Detail, LocalNs, NameId, Paradigm};

use crate::base::details::for_each_detail_of;

/// This many of a member's finished collectives are remembered.
const REMEMBERED_COLLECTIVES: usize = 256;

/// One member's call of a collective.
#[derive(Clone, Copy)]
pub struct GroupCall<'a> {
    pub sequence: u64,
    pub operation: &'a str,
    pub root: i64,
    /// When the call was enqueued, or else when its interval began.
    pub time: LocalNs,
    /// The index of the track that has that moment.
    pub track: usize,
}

/// One member of a communicator. A process with several devices in that communicator has several.
pub struct Member<'a> {
    pub communicator: &'a Communicator,
    /// The calls that have been enqueued and have no interval, in the order in which they were made.
    pub unfinished: Vec<GroupCall<'a>>,
    /// The latest calls that have an interval, by sequence.
    pub finished: BTreeMap<u64, GroupCall<'a>>,
    /// The track of the thread that has enqueued the last call.
    pub last_thread: Option<usize>,
    /// For each sequence, its index in `unfinished`.
    unfinished_by_sequence: FxHashMap<u64, usize>,
    /// Each operation's highest sequence that has been called.
    last_called: FxHashMap<&'a str, u64>,
    /// Each operation's highest sequence that has finished.
    last_finished: FxHashMap<&'a str, u64>,
    /// When the last of the finished calls was enqueued.
    last_finished_call: LocalNs,
}

impl<'a> Member<'a> {
    /// The members that a process has.
    pub fn all_of(process: &'a Process) -> Vec<Self> {
        let groups =
            process.communicators.iter().filter(|communicator| communicator.paradigm != Paradigm::Mpi);
        let mut members: BTreeMap<u32, Self> = groups.map(|group| (group.id, Self::new(group))).collect();
        if members.is_empty() {
            return Vec::new();
        }
        let text = |operation: NameId| process.names().get(operation).text.as_str();
        let tracks = || process.tracks.iter().enumerate();
        for (track, queue) in tracks().filter(|(_, track)| !track.is_nested()) {
            for_each_detail_of(queue, |time, detail| {
                if let Detail::IntervalCollective { communicator, operation, root, sequence, .. } = detail
                    && let Some(member) = members.get_mut(&communicator)
                {
                    member.add_finished(GroupCall {
                        sequence,
                        operation: text(operation),
                        root,
                        time,
                        track,
                    });
                }
            });
        }
        for (track, thread) in tracks().filter(|(_, track)| track.is_nested()) {
            for_each_detail_of(thread, |time, detail| {
                if let Detail::CollectiveEnqueued { communicator, operation, root, sequence } = detail
                    && let Some(member) = members.get_mut(&communicator)
                {
                    member.add_enqueued(GroupCall {
                        sequence,
                        operation: text(operation),
                        root,
                        time,
                        track,
                    });
                }
            });
        }
        members.into_values().map(Self::with_unfinished_in_order).collect()
    }

    fn new(communicator: &'a Communicator) -> Self {
        Self {
            communicator,
            unfinished: Vec::new(),
            finished: BTreeMap::new(),
            last_thread: None,
            unfinished_by_sequence: FxHashMap::default(),
            last_called: FxHashMap::default(),
            last_finished: FxHashMap::default(),
            last_finished_call: 0,
        }
    }

    fn add_finished(&mut self, call: GroupCall<'a>) {
        raise(&mut self.last_called, &call);
        raise(&mut self.last_finished, &call);
        self.finished.insert(call.sequence, call);
        if self.finished.len() > REMEMBERED_COLLECTIVES {
            self.finished.pop_first();
        }
    }

    /// All finished calls have been added.
    fn add_enqueued(&mut self, call: GroupCall<'a>) {
        if raise(&mut self.last_called, &call) || self.last_thread.is_none() {
            self.last_thread = Some(call.track);
        }
        if self.last_finished.get(call.operation).is_none_or(|&last| last < call.sequence) {
            self.unfinished.push(call);
        } else {
            self.last_finished_call = self.last_finished_call.max(call.time);
        }
    }

    fn with_unfinished_in_order(mut self) -> Self {
        // A communicator's collectives run in order, so a call that was made before a finished one has only lost its interval.
        self.unfinished.retain(|call| call.time >= self.last_finished_call);
        self.unfinished.sort_by_key(|call| call.time);
        let sequences = self.unfinished.iter().map(|call| call.sequence);
        self.unfinished_by_sequence = sequences.zip(0..).collect();
        self
    }

    /// The member's call with this sequence, if it is remembered.
    pub fn call_at(&self, sequence: u64) -> Option<&GroupCall<'a>> {
        self.unfinished_call_at(sequence).or_else(|| self.finished.get(&sequence))
    }

    pub fn unfinished_call_at(&self, sequence: u64) -> Option<&GroupCall<'a>> {
        self.unfinished_by_sequence.get(&sequence).map(|&index| &self.unfinished[index])
    }

    /// Whether the member has made this call, or a later one of its operation.
    pub fn has_come_to(&self, call: &GroupCall) -> bool {
        self.last_called.get(call.operation).is_some_and(|&last| last >= call.sequence)
    }
}

/// Raises the operation's sequence in `highest` to the call's, and says whether it is that now.
fn raise<'a>(highest: &mut FxHashMap<&'a str, u64>, call: &GroupCall<'a>) -> bool {
    let sequence = highest.entry(call.operation).or_default();
    *sequence = call.sequence.max(*sequence);
    *sequence == call.sequence
}
