//! The collectives of NCCL's and gloo's that do not finish, and the members that keep them from it.
//!
//! A member is absent only by the evidence of calls that have been enqueued. An imported trace has only finished
//! collectives, and each rank's profile ends where it likes, so there only calls that differ are told of.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use trace_core::meta::{Communicator, Members};
use trace_core::read::{Process, Run};
use trace_core::{Paradigm, RunNs};

use super::end_state::{EndState, is_just_launched};
use super::group_calls::{GroupCall, Member};
use super::result::{AbsentMembers, GroupWait, MemberState, OtherCall, Substitute};

/// A member that has a trace.
struct Traced<'a> {
    /// The index of the member's process in the run.
    index: usize,
    process: &'a Process,
    calls: Member<'a>,
}

/// One communicator, across processes.
struct Group<'a> {
    definition: &'a Communicator,
    /// By rank in the communicator.
    members: Vec<Option<Traced<'a>>>,
}

/// What the members have done about one collective. Each is given by its rank in the communicator.
#[derive(Default)]
struct Attendance {
    present: Vec<usize>,
    absent: Vec<usize>,
    elsewhere: BTreeMap<OtherCall, Vec<usize>>,
}

/// A collective at which some member stands.
struct Halt<'a> {
    call: GroupCall<'a>,
    attendance: Attendance,
}

/// The waits. `end_states` are by process, and `now` is the present if the run is going on.
pub fn find(run: &Run, end_states: &[EndState], now: Option<RunNs>) -> Vec<GroupWait> {
    let groups = groups_of(run);
    let halts: Vec<Vec<Halt>> = groups.iter().map(|group| group.halts(now)).collect();
    // For each process, a collective in which it waits for another member, with the index of that one's group.
    let mut waiting_in = BTreeMap::new();
    for (group_index, (group, halts)) in groups.iter().zip(&halts).enumerate() {
        for halt in halts.iter().filter(|halt| halt.attendance.lacks_any()) {
            for (member, _) in group.still_in(halt) {
                waiting_in.entry(member.index).or_insert((group_index, halt.call.operation));
            }
        }
    }
    let mut waits = Vec::new();
    for (group_index, (group, halts)) in groups.iter().zip(&halts).enumerate() {
        let state_of = |member: &Traced| match waiting_in.get(&member.index) {
            Some(&(other, operation)) if other != group_index => MemberState::InCollective {
                operation: operation.into(),
                group: groups[other].definition.name.clone(),
            },
            _ => member.whereabouts(&end_states[member.index]),
        };
        waits.extend(halts.iter().map(|halt| group.describe(halt, state_of)));
    }
    waits.sort_by_key(|wait| (!wait.has_cause(), wait.since));
    waits
}

fn groups_of(run: &Run) -> Vec<Group<'_>> {
    let by_process: Vec<Vec<Member>> = run.processes().par_iter().map(Member::all_of).collect();
    let mut groups = BTreeMap::<(u64, &Members), Group>::new();
    for (index, (process, members)) in run.processes().iter().zip(by_process).enumerate() {
        for calls in members {
            let definition = calls.communicator;
            let place = match process.places.get(&definition.id) {
                Some(&place) => Some(place as usize),
                None => definition.members.iter().position(|rank| rank == process.meta.rank),
            };
            let new_group =
                || Group { definition, members: definition.members.iter().map(|_| None).collect() };
            let group = groups.entry((definition.key, &definition.members)).or_insert_with(new_group);
            if let Some(slot) = place.and_then(|place| group.members.get_mut(place)) {
                *slot = Some(Traced { index, process, calls });
            }
        }
    }
    groups.into_values().collect()
}

impl Attendance {
    fn lacks_any(&self) -> bool {
        !self.absent.is_empty() || !self.elsewhere.is_empty()
    }
}

impl<'a> Traced<'a> {
    /// The calls that the member may be stuck in, in order.
    fn open_calls(&self, now: Option<RunNs>) -> &[GroupCall<'a>] {
        // A cut parts calls from their intervals.
        if self.process.has_ended_well() || self.process.meta.is_piece() {
            return &[];
        }
        let calls = &self.calls.unfinished;
        &calls[..calls.partition_point(|call| !is_just_launched(self.process, call.time, now))]
    }

    /// Whether the member's collectives get intervals when they finish.
    fn sees_kernels(&self) -> bool {
        self.process.names().has_paradigm(Paradigm::Cuda) && !self.process.lacks_device_work
    }

    fn whereabouts(&self, end_state: &EndState) -> MemberState {
        if self.process.finished {
            return MemberState::Exited;
        }
        // A process's first track is its main thread.
        let track = self.calls.last_thread.unwrap_or(0);
        let thread = end_state.threads.iter().find(|thread| thread.track == track);
        let stack = thread.map(|thread| thread.stack.clone()).unwrap_or_default();
        if self.process.running { MemberState::Running(stack) } else { MemberState::LastSeen(stack) }
    }
}

