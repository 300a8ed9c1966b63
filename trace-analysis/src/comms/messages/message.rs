//! One message, and its two ends.

use serde::{Deserialize, Serialize};
use trace_core::read::{Run, TrackIndex};
use trace_core::text::mix;
use trace_core::{LocalNs, RunNs};

use crate::base::addresses::Envelope;

/// Which message a send or a receive is. Both ends of a message have the same id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MessageId {
    pub envelope: Envelope,
    /// How many messages of that envelope come before this one.
    pub number: u64,
}

impl MessageId {
    /// A number that is the same at both ends of the message, and that each seed makes another.
    pub fn lot(self, seed: u64) -> u64 {
        let Envelope { communicator, source, destination, tag } = self.envelope;
        let words =
            [u64::from(source) << 32 | u64::from(destination), communicator.into(), tag as u64, self.number];
        words.into_iter().fold(seed, |hash, word| mix(hash ^ word))
    }
}

/// Where and when a message was sent, or arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageEnd {
    /// The thread.
    pub track: TrackIndex,
    /// The time on the clock of the thread's process.
    pub time: LocalNs,
    /// The level of the call that sends or receives.
    pub depth: u32,
}

impl MessageEnd {
    /// The time on the run's axis.
    pub fn time_in(&self, run: &Run) -> RunNs {
        let (process, _) = run.track(self.track);
        process.run_from_local(self.time)
    }
}

/// A send or a receive that is known to have taken place.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct NumberedEnd {
    pub id: MessageId,
    pub end: MessageEnd,
    pub bytes: u64,
}

/// A send, and the receive that took it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// The start of the call that sent the message.
    pub sent: MessageEnd,
    /// The end of the call that completed the receive.
    pub received: MessageEnd,
    /// The message's size.
    pub bytes: u64,
    /// The message's tag.
    pub tag: i64,
    /// A hash of which message this is. The messages with the lowest are a fair subset.
    pub lot: u64,
}

impl Message {
    pub(super) fn of(send: NumberedEnd, received: MessageEnd, lot: u64) -> Self {
        Self { sent: send.end, received, bytes: send.bytes, tag: send.id.envelope.tag, lot }
    }
}
