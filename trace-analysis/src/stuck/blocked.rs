//! For whom each rank's open operations wait, given what the other ranks have done.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use trace_core::meta::Communicator;
use trace_core::read::Process;

use super::standing::{Operation, Standing, Thread};
use crate::messages::{Addresses, Envelope};
use crate::scope::Ranks;

/// One rank's MPI process.
pub struct Member<'a> {
    pub process: &'a Process,
    pub addresses: &'a Addresses<'a>,
    pub standing: &'a Standing,
}

/// One thing that a rank lacks.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lack {
    /// The ranks that could supply it, rising.
    pub ranks: Vec<u32>,
    /// Whether any one of them would do.
    pub any: bool,
    /// Those of them that have called another collective in place of this one, and are in the minority.
    pub astray: Vec<u32>,
    /// Whether it is their part in a collective.
    pub is_collective: bool,
    /// What they have yet to do: "to send it a message with tag 5".
    pub text: String,
}

pub struct Job<'a> {
    pub members: BTreeMap<u32, Member<'a>>,
    /// By destination, the messages that have been sent and not received.
    unreceived: BTreeMap<u32, Vec<(Envelope, i64)>>,
    /// By communicator, sequence number, name and root, so that the members of a collective share one answer.
    collectives: FxHashMap<(u32, u64, &'a str, i64), Option<Rc<Lack>>>,
}

fn with_tag(tag: i64) -> String {
    if tag < 0 { "with any tag".into() } else { format!("with tag {tag}") }
}

impl Member<'_> {
    /// Whether `operation` is a receive that can take `envelope`.
    fn takes(&self, operation: &Operation, envelope: Envelope) -> bool {
        let Operation::Receive { communicator, peer, tag } = *operation else { return false };
        self.addresses.fits(envelope, communicator, peer, tag)
    }

    fn operations(&self) -> impl Iterator<Item = &Operation> {
        let blocking = self.standing.threads.iter().flat_map(|thread| &thread.operations);
        blocking.chain(self.standing.requests.values().map(|(_, operation)| operation))
    }
}

impl<'a> Job<'a> {
    pub fn new(members: BTreeMap<u32, Member<'a>>) -> Self {
        let mut balance = BTreeMap::<Envelope, i64>::new();
        for (&envelope, &sends) in members.values().flat_map(|member| &member.standing.balance) {
            let sum = balance.entry(envelope).or_default();
            *sum = sum.saturating_add(sends);
        }
        let mut unreceived = BTreeMap::<u32, Vec<_>>::new();
        for (envelope, count) in balance.into_iter().filter(|&(_, count)| count > 0) {
            unreceived.entry(envelope.destination).or_default().push((envelope, count));
        }
        Self { members, unreceived, collectives: FxHashMap::default() }
    }

    fn unreceived(&self, rank: u32) -> impl Iterator<Item = (Envelope, i64)> {
        self.unreceived.get(&rank).into_iter().flatten().copied()
    }

    /// What the call of one of `rank`'s threads lacks, and whether all of its operations lack something. A wait
    /// or a test may be for any open request.
    pub fn lacks(&mut self, rank: u32, thread: &Thread) -> (Vec<Rc<Lack>>, bool) {
        let name = thread.call.as_ref().map_or("", |call| call.0.name.as_str());
        let mut operations = thread.operations.clone();
        if name.starts_with("MPI_Wait") || name.starts_with("MPI_Test") {
            operations.extend(self.members[&rank].standing.requests.values().map(|request| request.1));
        }
        let mut lacks: Vec<_> =
            operations.iter().filter_map(|operation| self.lack(rank, operation)).collect();
        let is_all_lacking = lacks.len() == operations.len() || !thread.operations.is_empty();
        lacks.sort();
        lacks.dedup();
        (lacks, is_all_lacking)
    }

