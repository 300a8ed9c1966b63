//! One step of the replay.

use serde::{Deserialize, Serialize};
use trace_core::{LocalNs, RunNs};

use crate::base::sync_events::SyncKind;
use crate::comms::messages::MessageId;

/// A synchronisation event of some process.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cue {
    pub run_time: RunNs,
    pub time: LocalNs,
    /// An index in the run's processes.
    pub process: u32,
    /// An index in that process's tracks.
    pub track: u32,
    /// How many of its batch's times by path are the cue's own.
    pub spent_count: u32,
    pub kind: SyncKind<MpiStep>,
}

/// A place in the order of all cues.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub time: RunNs,
    /// At one time, all threads arrive before any leaves.
    pub comes_last: bool,
    pub process: u32,
}

impl Turn {
    /// A place after every cue.
    pub const NEVER: Self = Self { time: RunNs::MAX, comes_last: true, process: u32::MAX };
}

impl Cue {
    #[inline]
    pub fn turn(&self) -> Turn {
        Turn { time: self.run_time, comes_last: self.kind.comes_last(), process: self.process }
    }
}

/// A message, as one of its ends sees it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MessageKey {
    /// A hash of which message it is, the same at both ends. Two that are under way at one time do not share 64 bits.
    pub lot: u64,
    /// The communicator's number in the run.
    pub communicator: u32,
    /// The world rank at the other end.
    pub partner: u32,
}

impl MessageKey {
    #[inline]
    pub fn at_sender(id: MessageId) -> Self {
        Self { lot: id.lot(0), communicator: id.envelope.communicator, partner: id.envelope.destination }
    }

    #[inline]
    pub fn at_receiver(id: MessageId) -> Self {
        Self { partner: id.envelope.source, ..Self::at_sender(id) }
    }
}

/// One collective operation of the whole run.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OperationId {
    /// The communicator's number in the run.
    pub communicator: u32,
    pub sequence: u64,
}

/// What a member is to a collective operation.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Membership {
    /// The operation has no root.
    Equal,
    Root,
    NotRoot,
    /// The member may leave before all have come, as from a call on a window or a file, or between two groups.
    Loose,
    /// The member needs only its neighbours or the ranks before it, and the trace does not say which those are.
    Partial,
}

/// What a call, or a request, cannot complete without.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Dependency {
    /// A receive needs the message's send.
    Send(MessageKey),
    /// A probe needs the message's send, and does not take the message.
    ProbedSend(MessageKey),
    /// A send may need the posting of the message's receive.
    PostedReceive(MessageKey),
    /// A member of a collective needs the others.
    OtherMembers(OperationId, Membership),
}

/// What an MPI call does. An operation that `blocks` is also a dependency of the call that starts it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum MpiStep {
    Sends {
        message: MessageKey,
        bytes: u64,
        blocks: bool,
    },
    /// The call posts the message's receive, or probes for it.
    Posts {
        message: MessageKey,
        is_probe: bool,
    },
    Arrives {
        operation: OperationId,
        membership: Membership,
        blocks: bool,
    },
    /// The call completes something.
    Needs(Dependency),
}
