//! Which other rank an MPI call waited for.

use rustc_hash::FxHashMap;
use trace_core::read::Process;
use trace_core::{Detail, RunNs};

use super::WaitKind;
use super::lanes::{Lanes, Point};
use crate::messages::{Addresses, Place};
use crate::recent::Recent;
use crate::steps::Role;

/// A communicator's number, and a collective's on it.
type Operation = (u32, u64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// Of an operation with no root.
    Equal,
    Root,
    /// Any but the root.
    Member,
}

/// What a call, or a request, cannot complete without.
#[derive(Clone, Copy)]
enum Need {
    Send(Place),
    /// The same, without taking the message.
    Sight(Place),
    Receive(Place),
    Others(Operation, Part),
}

#[derive(Default)]
struct Message {
    sent: Option<Point>,
    posted: Option<Point>,
    /// How many of its ends are done with it.
    ended: u8,
}

#[derive(Default)]
struct Meeting {
    last: Option<Point>,
    root: Option<Point>,
    /// When its members were last in step before it.
    together: Option<RunNs>,
    came: usize,
    left: usize,
}

#[derive(Default)]
struct Group {
    /// Its members that have a trace.
    size: usize,
    /// When the last of them came to its latest operation that waits for all.
    together: RunNs,
}

pub struct Mpi<'a> {
    addresses: &'a [Addresses<'a>],
    groups: FxHashMap<u32, Group>,
    /// When all ranks were last in step, and how many there are.
    world: Group,
    /// By process, the number of its job's communicator.
    worlds: Vec<Option<u32>>,
    messages: Recent<Place, Message>,
    meetings: Recent<Operation, Meeting>,
    /// By process and request, or for a blocking receive by lane and 0.
    requests: Recent<(usize, u64), Need>,
    /// By lane, what its call has completed so far.
    needs: Vec<Vec<Need>>,
    /// Receives that ended with no send before them.
    pub unexplained: u64,
}

