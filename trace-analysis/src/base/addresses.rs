//! From one process's communicators and ranks to those of the whole run.

use std::collections::HashMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::Paradigm;
use trace_core::meta::{Communicator, Members};
use trace_core::read::{Process, Run};

/// Stands for a peer that is not in its communicator, and so matches nothing.
const NO_RANK: u32 = u32::MAX;

/// Everything that a send and its receive have in common. Ranks are world ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Envelope {
    /// The communicator's number in the run, or 0 for none.
    pub communicator: u32,
    pub source: u32,
    pub destination: u32,
    pub tag: i64,
}

/// Which messages a posted receive can take, in its process's own terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ReceiveFilter {
    /// The communicator's id in the process.
    pub communicator: u32,
    /// A rank in that communicator, or a negative number for any.
    pub peer: i64,
    /// A tag, or a negative number for any.
    pub tag: i64,
}

/// One of a process's communicators.
#[derive(Clone, Copy)]
pub struct NumberedCommunicator<'a> {
    /// A number that is the same in every member, and never 0.
    pub number: u32,
    pub definition: &'a Communicator,
}

/// How one process addresses messages.
pub struct Addresses<'a> {
    rank: u32,
    /// By their ids in the process.
    communicators: FxHashMap<u32, NumberedCommunicator<'a>>,
}

impl<'a> Addresses<'a> {
    /// The addresses of each of the run's processes.
    pub fn of(run: &'a Run) -> Vec<Self> {
        let mut numbers = CommunicatorNumbers::default();
        let mut all = Vec::new();
        for (index, process) in run.processes().iter().enumerate() {
            let number_of = |definition| numbers.number(index, process.meta.rank, definition);
            all.push(Self::with_numbers(process, process.communicators.iter().map(number_of)));
        }
        all
    }

    /// The addresses of a process whose communicators have these numbers, in their order.
    pub fn with_numbers(process: &'a Process, numbers: impl Iterator<Item = u32>) -> Self {
        let numbered = process.communicators.iter().zip(numbers);
        let by_id =
            numbered.map(|(definition, number)| (definition.id, NumberedCommunicator { number, definition }));
        Self { rank: process.meta.rank, communicators: by_id.collect() }
    }

    /// The communicator that has this id in the process.
    pub fn communicator(&self, id: u32) -> Option<NumberedCommunicator<'a>> {
        self.communicators.get(&id).copied()
    }

    fn of_mpi(&self) -> impl Iterator<Item = &NumberedCommunicator<'a>> {
        self.communicators.values().filter(|known| known.definition.paradigm == Paradigm::Mpi)
    }

    /// The numbers of the process's MPI communicators.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.of_mpi().map(|communicator| communicator.number)
    }

    /// The number of the process's world: its first communicator of those with the most members.
    pub fn world(&self) -> Option<u32> {
        let width = |known: &&NumberedCommunicator| {
            (known.definition.members.len(), std::cmp::Reverse(known.definition.id))
        };
        self.of_mpi().max_by_key(width).map(|world| world.number)
    }

    /// The envelope of a message to `peer`.
    #[inline]
    pub fn sent(&self, communicator: u32, peer: u32, tag: i64) -> Envelope {
        let Some(known) = self.communicator(communicator) else {
            return Envelope { communicator: 0, source: self.rank, destination: peer, tag };
        };
        let destination = known.definition.peers().get(peer as usize).unwrap_or(NO_RANK);
        Envelope { communicator: known.number, source: self.rank, destination, tag }
    }

    /// The envelope of a message from `peer`.
    #[inline]
    pub fn received(&self, communicator: u32, peer: u32, tag: i64) -> Envelope {
        let reply = self.sent(communicator, peer, tag);
        Envelope { source: reply.destination, destination: reply.source, ..reply }
    }

    /// Whether a receive of this process can take `message`, which is addressed to it.
    pub fn accepts(&self, filter: ReceiveFilter, message: Envelope) -> bool {
        let wanted = self.received(filter.communicator, filter.peer as u32, filter.tag);
        wanted.communicator == message.communicator
            && (filter.peer < 0 || wanted.source == message.source)
            && (filter.tag < 0 || filter.tag == message.tag)
    }
}

/// What is the same in every member's definition of one communicator.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    key: u64,
    /// In sorted order: the two sides of an intercommunicator list the same groups the other way round.
    groups: [&'a Members; 2],
}

/// The latest process of one rank that has one communicator.
struct Holder {
    process: usize,
    /// A run may hold several jobs. A rank's second process to have a communicator is of the second job.
    job: u32,
}

/// Numbers the communicators of a run.
#[derive(Default)]
struct CommunicatorNumbers<'a> {
    /// A small number for each identity, so that the lists of members are hashed once for each definition.
    identities: HashMap<Identity<'a>, usize>,
    /// By identity and rank.
    holders: HashMap<(usize, u32), Holder>,
    /// By identity and job.
    numbers: HashMap<(usize, u32), u32>,
}

impl<'a> CommunicatorNumbers<'a> {
    /// The number of a communicator of the process with this index and rank. Processes must come in the run's order.
    fn number(&mut self, process: usize, rank: u32, definition: &'a Communicator) -> u32 {
        let mut groups = [&definition.members, &definition.remote_members];
        groups.sort_unstable();
        let next_identity = self.identities.len();
        let identity =
            *self.identities.entry(Identity { key: definition.key, groups }).or_insert(next_identity);

        let holder = self.holders.entry((identity, rank)).or_insert(Holder { process, job: 0 });
        if holder.process != process {
            *holder = Holder { process, job: holder.job + 1 };
        }
        let next_number = self.numbers.len() as u32 + 1;
        *self.numbers.entry((identity, holder.job)).or_insert(next_number)
    }
}
