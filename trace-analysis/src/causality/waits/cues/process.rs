//! One process's synchronisation events as cues.

use rustc_hash::FxHashMap;
use trace_core::{Collective, Detail, Meaning};

use super::batch::Batch;
use super::cue::{Cue, Dependency, Membership, MessageKey, MpiStep, OperationId, Turn};
use super::lookahead::Lookahead;
use crate::base::bounded_map::BoundedMap;
use crate::base::readers::OwnProcess;
use crate::base::sync_events::{PathRoles, SyncEvent, SyncKind, SyncRole};
use crate::comms::messages::MessageId;

/// The call that a thread is in.
#[derive(Clone, Copy, Default)]
struct OpenCall {
    role: SyncRole,
    /// What its blocking receive needs.
    receive: Option<Dependency>,
}

/// A probe that has no dependency so far.
#[derive(Default)]
struct Probe {
    latest_detail: Option<Detail>,
}

pub struct ProcessCues<'a> {
    lookahead: Lookahead<'a>,
    open: OpenOperations<'a>,
}

/// What a process has begun and not ended.
struct OpenOperations<'a> {
    own: &'a OwnProcess<'a>,
    /// By track.
    calls: Vec<OpenCall>,
    /// By track.
    probes: FxHashMap<usize, Probe>,
    /// What the requests need.
    requests: BoundedMap<u64, Dependency>,
}

impl<'a> ProcessCues<'a> {
    pub fn new(own: &'a OwnProcess<'a>, lookahead: Lookahead<'a>) -> Self {
        let calls = vec![OpenCall::default(); own.process.tracks.len()];
        Self {
            lookahead,
            open: OpenOperations {
                own,
                calls,
                probes: FxHashMap::default(),
                requests: BoundedMap::default(),
            },
        }
    }

    /// Appends the cues for the events that come before `rival`. Returns the place of the next event, if there is one.
    /// It stops early once the batch is full with `most` cues.
    pub fn take_until(
        &mut self,
        rival: Turn,
        roles: &mut PathRoles,
        batch: &mut Batch,
        most: usize,
    ) -> Option<Turn> {
        let OwnProcess { index, process, .. } = *self.open.own;
        loop {
            let (event, message) = self.lookahead.peek(roles, 0)?;
            let run_time = process.run_from_local(event.time);
            let turn = Turn { time: run_time, comes_last: event.kind.comes_last(), process: index as u32 };
            if rival < turn || batch.is_full(most) {
                return Some(turn);
            }
            let SyncEvent { time, track, .. } = *event;
            let cue = |kind, spent_count| Cue {
                run_time,
                time,
                process: index as u32,
                track: track as u32,
                spent_count,
                kind,
            };
            let mut ends_probe = false;
            match event.kind {
                SyncKind::Enter { call } => self.open.enter(track, roles.facts(call).role),
                SyncKind::Leave { .. } => ends_probe = self.open.calls[track].role == SyncRole::MpiProbe,
                SyncKind::Detail(ref detail) => {
                    if let Some(step) = self.open.add_detail(track, detail, message) {
                        batch.cues.push(cue(SyncKind::Detail(step), 0));
                    }
                }
                _ => {}
            }
            if let Some(kind) = event.kind.without_detail() {
                batch.cues.push(cue(kind, event.spent.len() as u32));
                for &time in &event.spent {
                    batch.spent.push(time);
                }
            }
            self.lookahead.skip();
            if ends_probe && let Some(step) = self.probed_message(track, roles) {
                batch.cues.insert(batch.cues.len() - 1, cue(SyncKind::Detail(step), 0));
            }
        }
    }

    /// The probe that has just ended has waited for the message that its thread receives next.
    #[cold]
    fn probed_message(&mut self, track: usize, roles: &mut PathRoles) -> Option<MpiStep> {
        let posted = self.open.probes.remove(&track)?.latest_detail;
        let message = self.lookahead.probed_message(roles, track, posted)?;
        Some(MpiStep::Needs(Dependency::ProbedSend(MessageKey::at_receiver(message))))
    }
}