impl<'a> Mpi<'a> {
    pub fn new(addresses: &'a [Addresses<'a>], lanes: usize) -> Self {
        let (mut groups, mut world) = (FxHashMap::<u32, Group>::default(), Group::default());
        for addresses in addresses {
            addresses.numbers().for_each(|number| groups.entry(number).or_default().size += 1);
            world.size += usize::from(addresses.numbers().next().is_some());
        }
        let (messages, meetings, requests) = Default::default();
        let (worlds, needs) = (addresses.iter().map(Addresses::widest).collect(), vec![Vec::new(); lanes]);
        Self { addresses, groups, world, worlds, messages, meetings, requests, needs, unexplained: 0 }
    }

    fn together(&self, communicator: u32) -> RunNs {
        self.groups.get(&communicator).map_or(0, |group| group.together).max(self.world.together)
    }

    fn arrive(&mut self, operation: Operation, part: Part, point: &Point) -> Need {
        let together = self.together(operation.0);
        let meeting = self.meetings.or_default(operation);
        meeting.together.get_or_insert(together);
        (meeting.last, meeting.came) = (Some(point.clone()), meeting.came + 1);
        if part == Part::Root {
            meeting.root = Some(point.clone());
        }
        Need::Others(operation, part)
    }

    /// `MPI_Finalize` records no collective, and is one.
    pub fn finalize(&mut self, process: usize, point: &Point) {
        if let Some(world) = self.worlds[process] {
            let need = self.arrive((world, u64::MAX), Part::Equal, point);
            self.needs[point.lane as usize].push(need);
        }
    }

    pub fn probe(&mut self, lane: u32, place: Place) {
        self.needs[lane as usize].push(Need::Sight(place));
    }

    /// Whether the call on `lane` is known to depend on anything.
    pub fn has_needs(&self, lane: u32) -> bool {
        !self.needs[lane as usize].is_empty()
    }

    /// Takes a detail of the call that began at `call`.
    pub fn detail(
        &mut self,
        of: (usize, &Process),
        call: &Point,
        role: Role,
        detail: Detail,
        place: Option<Place>,
    ) {
        let ((index, process), lane) = (of, call.lane as usize);
        let key = |request| (if request == 0 { lane } else { index }, request);
        let (need, request) = match (detail, place) {
            (Detail::Send { request, .. }, Some(place)) => {
                self.messages.or_default(place).sent = Some(call.clone());
                (Need::Receive(place), request)
            }
            (Detail::ReceivePosted { request, .. }, Some(place)) => {
                self.messages.or_default(place).posted = Some(call.clone());
                self.needs[lane].extend((role == Role::Probe).then_some(Need::Sight(place)));
                return self.requests.insert(key(request), Need::Send(place));
            }
            (Detail::Receive { request, .. }, _) => {
                let posted = self.requests.remove(&key(request));
                return self.needs[lane].extend(place.map(Need::Send).or(posted));
            }
            (Detail::RequestCompleted { request }, _) => {
                return self.needs[lane].extend(self.requests.remove(&key(request)));
            }
            (Detail::RequestCancelled { request }, _) => {
                self.requests.remove(&key(request));
                return;
            }
            (Detail::Collective { communicator, operation, root, request, sequence, .. }, _) => {
                let Some((number, communicator)) = self.addresses[index].communicator(communicator) else {
                    return;
                };
                let name = process.names().get(operation).text.to_ascii_lowercase();
                // Starting up is no waiting. In the others, the trace does not say whom each member needs.
                if role == Role::Init
                    || name.contains("neighbor")
                    || name.contains("scan")
                    || !communicator.remote_members.is_empty()
                {
                    return;
                }
                let part = match usize::try_from(root).map(|root| communicator.members.get(root)) {
                    Ok(Some(&root)) if root == process.meta.rank => Part::Root,
                    Ok(_) => Part::Member,
                    Err(_) => Part::Equal,
                };
                (self.arrive((number, sequence), part, call), request)
            }
            _ => return,
        };
        if request == 0 { self.needs[lane].push(need) } else { self.requests.insert(key(request), need) }
    }

    /// The point that `need` was met by, if it has come, and when both were last known to be in step.
    fn resolve(&mut self, need: Need) -> Option<(WaitKind, Point, RunNs)> {
        match need {
            Need::Sight(place) => {
                let sent = self.messages.get(&place)?.sent.clone()?;
                Some((WaitKind::LateSender, sent, self.together(place.0.communicator)))
            }
            Need::Send(place) | Need::Receive(place) => {
                let message = self.messages.or_default(place);
                let (kind, point) = match need {
                    Need::Send(_) => (WaitKind::LateSender, message.sent.take()),
                    _ => (WaitKind::LateReceiver, message.posted.take()),
                };
                message.ended += 1;
                if message.ended == 2 {
                    self.messages.remove(&place);
                }
                self.unexplained += u64::from(kind == WaitKind::LateSender && point.is_none());
                Some((kind, point?, self.together(place.0.communicator)))
            }
            Need::Others(operation, part) => {
                let (meeting, group) =
                    (self.meetings.get_mut(&operation)?, self.groups.get_mut(&operation.0)?);
                // One that leaves before all have come has needed only the root.
                let point = if part == Part::Member && meeting.came < group.size {
                    &meeting.root
                } else {
                    &meeting.last
                }
                .clone();
                let together = meeting.together.unwrap_or(0);
                meeting.left += 1;
                if meeting.left >= group.size {
                    self.meetings.remove(&operation);
                }
                let point = point?;
                if part == Part::Equal {
                    group.together = group.together.max(point.time);
                    if group.size >= self.world.size {
                        self.world.together = self.world.together.max(point.time);
                    }
                }
                Some((WaitKind::Collective, point, together))
            }
        }
    }

    /// Charges the waits of the call that `lane` leaves at `time`.
    pub fn leave(&mut self, lanes: &mut Lanes, lane: u32, role: Role, time: RunNs) {
        // The ranks start at different times, and are first in step here.
        if role == Role::Init {
            self.world.together = self.world.together.max(time);
        }
        let mut needs = std::mem::take(&mut self.needs[lane as usize]);
        // A call that waits for several things waits for the last of each kind, in this order.
        const KINDS: [WaitKind; 3] = [WaitKind::LateSender, WaitKind::Collective, WaitKind::LateReceiver];
        let mut last: [Option<(Point, RunNs)>; 3] = Default::default();
        for (kind, point, together) in needs.drain(..).filter_map(|need| self.resolve(need)) {
            let slot = &mut last[KINDS.iter().position(|&known| known == kind).unwrap_or(0)];
            if point.lane != lane
                && point.time <= time
                && slot.as_ref().is_none_or(|last| last.0.time < point.time)
            {
                *slot = Some((point, together));
            }
        }
        self.needs[lane as usize] = needs;
        for (kind, last) in KINDS.into_iter().zip(last) {
            last.into_iter().for_each(|(point, together)| lanes.wait_for(kind, lane, &point, together));
        }
    }
}
