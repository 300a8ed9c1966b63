//! What the analysis of a hang finds.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::Process;

use crate::base::{Frame, Ranks};

/// Where the ranks of a job stand, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stuck {
    /// The threads, grouped by call stack, by their lowest rank.
    pub groups: Vec<StackGroup>,
    /// Who waits for whom, by the lowest waiting rank.
    pub waits: Vec<Blocked>,
    /// The deadlock cycles. In each, every rank waits for the next, and the last for the first.
    pub cycles: Vec<Vec<u32>>,
    /// If there is no deadlock cycle: the cycles that may yet come apart, for all that the trace says.
    pub possible_cycles: Vec<Vec<u32>>,
    /// The ranks that are waited for and themselves wait for no one, or that skipped a collective. They rise.
    pub missing: Vec<u32>,
    /// For each rank of `missing` that MPI waits for, where it is and what it has left undone.
    pub absences: Vec<MissingRank>,
    /// The threads that wait for a lock or for another thread's end, in the run's order.
    pub threads: Vec<BlockedThread>,
    /// The deadlocks among `threads`, as indexes. In each, every thread waits for the next, and the last for the first.
    pub thread_cycles: Vec<Vec<usize>>,
    /// The collectives of NCCL's or gloo's that do not finish. Those with a known cause come first.
    pub group_waits: Vec<GroupWait>,
    /// The first launch on each stream that has not been seen to finish, in the run's order.
    pub kernels: Vec<UnfinishedKernel>,
}

/// A kernel or graph that has been launched, and of which no end is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnfinishedKernel {
    /// The rank of the process that launched it.
    pub rank: u32,
    /// The id of that process.
    pub pid: u32,
    /// The kernel's name.
    pub name: String,
    /// When it was launched.
    pub since: RunNs,
    /// How many later launches its stream has.
    pub later_launches: u64,
}

/// A collective of NCCL's or gloo's that some members have called, and that cannot finish or has not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupWait {
    /// The communicator's name.
    pub group: String,
    /// The operation, such as `all_reduce`.
    pub operation: String,
    /// The collective's sequence on the communicator.
    pub sequence: u64,
    /// Whether members are given by their world ranks. Where those are unknown or not distinct, members are given by their
    /// ranks in the communicator.
    pub has_world_ranks: bool,
    /// The members that have called the collective, rising.
    pub callers: Vec<u32>,
    /// The members that have not come to it.
    pub absent: Vec<AbsentMembers>,
    /// The members that have called something else in its place.
    pub substitutes: Vec<Substitute>,
    /// When the first member called it.
    pub since: RunNs,
}

impl GroupWait {
    /// Whether any member is known to keep the collective from finishing.
    pub fn has_cause(&self) -> bool {
        !self.absent.is_empty() || !self.substitutes.is_empty()
    }

    /// The world ranks that are absent and wait in no other collective, or that are astray and in the minority.
    pub(super) fn missing_ranks(&self) -> Vec<u32> {
        let mut ranks = Vec::new();
        if !self.has_world_ranks {
            return ranks;
        }
        for absent in &self.absent {
            if !matches!(absent.state, MemberState::InCollective { .. }) {
                ranks.extend(&absent.members);
            }
        }
        for substitute in &self.substitutes {
            if substitute.ranks.len() < self.callers.len() {
                ranks.extend(&substitute.ranks);
            }
        }
        ranks
    }
}

/// Some members that have not come to a collective, and of which the same is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AbsentMembers {
    /// The members, rising.
    pub members: Vec<u32>,
    /// Where they are instead.
    pub state: MemberState,
}

/// Where a member is that has not come to a collective.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MemberState {
    /// No trace has the member.
    NoTrace,
    /// The member's process has exited.
    Exited,
    /// The member has itself called a collective that lacks a member, on another communicator.
    InCollective {
        /// The operation.
        operation: String,
        /// The other communicator's name.
        group: String,
    },
    /// The member's process is running, with this call stack.
    Running(Vec<Frame>),
    /// The member's process has stopped, and was last seen with this call stack.
    LastSeen(Vec<Frame>),
}

/// A thread that waits for another of its process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockedThread {
    /// The rank of the thread's process.
    pub rank: u32,
    /// The id of the thread's process.
    pub pid: u32,
    /// What users call the thread.
    pub thread: String,
    /// The function in which it waits.
    pub call: String,
    /// The lock, unless the trace does not name it or the wait is for a thread's end.
    pub lock: Option<String>,
    /// The thread that has the lock or is to end, if that is known.
    pub holder: Option<String>,
    /// Whether that thread is known to have ended.
    pub has_holder_ended: bool,
    /// When the wait began.
    pub since: RunNs,
}

/// How a process's trace ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ProcessState {
    /// The trace is still being written.
    Running,
    /// The process died, or runs on a host where that cannot be told.
    Stopped,
    /// The process ended by itself.
    Finished,
}