impl<'a> Group<'a> {
    fn traced(&self) -> impl Iterator<Item = &Traced<'a>> {
        self.members.iter().flatten()
    }

    /// The collectives at which the group's members stand.
    fn halts(&self, now: Option<RunNs>) -> Vec<Halt<'a>> {
        if let Some(mismatch) = self.finished_mismatch() {
            return vec![mismatch];
        }
        let mut halts = Vec::<Halt>::new();
        let mut attended = BTreeSet::new();
        for member in self.traced() {
            for call in member.open_calls(now) {
                if attended.contains(&call.sequence) {
                    continue;
                }
                if !halts.iter().any(|halt| is_same_call(&halt.call, call)) {
                    let attendance = self.attendance(member, call);
                    if !attendance.lacks_any() {
                        attended.insert(call.sequence);
                        continue;
                    }
                    halts.push(Halt { call: *call, attendance });
                }
                break;
            }
        }
        if halts.is_empty() {
            return self.halt_with_no_cause(now).into_iter().collect();
        }
        without_mirror_images(halts)
    }

    /// The first remembered collective that members have finished as different calls, as most have called it.
    fn finished_mismatch(&self) -> Option<Halt<'a>> {
        let first = self.traced().next()?;
        let differs = |call: &&GroupCall| {
            let mut others = self.traced().filter_map(|member| member.calls.finished.get(&call.sequence));
            others.any(|other| !is_same_call(other, call))
        };
        let sequence = first.calls.finished.values().find(differs)?.sequence;
        let mut halts = Vec::<Halt>::new();
        for member in self.traced() {
            if let Some(call) = member.calls.finished.get(&sequence)
                && !halts.iter().any(|halt| is_same_call(&halt.call, call))
            {
                halts.push(Halt {
                    call: *call,
                    attendance: Attendance { absent: Vec::new(), ..self.attendance(member, call) },
                });
            }
        }
        without_mirror_images(halts).into_iter().next()
    }

    /// A collective that every member has called, and that some member has not finished.
    fn halt_with_no_cause(&self, now: Option<RunNs>) -> Option<Halt<'a>> {
        let seeing = self.traced().filter(|member| member.sees_kernels());
        let first_calls = seeing.filter_map(|member| Some((member, member.open_calls(now).first()?)));
        let (member, call) =
            first_calls.min_by_key(|(member, call)| member.process.run_from_local(call.time))?;
        Some(Halt { call: *call, attendance: self.attendance(member, call) })
    }

    /// What each member has done about a call of `caller`'s.
    fn attendance(&self, caller: &Traced, call: &GroupCall) -> Attendance {
        let mut attendance = Attendance::default();
        for (place, member) in self.members.iter().enumerate() {
            let Some(Traced { calls, .. }) = member else {
                attendance.absent.push(place);
                continue;
            };
            let in_its_place = match calls.call_at(call.sequence) {
                Some(other) => Some(other),
                None if calls.has_come_to(call) => Some(call),
                // Where each operation is counted apart, another call has another sequence.
                None => calls.unfinished.last().filter(|last| !caller.calls.has_come_to(last)),
            };
            let list = match in_its_place {
                None => &mut attendance.absent,
                Some(other) if is_same_call(other, call) => &mut attendance.present,
                Some(other) if other.operation == call.operation => {
                    attendance.elsewhere.entry(OtherCall::Root(other.root)).or_default()
                }
                Some(other) => {
                    attendance.elsewhere.entry(OtherCall::Function(other.operation.into())).or_default()
                }
            };
            list.push(place);
        }
        attendance
    }

    /// The members that have called a collective and not finished it, each with its own call.
    fn still_in(&self, halt: &Halt) -> impl Iterator<Item = (&Traced<'a>, &GroupCall<'a>)> {
        let present = halt.attendance.present.iter().filter_map(|&place| self.members[place].as_ref());
        present.filter_map(|member| Some((member, member.calls.unfinished_call_at(halt.call.sequence)?)))
    }

    fn describe(&self, halt: &Halt, state_of: impl Fn(&Traced) -> MemberState) -> GroupWait {
        let world_ranks = &self.definition.members.to_vec();
        let distinct = BTreeSet::from_iter(world_ranks);
        let has_world_ranks =
            distinct.len() == world_ranks.len() && !distinct.contains(&Communicator::UNKNOWN_MEMBER);
        let numbers = |places: &[usize]| {
            let number = |&place: &usize| if has_world_ranks { world_ranks[place] } else { place as u32 };
            let mut numbers: Vec<u32> = places.iter().map(number).collect();
            numbers.sort_unstable();
            numbers
        };
        let Attendance { present, absent, elsewhere } = &halt.attendance;
        let mut absent_by_state = BTreeMap::<MemberState, Vec<usize>>::new();
        for &place in absent {
            let state = self.members[place].as_ref().map_or(MemberState::NoTrace, &state_of);
            absent_by_state.entry(state).or_default().push(place);
        }
        let start_of = |(member, call): (&Traced, &GroupCall)| member.process.run_from_local(call.time);
        let calls =
            self.traced().filter_map(|member| Some((member, member.calls.call_at(halt.call.sequence)?)));
        GroupWait {
            group: self.definition.name.clone(),
            operation: halt.call.operation.into(),
            sequence: halt.call.sequence,
            has_world_ranks,
            callers: numbers(present),
            absent: absent_by_state
                .into_iter()
                .map(|(state, places)| AbsentMembers { members: numbers(&places), state })
                .collect(),
            substitutes: elsewhere
                .iter()
                .map(|(call, places)| Substitute { ranks: numbers(places), call: call.clone() })
                .collect(),
            since: calls.map(start_of).min().unwrap_or(0),
        }
    }
}

/// Whether two members mean the same collective. An import may know no root.
fn is_same_call(one: &GroupCall, other: &GroupCall) -> bool {
    let has_same_root = one.root == other.root || one.root < 0 || other.root < 0;
    one.sequence == other.sequence && one.operation == other.operation && has_same_root
}

/// Members that call different collectives each find the others astray. This keeps only what most members have called.
fn without_mirror_images(mut halts: Vec<Halt>) -> Vec<Halt> {
    halts.sort_by_key(|halt| Reverse(halt.attendance.present.len()));
    let mut astray = BTreeSet::new();
    let mut kept = Vec::new();
    for halt in halts {
        if !halt.attendance.present.iter().all(|place| astray.contains(place)) {
            astray.extend(halt.attendance.elsewhere.values().flatten().copied());
            kept.push(halt);
        }
    }
    kept
}