    fn lack(&mut self, rank: u32, operation: &Operation) -> Option<Rc<Lack>> {
        let member = &self.members[&rank];
        let lack = |ranks, any, text| {
            Some(Rc::new(Lack { ranks, any, astray: Vec::new(), is_collective: false, text }))
        };
        match *operation {
            Operation::Send(envelope) => {
                let (_, sent) = self.unreceived(envelope.destination).find(|other| other.0 == envelope)?;
                let posted = self.members.get(&envelope.destination).map_or(0, |peer| {
                    peer.operations().filter(|operation| peer.takes(operation, envelope)).count()
                });
                let text = format!("to receive a message {}", with_tag(envelope.tag));
                lack(vec![envelope.destination], false, text).filter(|_| sent > posted as i64)
            }
            Operation::Receive { communicator, peer, tag } => {
                let is_alike = |other: &&Operation| matches!(**other, Operation::Receive { communicator: c, peer: p, tag: t } if (c, p, t) == (communicator, peer, tag));
                let fitting = self.unreceived(rank).filter(|other| member.takes(operation, other.0));
                if fitting.map(|other| other.1 as u128).sum::<u128>()
                    >= member.operations().filter(is_alike).count() as u128
                {
                    return None;
                }
                let mut ranks = match member.addresses.communicator(communicator) {
                    Some((_, definition)) if peer < 0 => definition.peers().to_vec(),
                    _ => vec![member.addresses.received(communicator, peer as u32, tag).source],
                };
                ranks.retain(|&other| peer >= 0 || other != rank);
                ranks.sort_unstable();
                let is_unwanted = |envelope: &Envelope| {
                    ranks.contains(&envelope.source)
                        && !member.operations().any(|open| member.takes(open, *envelope))
                };
                let hint = self.unreceived(rank).map(|other| other.0).find(is_unwanted).map(|other| {
                    let how =
                        if other.tag == tag { "on another communicator".into() } else { with_tag(other.tag) };
                    format!(" (rank {} has sent one {how}, which nothing receives)", other.source)
                });
                let text = format!("to send a message {}{}", with_tag(tag), hint.unwrap_or_default());
                lack(ranks, peer < 0, text).filter(|lack| !lack.ranks.is_empty())
            }
            Operation::Collective { communicator, sequence, name, root } => {
                let (number, definition) = member.addresses.communicator(communicator)?;
                let name = member.process.names().get(name).text.as_str();
                let find =
                    || collective(&self.members, (number, definition), sequence, (name, root)).map(Rc::new);
                self.collectives.entry((number, sequence, name, root)).or_insert_with(find).clone()
            }
        }
    }
}

/// The members that have not made this call as the communicator's collective number `sequence`.
fn collective(
    members: &BTreeMap<u32, Member>,
    (number, communicator): (u32, &Communicator),
    sequence: u64,
    (name, root): (&str, i64),
) -> Option<Lack> {
    let (mut absent, mut others, mut present) = (Vec::new(), BTreeMap::<String, Vec<u32>>::new(), 0);
    for &rank in communicator.members.iter().chain(&communicator.remote_members) {
        let latest =
            members.get(&rank).and_then(|member| Some((member, member.standing.collectives.get(&number)?)));
        match latest.filter(|(_, latest)| latest.iter().any(|call| call.0 >= sequence)) {
            None => absent.push(rank),
            Some((member, latest)) => {
                let made = latest.iter().find(|call| call.0 == sequence);
                match made.map(|call| (member.process.names().get(call.1).text.as_str(), call.2)) {
                    Some((other, _)) if other != name => {
                        others.entry(format!("{other} in its place")).or_default().push(rank)
                    }
                    Some((_, other)) if other != root && communicator.remote_members.is_empty() => {
                        others.entry(format!("it with root {other}")).or_default().push(rank);
                    }
                    _ => present += 1,
                }
            }
        }
    }
    let mut text = "to join it".to_owned();
    for (other, ranks) in &others {
        text += &format!(" ({} called {other})", Ranks::from_iter(ranks.iter().copied()).in_words());
    }
    let mut astray = Vec::from_iter(others.values().filter(|ranks| ranks.len() < present).flatten().copied());
    astray.sort_unstable();
    // Until its root has come, the others need no one else.
    if let Some(root) = usize::try_from(root)
        .ok()
        .and_then(|root| communicator.peers().get(root))
        .filter(|root| absent.contains(root))
    {
        absent = vec![*root];
    }
    let mut ranks: Vec<u32> = absent.into_iter().chain(others.into_values().flatten()).collect();
    ranks.sort_unstable();
    (!ranks.is_empty()).then_some(Lack { ranks, any: false, astray, is_collective: true, text })
}
