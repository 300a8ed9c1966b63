//! Sends against receives, by count.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use trace_core::read::{Process, Run};

/// Everything that a send and its receive have in common. Ranks are world ranks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Envelope {
    /// The same in every member of a communicator; 0 for none.
    communicator: usize,
    /// A peer that is not in its communicator is `None`, and so matches nothing.
    source: Option<u32>,
    destination: Option<u32>,
    tag: i64,
}

/// How one process addresses messages.
pub struct Addresses<'a> {
    rank: u32,
    /// For each communicator id, its number in the run and the world ranks of its peers.
    communicators: HashMap<u32, (usize, &'a [u32])>,
}

impl<'a> Addresses<'a> {
    /// One for each of the run's processes.
    pub fn of(run: &'a Run) -> Vec<Self> {
        let mut numbers = HashMap::new();
        let addresses = |process: &'a Process| {
            let communicators = process.communicators.iter().map(|communicator| {
                let (local, remote) = (&communicator.members[..], &communicator.remote_members[..]);
                // The two sides of an intercommunicator list the same groups the other way round.
                let identity = (communicator.key, local.min(remote), local.max(remote));
                let next = numbers.len() + 1;
                let number = *numbers.entry(identity).or_insert(next);
                (communicator.id, (number, if remote.is_empty() { local } else { remote }))
            });
            Self { rank: process.meta.rank, communicators: communicators.collect() }
        };
        run.processes().iter().map(addresses).collect()
    }

    /// The envelope of a message to `peer`.
    pub fn sent(&self, communicator: u32, peer: u32, tag: i64) -> Envelope {
        let (communicator, destination) = match self.communicators.get(&communicator) {
            Some(&(number, peers)) => (number, peers.get(peer as usize).copied()),
            None => (0, Some(peer)),
        };
        Envelope { communicator, source: Some(self.rank), destination, tag }
    }

    /// The envelope of a message from `peer`.
    pub fn received(&self, communicator: u32, peer: u32, tag: i64) -> Envelope {
        let reply = self.sent(communicator, peer, tag);
        Envelope { source: reply.destination, destination: reply.source, ..reply }
    }
}

/// Sends less receives, for each envelope where they differ.
#[derive(Default)]
pub struct Balance(HashMap<Envelope, i64>);

impl Balance {
    pub fn add(&mut self, envelope: Envelope, sends: i64) {
        match self.0.entry(envelope) {
            Entry::Occupied(entry) if *entry.get() == -sends => _ = entry.remove(),
            entry => *entry.or_default() += sends,
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        if other.0.len() > self.0.len() {
            std::mem::swap(self, &mut other);
        }
        other.0.into_iter().for_each(|(envelope, sends)| self.add(envelope, sends));
    }

    /// The sends and receives that have no partner.
    pub fn unmatched(&self) -> u64 {
        self.0.values().map(|sends| sends.unsigned_abs()).sum()
    }
}
