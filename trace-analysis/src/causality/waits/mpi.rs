//! Which other rank an MPI call waited for.
//!
//! A call's details give it *dependencies*. When the call returns, each is resolved to the point on another track
//! that met it, and the call has waited for the latest of those.

use rustc_hash::FxHashMap;
use trace_core::read::Process;
use trace_core::{Collective, Detail, Meaning, Role, RunNs};

use super::kind::WaitKind;
use super::progress::{Progress, ends_promptly_after};
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks};
use crate::base::bounded_map::BoundedMap;
use crate::base::sync_events::SyncRole;
use crate::comms::messages::{Addresses, MessageId};

/// `MPI_Finalize` records no collective, and is one. This is its sequence number on the world's communicator.
const FINALIZE_SEQUENCE: u64 = u64::MAX;
/// A message or a collective has waited for a rank's return into MPI only from this long on. A transfer may take as long.
const SHORTEST_PROGRESS_WAIT_NS: u64 = 2_000_000;
/// The same for a one-sided call, which has no other kind of wait.
const SHORTEST_ONE_SIDED_WAIT_NS: u64 = 50_000;

/// The MPI call that a thread is in.
pub struct MpiCall<'a> {
    /// The index of `process` in the run.
    pub process_index: usize,
    pub process: &'a Process,
    pub start: &'a SyncPoint,
    pub role: SyncRole,
}

impl MpiCall<'_> {
    fn request_key(&self, request: u64) -> RequestKey {
        let owner = if request == 0 { self.start.track as usize } else { self.process_index };
        RequestKey { owner, request }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RequestKey {
    /// The index of the request's process, or the number of a blocking receive's track.
    owner: usize,
    /// 0 for a blocking receive.
    request: u64,
}

/// One collective operation of the whole run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct OperationId {
    /// The communicator's number in the run.
    communicator: u32,
    sequence: u64,
}

/// What a member is to a collective operation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Membership {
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
#[derive(Clone, Copy)]
enum Dependency {
    /// A receive needs the message's send.
    Send(MessageId),
    /// A probe needs the message's send, and does not take the message.
    ProbedSend(MessageId),
    /// A send may need the posting of the message's receive.
    PostedReceive(MessageId),
    /// A member of a collective needs the others.
    OtherMembers(OperationId, Membership),
}

/// Whose progress a dependency needs.
#[derive(Clone, Copy)]
enum Partner {
    Rank(u32),
    /// Any member of the communicator with this number.
    MemberOf(u32),
}

impl Dependency {
    fn partner(self) -> (WaitKind, Partner) {
        match self {
            Self::Send(id) | Self::ProbedSend(id) => {
                (WaitKind::LateSender, Partner::Rank(id.envelope.source))
            }
            Self::PostedReceive(id) => (WaitKind::LateReceiver, Partner::Rank(id.envelope.destination)),
            Self::OtherMembers(id, _) => (WaitKind::Collective, Partner::MemberOf(id.communicator)),
        }
    }
}

/// The point that met a dependency.
struct Resolution {
    kind: WaitKind,
    point: SyncPoint,
    /// When the two tracks were last known to be in step.
    in_step_at: RunNs,
}

/// A message that is under way.
#[derive(Default)]
struct OpenMessage {
    sent: Option<SyncPoint>,
    posted: Option<SyncPoint>,
    /// How many of the message's two ends are done with it.
    finished_ends: u8,
}

/// A collective operation that is under way.
#[derive(Default)]
struct OpenCollective {
    last_arrival: Option<SyncPoint>,
    root_arrival: Option<SyncPoint>,
    /// When the members were last in step before this operation.
    in_step_at: Option<RunNs>,
    arrived: usize,
    left: usize,
}

/// The members of one communicator, or all ranks.
#[derive(Default)]
struct RankSet {
    /// How many of the members have a trace.
    size: usize,
    /// When the last member came to the latest operation that waits for all.
    in_step_at: RunNs,
}

