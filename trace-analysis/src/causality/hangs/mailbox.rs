//! The messages that are on their way to one rank, beside its open receives.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::base::addresses::{Addresses, Envelope, ReceiveFilter};

/// Which messages a receive can take, in the run's terms. `None` stands for any.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pattern {
    communicator: u32,
    source: Option<u32>,
    tag: Option<i64>,
}

impl Pattern {
    pub fn of(filter: ReceiveFilter, addresses: &Addresses) -> Self {
        let Envelope { communicator, source, tag, .. } =
            addresses.received(filter.communicator, filter.peer as u32, filter.tag);
        Self { communicator, source: (filter.peer >= 0).then_some(source), tag: (tag >= 0).then_some(tag) }
    }

    /// The patterns that a message fits.
    fn all_that_fit(Envelope { communicator, source, tag, .. }: Envelope) -> [Self; 4] {
        [(Some(source), Some(tag)), (Some(source), None), (None, Some(tag)), (None, None)]
            .map(|(source, tag)| Self { communicator, source, tag })
    }
}

/// Counts by envelope and by pattern, so that no question takes a look at every message or receive.
#[derive(Default)]
pub struct Mailbox {
    receives: FxHashMap<Pattern, u64>,
    /// The messages that have been sent and not received.
    messages: FxHashMap<Envelope, u64>,
    /// The same, under each pattern that they fit.
    fitting_messages: FxHashMap<Pattern, u128>,
    /// By source, the least envelope that no open receive can take.
    strays: BTreeMap<u32, Envelope>,
}

impl Mailbox {
    pub fn with_receives(patterns: impl Iterator<Item = Pattern>) -> Self {
        let mut mailbox = Self::default();
        for pattern in patterns {
            *mailbox.receives.entry(pattern).or_default() += 1;
        }
        mailbox
    }

    /// Adds so many messages. Envelopes must come in rising order.
    pub fn add_messages(&mut self, envelope: Envelope, count: u64) {
        self.messages.insert(envelope, count);
        for pattern in Pattern::all_that_fit(envelope) {
            *self.fitting_messages.entry(pattern).or_default() += u128::from(count);
        }
        if self.receives_for(envelope) == 0 {
            self.strays.entry(envelope.source).or_insert(envelope);
        }
    }

    /// Whether there are more messages with this envelope than open receives that can take them.
    pub fn lacks_receive_for(&self, envelope: Envelope) -> bool {
        self.messages.get(&envelope).is_some_and(|&count| count > self.receives_for(envelope))
    }

    /// Whether there are more open receives with this pattern than messages that fit it.
    pub fn lacks_message_for(&self, pattern: Pattern) -> bool {
        let receives = self.receives.get(&pattern).copied().unwrap_or(0);
        u128::from(receives) > self.fitting_messages.get(&pattern).copied().unwrap_or(0)
    }

    /// A message from one of `senders` that no open receive can take.
    pub fn stray_from(&self, senders: &[u32]) -> Option<Envelope> {
        senders.iter().filter_map(|sender| self.strays.get(sender)).min().copied()
    }

    fn receives_for(&self, envelope: Envelope) -> u64 {
        Pattern::all_that_fit(envelope).iter().filter_map(|pattern| self.receives.get(pattern)).sum()
    }
}
