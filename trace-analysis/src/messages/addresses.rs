//! From one process's communicators and ranks to those of the whole run.

use std::collections::HashMap;

use trace_core::meta::Communicator;
use trace_core::read::{Process, Run};

/// Everything that a send and its receive have in common. Ranks are world ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Envelope {
    /// The same in every member of a communicator; 0 for none.
    pub communicator: u32,
    /// A peer that is not in its communicator is `u32::MAX`, and so matches nothing.
    pub source: u32,
    pub destination: u32,
    pub tag: i64,
}

/// How one process addresses messages.
pub struct Addresses<'a> {
    rank: u32,
    /// By id, each communicator with its number in the run.
    communicators: rustc_hash::FxHashMap<u32, (u32, &'a Communicator)>,
}

impl<'a> Addresses<'a> {
    /// One for each of the run's processes.
    pub fn of(run: &'a Run) -> Vec<Self> {
        let (mut identities, mut holders, mut numbers) = (HashMap::new(), HashMap::new(), HashMap::new());
        let addresses = |(index, process): (usize, &'a Process)| {
            let communicators = process.communicators.iter().map(|communicator| {
                let (local, remote) = (&communicator.members[..], &communicator.remote_members[..]);
                // The two sides of an intercommunicator list the same groups the other way round.
                let next = identities.len();
                let identity = *identities
                    .entry((communicator.key, local.min(remote), local.max(remote)))
                    .or_insert(next);
                // A run may hold several jobs. A rank's second process to have a communicator is of the second.
                let (holder, job) = holders.entry((identity, process.meta.rank)).or_insert((index, 0_u32));
                *job += u32::from(std::mem::replace(holder, index) != index);
                let next = numbers.len() as u32 + 1;
                (communicator.id, (*numbers.entry((identity, *job)).or_insert(next), communicator))
            });
            Self { rank: process.meta.rank, communicators: communicators.collect() }
        };
        run.processes().iter().enumerate().map(addresses).collect()
    }

    /// A communicator's number in the run, and its definition.
    pub fn communicator(&self, id: u32) -> Option<(u32, &'a Communicator)> {
        self.communicators.get(&id).copied()
    }

    /// The number of its world: the first communicator with the most members.
    pub fn widest(&self) -> Option<u32> {
        let widest = self.communicators.values().max_by_key(|(_, known)| (known.members.len(), !known.id));
        widest.map(|&(number, _)| number)
    }

    /// The numbers of its communicators.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.communicators.values().map(|&(number, _)| number)
    }

    /// The envelope of a message to `peer`.
    pub fn sent(&self, communicator: u32, peer: u32, tag: i64) -> Envelope {
        let (communicator, destination) = match self.communicator(communicator) {
            Some((number, known)) => (number, known.peers().get(peer as usize).copied().unwrap_or(u32::MAX)),
            None => (0, peer),
        };
        Envelope { communicator, source: self.rank, destination, tag }
    }

    /// Whether a receive that is posted so can take a message to this process. A peer or tag of -1 is any.
    pub fn fits(&self, message: Envelope, communicator: u32, peer: i64, tag: i64) -> bool {
        let wanted = self.received(communicator, peer as u32, tag);
        wanted.communicator == message.communicator
            && (peer < 0 || wanted.source == message.source)
            && (tag < 0 || tag == message.tag)
    }

    /// The envelope of a message from `peer`.
    pub fn received(&self, communicator: u32, peer: u32, tag: i64) -> Envelope {
        let reply = self.sent(communicator, peer, tag);
        Envelope { source: reply.destination, destination: reply.source, ..reply }
    }
}