/// All that is under way between the run's ranks.
pub struct MpiModel<'a> {
    /// By process.
    addresses: &'a [Addresses<'a>],
    /// By communicator number.
    communicators: FxHashMap<u32, RankSet>,
    all_ranks: RankSet,
    messages: BoundedMap<MessageId, OpenMessage>,
    collectives: BoundedMap<OperationId, OpenCollective>,
    requests: BoundedMap<RequestKey, Dependency>,
    /// By track, the dependencies of what its call has completed so far.
    dependencies: Vec<Vec<Dependency>>,
    pub progress: Progress,
    /// The receives that ended with no send before them.
    pub unexplained_receives: u64,
}

impl<'a> MpiModel<'a> {
    pub fn new(addresses: &'a [Addresses<'a>], track_count: usize) -> Self {
        let mut communicators = FxHashMap::<u32, RankSet>::default();
        let mut all_ranks = RankSet::default();
        for of_process in addresses {
            for number in of_process.numbers() {
                communicators.entry(number).or_default().size += 1;
            }
            if of_process.numbers().next().is_some() {
                all_ranks.size += 1;
            }
        }
        Self {
            addresses,
            communicators,
            all_ranks,
            messages: BoundedMap::default(),
            collectives: BoundedMap::default(),
            requests: BoundedMap::default(),
            dependencies: vec![Vec::new(); track_count],
            progress: Progress::default(),
            unexplained_receives: 0,
        }
    }

    /// Whether the call on `track` is known to depend on anything.
    pub fn has_dependencies(&self, track: TrackNumber) -> bool {
        !self.dependencies[track as usize].is_empty()
    }

    /// A thread of the process with this index enters `MPI_Finalize`.
    pub fn enter_finalize(&mut self, process_index: usize, start: &SyncPoint) {
        if let Some(communicator) = self.addresses[process_index].world() {
            let dependency = self.arrive(
                OperationId { communicator, sequence: FINALIZE_SEQUENCE },
                Membership::Equal,
                start,
            );
            self.depend(start.track, dependency);
        }
    }

    /// The probe on `track` has seen a message.
    pub fn probe(&mut self, track: TrackNumber, message: MessageId) {
        self.depend(track, Dependency::ProbedSend(message));
    }

    /// Takes a detail of `call`. `message` is the message that the detail begins, if any.
    pub fn add_detail(&mut self, call: &MpiCall, detail: Detail, message: Option<MessageId>) {
        let track = call.start.track;
        match (detail, message) {
            (Detail::Send { request, .. }, Some(id)) => {
                self.messages.get_or_default(id).sent = Some(call.start.clone());
                self.start(call, request, Dependency::PostedReceive(id));
            }
            (Detail::ReceivePosted { request, .. }, Some(id)) => {
                self.messages.get_or_default(id).posted = Some(call.start.clone());
                if call.role == SyncRole::MpiProbe {
                    self.probe(track, id);
                }
                self.requests.insert(call.request_key(request), Dependency::Send(id));
            }
            (Detail::Receive { request, .. }, _) => {
                let posted = self.requests.remove(&call.request_key(request));
                if let Some(dependency) = message.map(Dependency::Send).or(posted) {
                    self.depend(track, dependency);
                }
            }
            (Detail::RequestCompleted { request }, _) => {
                if let Some(dependency) = self.requests.remove(&call.request_key(request)) {
                    self.depend(track, dependency);
                }
            }
            (Detail::RequestCancelled { request } | Detail::ReceiveLetGo { request, .. }, _) => {
                self.requests.remove(&call.request_key(request));
            }
            (Detail::Collective { communicator, operation, root, request, sequence, .. }, _) => {
                let Some(communicator) = self.addresses[call.process_index].communicator(communicator) else {
                    return;
                };
                let is_intercommunicator = !communicator.definition.remote_members.is_empty();
                let meaning = call.process.names().get(operation).meaning;
                // Starting up is no waiting.
                if call.role == SyncRole::MpiInit {
                    return;
                }
                let membership = match usize::try_from(root) {
                    _ if needs_only_some_members(meaning) => Membership::Partial,
                    _ if is_intercommunicator || meaning.collective.is_none() => Membership::Loose,
                    Err(_) => Membership::Equal,
                    Ok(root) if communicator.definition.members.get(root) == Some(call.process.meta.rank) => {
                        Membership::Root
                    }
                    Ok(_) => Membership::NotRoot,
                };
                let id = OperationId { communicator: communicator.number, sequence };
                let dependency = self.arrive(id, membership, call.start);
                self.start(call, request, dependency);
            }
            _ => {}
        }
    }

    /// Charges the waits of the call that `track` leaves at `time`.
    pub fn leave(&mut self, tracks: &mut Tracks, track: TrackNumber, role: SyncRole, time: RunNs) {
        // The ranks start at different times, and are first in step here.
        if role == SyncRole::MpiInit {
            self.all_ranks.in_step_at = self.all_ranks.in_step_at.max(time);
        }
        let mut last_sender: Option<Resolution> = None;
        let mut last_member = None;
        let mut last_receiver = None;
        // The list is taken and put back, so that its allocation is used again.
        let mut dependencies = std::mem::take(&mut self.dependencies[track as usize]);
        for &dependency in &dependencies {
            let Some(resolution) = self.resolve(dependency) else { continue };
            let last = match resolution.kind {
                WaitKind::LateSender => &mut last_sender,
                WaitKind::LateReceiver => &mut last_receiver,
                _ => &mut last_member,
            };
            let point = &resolution.point;
            let could_be_awaited = match (dependency, tracks.get(track).now) {
                _ if point.track == track => false,
                (Dependency::OtherMembers(_, Membership::Partial), Some(from)) => {
                    ends_promptly_after(from, time, point.time)
                }
                _ => point.time <= time,
            };
            if could_be_awaited && last.as_ref().is_none_or(|last| last.point.time < point.time) {
                *last = Some(resolution);
            }
        }
        // A call that waits for several things waits for the last of each kind, in this order.
        for resolution in [&last_sender, &last_member, &last_receiver].into_iter().flatten() {
            tracks.wait_for(resolution.kind, track, &resolution.point, resolution.in_step_at);
        }
        self.wait_for_progress(tracks, track, &dependencies, time);
        dependencies.clear();
        self.dependencies[track as usize] = dependencies;
    }

    /// Charges the rest of a call that `track` leaves at `time`, if it has ended just after a partner's return into MPI.
    fn wait_for_progress(
        &self,
        tracks: &mut Tracks,
        track: TrackNumber,
        dependencies: &[Dependency],
        time: RunNs,
    ) {
        let state = tracks.get(track);
        let (Some(from), Some(call)) = (state.now, &state.call) else { return };
        if time.abs_diff(from) < SHORTEST_ONE_SIDED_WAIT_NS {
            return;
        }
        let last_to_return = self.progress.latest_other_than(state.rank);
        let mut found = None;
        if matches!(tracks.roles.paths.class(call.path).meaning.role, Role::OneSided | Role::WindowWait) {
            let ending = last_to_return.and_then(|rank| {
                self.progress.return_that_ends(rank, from, time, SHORTEST_ONE_SIDED_WAIT_NS)
            });
            found = ending.map(|ending| (WaitKind::OneSided, ending));
        }
        for (kind, partner) in dependencies.iter().map(|dependency| dependency.partner()) {
            let rank = if let Partner::Rank(rank) = partner { Some(rank) } else { last_to_return };
            let ending = rank
                .and_then(|rank| self.progress.return_that_ends(rank, from, time, SHORTEST_PROGRESS_WAIT_NS));
            let Some(ending) = ending else { continue };
            let is_partner = match partner {
                Partner::Rank(rank) => rank != state.rank,
                Partner::MemberOf(communicator) => {
                    self.addresses[ending.process].numbers().any(|number| number == communicator)
                }
            };
            if is_partner && found.is_none_or(|(_, earlier)| earlier.point.time < ending.point.time) {
                found = Some((kind, ending));
            }
        }
        if let Some((kind, ending)) = found {
            tracks.wait_for(kind, track, &ending.point, self.all_ranks.in_step_at);
        }
    }

    fn depend(&mut self, track: TrackNumber, dependency: Dependency) {
        self.dependencies[track as usize].push(dependency);
    }

    /// Starts an operation. A blocking one holds up this call, and any other the call that completes its request.
    fn start(&mut self, call: &MpiCall, request: u64, dependency: Dependency) {
        if request == 0 {
            self.depend(call.start.track, dependency);
        } else {
            self.requests.insert(call.request_key(request), dependency);
        }
    }

    /// When the members of a communicator were last known to be in step.
    fn in_step_at(&self, communicator: u32) -> RunNs {
        let own = self.communicators.get(&communicator).map_or(0, |members| members.in_step_at);
        own.max(self.all_ranks.in_step_at)
    }

    /// A member comes to a collective operation at `point`.
    fn arrive(&mut self, id: OperationId, membership: Membership, point: &SyncPoint) -> Dependency {
        let in_step_at = self.in_step_at(id.communicator);
        let collective = self.collectives.get_or_default(id);
        collective.in_step_at.get_or_insert(in_step_at);
        collective.last_arrival = Some(point.clone());
        collective.arrived += 1;
        if membership == Membership::Root {
            collective.root_arrival = Some(point.clone());
        }
        Dependency::OtherMembers(id, membership)
    }

    /// The point that met `dependency`, if it has come.
    fn resolve(&mut self, dependency: Dependency) -> Option<Resolution> {
        let (kind, id, point) = match dependency {
            Dependency::OtherMembers(id, membership) => return self.leave_collective(id, membership),
            Dependency::ProbedSend(id) => (WaitKind::LateSender, id, self.messages.get(&id)?.sent.clone()),
            Dependency::PostedReceive(id) => {
                (WaitKind::LateReceiver, id, self.finish_end(id, |message| message.posted.take()))
            }
            Dependency::Send(id) => {
                let sent = self.finish_end(id, |message| message.sent.take());
                if sent.is_none() {
                    self.unexplained_receives += 1;
                }
                (WaitKind::LateSender, id, sent)
            }
        };
        Some(Resolution { kind, point: point?, in_step_at: self.in_step_at(id.envelope.communicator) })
    }

    /// One end is done with a message, and takes the other end's point. The message is forgotten once both are done.
    fn finish_end(
        &mut self,
        id: MessageId,
        take_other_end: impl FnOnce(&mut OpenMessage) -> Option<SyncPoint>,
    ) -> Option<SyncPoint> {
        let message = self.messages.get_or_default(id);
        let point = take_other_end(message);
        message.finished_ends += 1;
        if message.finished_ends == 2 {
            self.messages.remove(&id);
        }
        point
    }

    /// A member is done with a collective operation, which is forgotten once all are.
    fn leave_collective(&mut self, id: OperationId, membership: Membership) -> Option<Resolution> {
        let collective = self.collectives.get_mut(&id)?;
        let members = self.communicators.get_mut(&id.communicator)?;
        // A member that leaves before all have come has needed only the root.
        let needed_only_root = membership == Membership::NotRoot && collective.arrived < members.size;
        let point =
            if needed_only_root { collective.root_arrival.clone() } else { collective.last_arrival.clone() };
        let in_step_at = collective.in_step_at.unwrap_or(0);
        collective.left += 1;
        if collective.left >= members.size {
            self.collectives.remove(&id);
        }
        let point = point?;
        if membership == Membership::Equal {
            members.in_step_at = members.in_step_at.max(point.time);
            if members.size >= self.all_ranks.size {
                self.all_ranks.in_step_at = self.all_ranks.in_step_at.max(point.time);
            }
        }
        Some(Resolution { kind: WaitKind::Collective, point, in_step_at })
    }
}

/// Whether each member of this collective needs only its neighbours or the ranks before it.
fn needs_only_some_members(meaning: Meaning) -> bool {
    matches!(meaning.collective, Some(Collective::Neighborhood | Collective::Scan | Collective::Exscan))
}
