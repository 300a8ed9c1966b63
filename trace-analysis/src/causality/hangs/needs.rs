//! For whom each rank's open operations wait, given what the other ranks have done.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use trace_core::Role;
use trace_core::meta::Communicator;
use trace_core::read::{Process, Run};

use super::end_state::{CollectiveCall, EndState, Operation, ThreadEnd};
use super::mailbox::{Mailbox, Pattern};
use super::result::{AwaitedAction, OtherCall, StrayMessage, Substitute, Tag};
use crate::base::addresses::{Addresses, Envelope, ReceiveFilter};

/// One thing that a rank needs from others before it can go on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    /// The ranks that could meet the need, rising.
    pub ranks: Vec<u32>,
    /// Whether any one of `ranks` would do.
    pub is_met_by_any: bool,
    /// Those of `ranks` that have called another collective in place of this one, and are in the minority.
    pub astray: Vec<u32>,
    /// Whether the need is their part in a recorded collective.
    pub is_collective: bool,
    pub action: AwaitedAction,
}

impl Need {
    /// The need for `action` from all of `ranks`, outside any recorded collective.
    pub fn new(ranks: Vec<u32>, action: AwaitedAction) -> Self {
        Self { ranks, is_met_by_any: false, astray: Vec::new(), is_collective: false, action }
    }
}

/// One rank's MPI process.
pub struct MpiProcess<'a> {
    pub process: &'a Process,
    addresses: &'a Addresses<'a>,
    pub state: &'a EndState,
}

impl MpiProcess<'_> {
    /// The patterns of the process's open receives.
    fn open_receives(&self) -> impl Iterator<Item = Pattern> {
        self.state.operations().filter_map(|operation| match operation {
            Operation::Receive(filter) => Some(Pattern::of(*filter, self.addresses)),
            _ => None,
        })
    }

    /// The ranks that could send to a receive of this process, rising.
    fn possible_senders(&self, filter: ReceiveFilter) -> Vec<u32> {
        let is_wildcard = filter.peer < 0;
        let mut ranks = match self.addresses.communicator(filter.communicator) {
            Some(communicator) if is_wildcard => communicator.definition.peers().to_vec(),
            _ => vec![self.addresses.received(filter.communicator, filter.peer as u32, filter.tag).source],
        };
        if is_wildcard {
            ranks.retain(|&rank| rank != self.process.meta.rank);
        }
        ranks.sort_unstable();
        ranks
    }
}

/// A call of a collective, in terms that are the same in every member.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CollectiveKey<'a> {
    /// The communicator's number in the run.
    communicator: u32,
    sequence: u64,
    name: &'a str,
    root: i64,
}

/// The need of each collective so far, so that its members share one answer and one node in the wait-for graph.
pub type CollectiveNeeds<'a> = FxHashMap<CollectiveKey<'a>, Option<Rc<Need>>>;

/// What one thread's call needs.
pub struct CallNeeds {
    pub needs: Vec<Rc<Need>>,
    /// Whether the call cannot return without one of them. A wait may be for an open request that needs nothing.
    pub is_blocked: bool,
}

/// The MPI processes of a job, and the messages between them.
pub struct MpiJob<'a> {
    /// By rank.
    pub processes: BTreeMap<u32, MpiProcess<'a>>,
    /// By destination.
    mailboxes: BTreeMap<u32, Mailbox>,
}

