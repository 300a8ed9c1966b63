//! A message's envelope, and the details that are made of it.

use trace_core::Detail;

use super::abi::Status;

/// In the envelope of a receive, any peer or any tag.
pub const WILDCARD: i64 = -1;

/// The communicator, the peer and the tag of a send or a receive. Unlike a detail, it stays in registers.
#[derive(Clone, Copy)]
pub struct Envelope {
    /// The communicator's id in the trace.
    pub communicator: u32,
    pub peer: i64,
    pub tag: i64,
}

impl Envelope {
    /// The detail of a send.
    #[inline(always)]
    pub fn send(self, bytes: u64) -> Detail {
        Detail::Send {
            communicator: self.communicator,
            peer: self.peer as u32,
            tag: self.tag,
            bytes,
            request: 0,
        }
    }

    /// The detail of a receive that is posted and has no message yet.
    #[inline(always)]
    pub fn posted_receive(self) -> Detail {
        Detail::ReceivePosted { communicator: self.communicator, peer: self.peer, tag: self.tag, request: 0 }
    }

    /// The detail of a receive that has its message. What was posted comes first: MPICH leaves some statuses unset.
    #[inline(always)]
    pub fn receive(self, status: Status, request: u64) -> Detail {
        let peer = if self.peer < 0 { status.source as u32 } else { self.peer as u32 };
        let tag = if self.tag < 0 { status.tag.into() } else { self.tag };
        Detail::Receive { communicator: self.communicator, peer, tag, bytes: status.bytes, request }
    }
}
