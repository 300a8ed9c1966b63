//! Which other rank an MPI call waited for.
//!
//! A call's cues give it *dependencies*. When the call returns, each is resolved to the point on another track
//! that met it, and the call has waited for the latest of those.

use rustc_hash::FxHashMap;
use trace_core::{Role, RunNs};

use super::cues::{Dependency, Membership, MessageKey, MpiStep, OperationId};
use super::kind::WaitKind;
use super::progress::{Progress, ends_promptly_after};
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks};
use crate::base::bounded_map::BoundedMap;
use crate::base::readers::OwnProcess;
use crate::base::sync_events::SyncRole;

/// `MPI_Finalize` records no collective, and is one. This is its sequence number on the world's communicator.
const FINALIZE_SEQUENCE: u64 = u64::MAX;
/// A message or a collective has waited for a rank's return into MPI only from this long on. A transfer may take as long.
const SHORTEST_PROGRESS_WAIT_NS: u64 = 2_000_000;
/// The same for a one-sided call, which has no other kind of wait.
const SHORTEST_ONE_SIDED_WAIT_NS: u64 = 50_000;

/// Whose progress a dependency needs.
#[derive(Clone, Copy)]
enum Partner {
    Rank(u32),
    /// Any member of the communicator with this number.
    MemberOf(u32),
}

fn partner_of(dependency: Dependency) -> (WaitKind, Partner) {
    match dependency {
        Dependency::Send(message) | Dependency::ProbedSend(message) => {
            (WaitKind::LateSender, Partner::Rank(message.partner))
        }
        Dependency::PostedReceive(message) => (WaitKind::LateReceiver, Partner::Rank(message.partner)),
        Dependency::OtherMembers(id, _) => (WaitKind::Collective, Partner::MemberOf(id.communicator)),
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
    processes: &'a [OwnProcess<'a>],
    /// By communicator number.
    communicators: FxHashMap<u32, RankSet>,
    all_ranks: RankSet,
    /// By their lots.
    messages: BoundedMap<u64, OpenMessage>,
    collectives: BoundedMap<OperationId, OpenCollective>,
    /// By track, the dependencies of what its call has completed so far.
    dependencies: Vec<Vec<Dependency>>,
    pub progress: Progress,
    /// The receives that ended with no send before them.
    pub unexplained_receives: u64,
}

impl<'a> MpiModel<'a> {
    pub fn new(processes: &'a [OwnProcess<'a>], track_count: usize) -> Self {
        let mut communicators = FxHashMap::<u32, RankSet>::default();
        let mut all_ranks = RankSet::default();
        for OwnProcess { addresses: of_process, .. } in processes {
            for number in of_process.numbers() {
                communicators.entry(number).or_default().size += 1;
            }
            if of_process.numbers().next().is_some() {
                all_ranks.size += 1;
            }
        }
        Self {
            processes,
            communicators,
            all_ranks,
            messages: BoundedMap::default(),
            collectives: BoundedMap::default(),
            dependencies: vec![Vec::new(); track_count],
            progress: Progress::new(processes.len()),
            unexplained_receives: 0,
        }
    }

    /// Whether the call on `track` is known to depend on anything.
    pub fn has_dependencies(&self, track: TrackNumber) -> bool {
        !self.dependencies[track as usize].is_empty()
    }

    /// A thread of the process with this index enters `MPI_Finalize`.
    pub fn enter_finalize(&mut self, process_index: usize, start: &SyncPoint) {
        if let Some(communicator) = self.processes[process_index].addresses.world() {
            let operation = OperationId { communicator, sequence: FINALIZE_SEQUENCE };
            self.take_step(
                start,
                MpiStep::Arrives { operation, membership: Membership::Equal, blocks: true },
            );
        }
    }

    /// Takes a step of the call that began at `start`.
    #[inline]
    pub fn take_step(&mut self, start: &SyncPoint, step: MpiStep) {
        let dependency = match step {
            MpiStep::Sends { message, blocks, .. } => {
                self.messages.get_or_default(message.lot).sent = Some(start.clone());
                blocks.then_some(Dependency::PostedReceive(message))
            }
            MpiStep::Posts { message, is_probe } => {
                self.messages.get_or_default(message.lot).posted = Some(start.clone());
                is_probe.then_some(Dependency::ProbedSend(message))
            }
            MpiStep::Arrives { operation, membership, blocks } => {
                self.arrive(operation, membership, start);
                blocks.then_some(Dependency::OtherMembers(operation, membership))
            }
            MpiStep::Needs(dependency) => Some(dependency),
        };
        self.dependencies[start.track as usize].extend(dependency);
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
        for (kind, partner) in dependencies.iter().copied().map(partner_of) {
            let rank = if let Partner::Rank(rank) = partner { Some(rank) } else { last_to_return };
            let ending = rank
                .and_then(|rank| self.progress.return_that_ends(rank, from, time, SHORTEST_PROGRESS_WAIT_NS));
            let Some(ending) = ending else { continue };
            let is_partner = match partner {
                Partner::Rank(rank) => rank != state.rank,
                Partner::MemberOf(communicator) => {
                    self.processes[ending.process].addresses.numbers().any(|number| number == communicator)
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

    /// When the members of a communicator were last known to be in step.
    fn in_step_at(&self, communicator: u32) -> RunNs {
        let own = self.communicators.get(&communicator).map_or(0, |members| members.in_step_at);
        own.max(self.all_ranks.in_step_at)
    }

    /// A member comes to a collective operation at `point`.
    fn arrive(&mut self, id: OperationId, membership: Membership, point: &SyncPoint) {
        let in_step_at = self.in_step_at(id.communicator);
        let collective = self.collectives.get_or_default(id);
        collective.in_step_at.get_or_insert(in_step_at);
        collective.last_arrival = Some(point.clone());
        collective.arrived += 1;
        if membership == Membership::Root {
            collective.root_arrival = Some(point.clone());
        }
    }

    /// The point that met `dependency`, if it has come.
    fn resolve(&mut self, dependency: Dependency) -> Option<Resolution> {
        let (kind, id, point) = match dependency {
            Dependency::OtherMembers(id, membership) => return self.leave_collective(id, membership),
            Dependency::ProbedSend(id) => {
                (WaitKind::LateSender, id, self.messages.get(&id.lot)?.sent.clone())
            }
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
        Some(Resolution { kind, point: point?, in_step_at: self.in_step_at(id.communicator) })
    }

    /// One end is done with a message, and takes the other end's point. The message is forgotten once both are done.
    fn finish_end(
        &mut self,
        id: MessageKey,
        take_other_end: impl FnOnce(&mut OpenMessage) -> Option<SyncPoint>,
    ) -> Option<SyncPoint> {
        let message = self.messages.get_or_default(id.lot);
        let point = take_other_end(message);
        message.finished_ends += 1;
        if message.finished_ends == 2 {
            self.messages.remove(&id.lot);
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