impl<'a> MpiJob<'a> {
    /// `addresses` and `states` are by process.
    pub fn new(run: &'a Run, addresses: &'a [Addresses<'a>], states: &'a [EndState]) -> Self {
        let mut processes = BTreeMap::new();
        for ((process, addresses), state) in run.processes().iter().zip(addresses).zip(states) {
            // Of a rank's jobs, the last is the one that may hang, so it replaces the earlier ones.
            if state.mpi_threads().next().is_some() {
                processes.insert(process.meta.rank, MpiProcess { process, addresses, state });
            }
        }
        let mut balance = BTreeMap::<Envelope, i64>::new();
        for (&envelope, &sends) in processes.values().flat_map(|process| &process.state.balance) {
            let sum = balance.entry(envelope).or_default();
            *sum = sum.saturating_add(sends);
        }
        let mailbox_of = |process: &MpiProcess| Mailbox::with_receives(process.open_receives());
        let mut mailboxes =
            BTreeMap::from_iter(processes.iter().map(|(&rank, process)| (rank, mailbox_of(process))));
        for (envelope, count) in balance {
            if count > 0 {
                mailboxes.entry(envelope.destination).or_default().add_messages(envelope, count as u64);
            }
        }
        Self { processes, mailboxes }
    }

    /// What the call of one of the threads of `own` needs.
    pub fn needs_of(
        &self,
        own: &MpiProcess<'a>,
        thread: &ThreadEnd,
        known: &mut CollectiveNeeds<'a>,
    ) -> CallNeeds {
        if thread.call.as_ref().is_some_and(|call| call.role == Role::WindowWait) && self.processes.len() > 1
        {
            return self.needs_of_window_wait(own);
        }
        let mut operations = thread.operations.clone();
        // The trace does not say which requests a wait or a test is for, so it may be for any that is open.
        if let Some(call) = &thread.call
            && matches!(call.role, Role::WaitAny | Role::WaitAll | Role::TestAny | Role::TestAll)
        {
            operations.extend(own.state.requests.values());
        }
        let mut needs = Vec::new();
        for &operation in &operations {
            needs.extend(match operation {
                Operation::Send(envelope) => self.need_of_send(envelope).map(Rc::new),
                Operation::Receive(filter) => self.need_of_receive(own, filter).map(Rc::new),
                Operation::Collective(call) => self.shared_need_of_collective(own, call, known),
            });
        }
        let is_blocked = needs.len() == operations.len() || !thread.operations.is_empty();
        needs.sort();
        needs.dedup();
        CallNeeds { needs, is_blocked }
    }

    /// The trace does not say whom a call on a window waits for. It may also be a long transfer that needs no one.
    fn needs_of_window_wait(&self, own: &MpiProcess) -> CallNeeds {
        let others = self.processes.keys().copied().filter(|&rank| rank != own.process.meta.rank).collect();
        let need = Need { is_met_by_any: true, ..Need::new(others, AwaitedAction::ActOnWindow) };
        CallNeeds { needs: vec![Rc::new(need)], is_blocked: false }
    }

    /// A send needs its destination, unless that has posted a receive for every such message.
    fn need_of_send(&self, envelope: Envelope) -> Option<Need> {
        if !self.mailboxes.get(&envelope.destination)?.lacks_receive_for(envelope) {
            return None;
        }
        Some(Need::new(
            vec![envelope.destination],
            AwaitedAction::Receive { tag: Tag::from_recorded(envelope.tag) },
        ))
    }

    /// A receive needs a sender, unless a message is on its way for every such receive.
    fn need_of_receive(&self, own: &MpiProcess, filter: ReceiveFilter) -> Option<Need> {
        let mailbox = self.mailboxes.get(&own.process.meta.rank)?;
        if !mailbox.lacks_message_for(Pattern::of(filter, own.addresses)) {
            return None;
        }
        let senders = own.possible_senders(filter);
        if senders.is_empty() {
            return None;
        }
        let stray = mailbox.stray_from(&senders).map(|envelope| StrayMessage {
            source: envelope.source,
            is_on_other_communicator: envelope.tag == filter.tag,
            tag: Tag::from_recorded(envelope.tag),
        });
        let action = AwaitedAction::Send { tag: Tag::from_recorded(filter.tag), stray };
        Some(Need { is_met_by_any: filter.peer < 0, ..Need::new(senders, action) })
    }

    fn shared_need_of_collective(
        &self,
        own: &MpiProcess<'a>,
        call: CollectiveCall,
        known: &mut CollectiveNeeds<'a>,
    ) -> Option<Rc<Need>> {
        let communicator = own.addresses.communicator(call.communicator)?;
        let name = own.process.names().get(call.name).text.as_str();
        let key = CollectiveKey {
            communicator: communicator.number,
            sequence: call.sequence,
            name,
            root: call.root,
        };
        known
            .entry(key)
            .or_insert_with(|| self.need_of_collective(key, communicator.definition).map(Rc::new))
            .clone()
    }

    /// A collective needs the members that have not made the same call in the same place of their sequence.
    fn need_of_collective(&self, key: CollectiveKey, communicator: &Communicator) -> Option<Need> {
        let mut present_count = 0;
        let mut absent = Vec::new();
        let mut elsewhere = BTreeMap::<OtherCall, Vec<u32>>::new();
        for rank in communicator.members.iter().chain(communicator.remote_members.iter()) {
            match self.attendance(rank, key, communicator) {
                Attendance::Present => present_count += 1,
                Attendance::Absent => absent.push(rank),
                Attendance::Elsewhere(call) => elsewhere.entry(call).or_default().push(rank),
            }
        }
        // Until the root has come, the others need no one else.
        if let Ok(root) = usize::try_from(key.root)
            && let Some(root_rank) = communicator.peers().get(root)
            && absent.contains(&root_rank)
        {
            absent = vec![root_rank];
        }

        let mut ranks = absent;
        let mut astray = Vec::new();
        let mut substitutes = Vec::new();
        for (call, callers) in elsewhere {
            ranks.extend(&callers);
            if callers.len() < present_count {
                astray.extend(&callers);
            }
            substitutes.push(Substitute { ranks: callers, call });
        }
        if ranks.is_empty() {
            return None;
        }
        ranks.sort_unstable();
        astray.sort_unstable();
        Some(Need { astray, is_collective: true, ..Need::new(ranks, AwaitedAction::Join { substitutes }) })
    }

    fn attendance(&self, rank: u32, key: CollectiveKey, communicator: &Communicator) -> Attendance {
        let Some(member) = self.processes.get(&rank) else { return Attendance::Absent };
        let Some(latest) = member.state.latest_collectives.get(&key.communicator) else {
            return Attendance::Absent;
        };
        if latest.iter().all(|call| call.sequence < key.sequence) {
            return Attendance::Absent;
        }
        // A member that is so far ahead that its call is forgotten has made it.
        let Some(call) = latest.iter().find(|call| call.sequence == key.sequence) else {
            return Attendance::Present;
        };
        // Names are compared, not meanings: MPI does not match a blocking collective with a non-blocking one.
        let name = &member.process.names().get(call.name).text;
        if name != key.name {
            Attendance::Elsewhere(OtherCall::Function(name.clone()))
        } else if call.root != key.root && communicator.remote_members.is_empty() {
            Attendance::Elsewhere(OtherCall::Root(call.root))
        } else {
            Attendance::Present
        }
    }
}

/// What one member has done about a collective.
enum Attendance {
    Present,
    Absent,
    Elsewhere(OtherCall),
}