impl ProcessState {
    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Stopped => "stopped",
            Self::Finished => "finished",
        }
    }

    pub(super) fn of(process: &Process) -> Self {
        if process.finished {
            Self::Finished
        } else if process.running {
            Self::Running
        } else {
            Self::Stopped
        }
    }
}

/// The threads that are on one call path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackGroup {
    /// The threads' ranks, rising.
    pub ranks: Vec<u32>,
    /// How many threads there are.
    pub threads: usize,
    /// The state of the threads' processes.
    pub state: ProcessState,
    /// The path, outermost first. It is empty for main threads that are in no region.
    pub stack: Vec<Frame>,
    /// When the last of the threads entered its MPI call, or else recorded its last event.
    pub since: RunNs,
}

/// Some ranks that wait in one call for one thing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocked {
    /// The ranks that wait, rising.
    pub ranks: Vec<u32>,
    /// The call in which they wait.
    pub call: Frame,
    /// The ranks that they wait for.
    pub awaited: Vec<u32>,
    /// Whether any one of `awaited` would do.
    pub any: bool,
    /// What the awaited ranks have yet to do.
    pub action: AwaitedAction,
}

/// What one rank waits for another to do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AwaitedAction {
    /// To take part in a collective.
    Join {
        /// What some of the awaited ranks have called in its place.
        substitutes: Vec<Substitute>,
    },
    /// To receive a message.
    Receive {
        /// The message's tag.
        tag: Tag,
    },
    /// To send a message.
    Send {
        /// The tag that the receive asks for.
        tag: Tag,
        /// A message that an awaited rank has sent, and that may have been meant for this receive.
        stray: Option<StrayMessage>,
    },
    /// To unlock a window, or to make the call that matches a post or a start.
    ActOnWindow,
}

/// A message's tag, or the wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tag {
    /// The wildcard.
    Any,
    /// One tag.
    Is(i64),
}

impl Tag {
    /// A trace has a negative number for the wildcard.
    pub(super) fn from_recorded(tag: i64) -> Self {
        if tag < 0 { Self::Any } else { Self::Is(tag) }
    }
}

/// Tags are ordered by their digits, as in a dictionary. That is the order in which one call's waits are listed.
impl Ord for Tag {
    fn cmp(&self, other: &Self) -> Ordering {
        let digits = |tag: &Self| match tag {
            Self::Any => None,
            Self::Is(number) => Some(number.to_string()),
        };
        digits(self).cmp(&digits(other))
    }
}

impl PartialOrd for Tag {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A message that has been sent, and that no open receive can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StrayMessage {
    /// The rank that sent the message.
    pub source: u32,
    /// Whether the message has the tag that is waited for, and so is on another communicator.
    pub is_on_other_communicator: bool,
    /// The message's tag.
    pub tag: Tag,
}

/// Some ranks that made another call in place of a collective.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Substitute {
    /// The ranks, in the communicator's order.
    pub ranks: Vec<u32>,
    /// What they called.
    pub call: OtherCall,
}

/// How a call differs from the collective that others wait in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OtherCall {
    /// The call is of another function, which has this name.
    Function(String),
    /// The call is of the same function, with this other root.
    Root(i64),
}

/// A rank that others wait for, and that is a cause of the hang.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingRank {
    /// The rank.
    pub rank: u32,
    /// Where the rank is.
    pub whereabouts: Whereabouts,
    /// If it runs in its own code, the innermost functions of its latest sample, outermost first.
    pub sampled_stack: Vec<String>,
    /// The call in which the others wait.
    pub call: Frame,
    /// What the rank has done wrong, if anything.
    pub fault: Fault,
    /// Whether the rank may yet do its part: it is not done with MPI, and has called nothing else in that place.
    pub may_still_come: bool,
}

/// Why a rank is missing from a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// The rank has not done its part.
    Awaited,
    /// The rank has gone past a collective without calling it.
    SkippedCollective,
    /// The rank has gone past a collective that most members did not call. The fault may lie with those who did.
    CollectiveOfMinority {
        /// The ranks that called the collective.
        callers: Ranks,
    },
}

/// Where a missing rank is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Whereabouts {
    /// The rank has no trace, or one with no MPI call.
    NoTrace,
    /// The rank is in `MPI_Finalize`.
    Finalizing,
    /// The rank has returned from `MPI_Finalize`.
    Finalized,
    /// The rank has exited without calling `MPI_Finalize`.
    Exited,
    /// The rank is running, in this region or in none.
    Running(Option<Frame>),
    /// The rank has stopped, and was last seen in this region or in none.
    LastSeen(Option<Frame>),
}

impl Whereabouts {
    /// Whether the rank can make no more MPI calls.
    pub(super) fn is_done_with_mpi(&self) -> bool {
        matches!(self, Self::Finalizing | Self::Finalized | Self::Exited)
    }
}