impl OpenOperations<'_> {
    #[inline]
    fn enter(&mut self, track: usize, role: SyncRole) {
        self.calls[track].role = role;
        if role == SyncRole::MpiProbe {
            self.probes.insert(track, Probe::default());
        }
    }

    /// What a detail means to the replay, if anything. `message` is the message that the detail begins.
    #[inline(always)]
    fn add_detail(&mut self, track: usize, detail: &Detail, message: &Option<MessageId>) -> Option<MpiStep> {
        let step = self.step_of(track, detail, message);
        if self.calls[track].role == SyncRole::MpiProbe {
            if step.is_some() {
                self.probes.remove(&track);
            } else if let Some(probe) = self.probes.get_mut(&track) {
                probe.latest_detail = Some(*detail);
            }
        }
        step
    }

    #[inline(always)]
    fn step_of(&mut self, track: usize, detail: &Detail, message: &Option<MessageId>) -> Option<MpiStep> {
        match *detail {
            Detail::Send { bytes, request, .. } => {
                let message = MessageKey::at_sender((*message)?);
                let blocks = self.start(request, Dependency::PostedReceive(message));
                Some(MpiStep::Sends { message, bytes, blocks })
            }
            Detail::ReceivePosted { request, .. } => {
                let message = MessageKey::at_receiver((*message)?);
                if self.start(request, Dependency::Send(message)) {
                    self.calls[track].receive = Some(Dependency::Send(message));
                }
                Some(MpiStep::Posts { message, is_probe: self.calls[track].role == SyncRole::MpiProbe })
            }
            Detail::Receive { request, .. } => {
                let posted = self.end(track, request);
                message.map(MessageKey::at_receiver).map(Dependency::Send).or(posted).map(MpiStep::Needs)
            }
            Detail::RequestCompleted { request } => self.end(track, request).map(MpiStep::Needs),
            Detail::RequestCancelled { request } | Detail::ReceiveLetGo { request, .. } => {
                self.end(track, request);
                None
            }
            // Starting up is no waiting.
            Detail::Collective { .. } if self.calls[track].role == SyncRole::MpiInit => None,
            Detail::Collective { communicator, operation, root, request, sequence, .. } => {
                let communicator = self.own.addresses.communicator(communicator)?;
                let members = &communicator.definition.members;
                let is_intercommunicator = !communicator.definition.remote_members.is_empty();
                let meaning = self.own.process.names().get(operation).meaning;
                let membership = match usize::try_from(root) {
                    _ if needs_only_some_members(meaning) => Membership::Partial,
                    _ if is_intercommunicator || meaning.collective.is_none() => Membership::Loose,
                    Err(_) => Membership::Equal,
                    Ok(root) if members.get(root) == Some(self.own.process.meta.rank) => Membership::Root,
                    Ok(_) => Membership::NotRoot,
                };
                let operation = OperationId { communicator: communicator.number, sequence };
                let blocks = self.start(request, Dependency::OtherMembers(operation, membership));
                Some(MpiStep::Arrives { operation, membership, blocks })
            }
            _ => None,
        }
    }

    /// Starts an operation, and says whether it blocks. Any other holds up the call that completes its request.
    #[inline]
    fn start(&mut self, request: u64, dependency: Dependency) -> bool {
        if request != 0 {
            self.requests.insert(request, dependency);
        }
        request == 0
    }

    /// Ends a request, or the blocking receive on `track`, and returns what it needed.
    #[inline]
    fn end(&mut self, track: usize, request: u64) -> Option<Dependency> {
        if request == 0 { self.calls[track].receive.take() } else { self.requests.remove(&request) }
    }
}

/// Whether each member of this collective needs only its neighbours or the ranks before it.
fn needs_only_some_members(meaning: Meaning) -> bool {
    matches!(meaning.collective, Some(Collective::Neighborhood | Collective::Scan | Collective::Exscan))
}
