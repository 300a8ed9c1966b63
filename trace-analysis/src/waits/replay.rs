//! Going through the steps of all processes in the order of their times.
//!
//! A call's waits are charged when it returns. By then all that it waited for has been replayed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use trace_core::read::{Process, Run};
use trace_core::{Category, LocalNs, RunNs, TrackKind};

use super::lanes::{Lanes, Point};
use super::mpi::Mpi;
use super::overlay::Notes;
use super::streams::{Streams, Work};
use super::teams::Teams;
use crate::messages::Addresses;
use crate::paths::ROOT;
use crate::scope::Scope;
use crate::steps::{NumberedSteps, Role, Step, Steps, What};

/// All processes together read this many steps ahead at most, unless that leaves one fewer than the second.
const AHEAD: [usize; 2] = [1 << 21, 1 << 10];

/// What the replay learns about a process, besides its waits.
#[derive(Clone, Copy, Default)]
pub struct Life {
    /// The lane that started MPI, and when that call returned.
    pub started: Option<(u32, RunNs)>,
    /// When it called `MPI_Finalize`.
    pub ended: Option<RunNs>,
}

pub struct Replayed<'a> {
    pub lanes: Lanes<'a>,
    pub lives: Vec<Life>,
    /// The run's last moment, if it has any.
    pub last: Option<Point>,
    pub unexplained: u64,
}

struct Player<'a> {
    index: usize,
    process: &'a Process,
    steps: NumberedSteps<'a>,
    /// That of its first track.
    first_lane: u32,
    /// The scope's first and last time.
    limits: [RunNs; 2],
    life: Life,
    teams: Teams,
    streams: Streams,
}

pub fn replay<'a>(run: &'a Run, scope: &'a Scope, notes: Option<Notes>) -> Replayed<'a> {
    let (addresses, mut lanes) = (Addresses::of(run), Lanes::new(run, &scope.ranks, notes));
    let mut mpi = Mpi::new(&addresses, lanes.all.len());
    let most_ahead = (AHEAD[0] / run.processes().len().max(1)).max(AHEAD[1]);
    let limits = [scope.from.unwrap_or(0), scope.to.unwrap_or(RunNs::MAX)];
    let (mut players, mut first_lane, mut order) = (Vec::new(), 0, BinaryHeap::new());
    for (index, process) in run.processes().iter().enumerate() {
        let steps = Steps::new(process, scope.any_window(process), 0);
        let steps = NumberedSteps::new(steps, index, &addresses[index], most_ahead);
        let (life, teams, streams) = Default::default();
        players.push(Player { index, process, steps, first_lane, limits, life, teams, streams });
        first_lane += process.tracks.len() as u32;
        // A process is not read before its time comes.
        order.extend(
            process.extent().map(|(start, _)| Reverse((process.run_from_local(start), false, index))),
        );
    }
    let mut last: Option<Point> = None;
    while let Some(Reverse((_, _, index))) = order.pop() {
        let player = &mut players[index];
        while let Some(step) = player.steps.peek(&mut lanes.atlas, 0) {
            let key = Reverse((player.process.run_from_local(step.time), step.comes_last(), index));
            if order.peek().is_some_and(|other| *other > key) {
                order.push(key);
                break;
            }
            let Some(step) = player.steps.next(&mut lanes.atlas) else { break };
            let end = player.play(&mut lanes, &mut mpi, &step);
            // A thread that never meets another, such as a profiler's own, sets the length of nothing else.
            let key = |point: &Point| (lanes.all[point.lane as usize].meets, point.time);
            if end.as_ref().map(key) > last.as_ref().map(key) {
                last = end;
            }
        }
    }
    let lives = players.iter().map(|player| player.life).collect();
    Replayed { unexplained: mpi.unexplained, lanes, lives, last }
}

impl Player<'_> {
    fn time(&self, local: LocalNs) -> RunNs {
        self.process.run_from_local(local).min(self.limits[1]).max(self.limits[0])
    }

    /// Returns a point at which the run may end.
    fn play(&mut self, lanes: &mut Lanes, mpi: &mut Mpi, step: &Step) -> Option<Point> {
        let (lane, time) = (self.first_lane + step.track as u32, self.time(step.time));
        let track = &self.process.tracks[step.track];
        if track.is_nested() && lanes.at(lane).now.is_none() {
            lanes.at(lane).now = track.extent().map(|(start, _)| self.time(start));
        }
        let is_counting = self.life.ended.is_none();
        match step.what {
            What::Enter { call } => {
                lanes.work(lane, time, &step.spent, call, is_counting);
                let (point, facts) = (lanes.point(lane, call), lanes.atlas.facts(call));
                match facts.role {
                    Role::Barrier => self.teams.arrive(facts.team, &point),
                    Role::Finalize => {
                        self.life.ended = Some(time);
                        mpi.finalize(self.index, &point);
                    }
                    _ => {}
                }
                let own = lanes.at(lane);
                (own.call, own.posted) = (Some(point), None);
                // NCCL's watchdog only asks after events.
                own.meets |= facts.role != Role::DeviceCall;
            }
            What::Detail { detail, place } => {
                lanes.at(lane).posted = Some(detail);
                let call = lanes.all[lane as usize].call.as_ref()?;
                mpi.detail(
                    (self.index, self.process),
                    call,
                    lanes.atlas.facts(call.node).role,
                    detail,
                    place,
                );
            }
            What::Launch { link, call } => {
                self.streams.launches.add(link, (lanes.at(lane).call.clone()?, call))
            }
            What::Leave { has_returned } => self.leave(lanes, mpi, step.track, time, has_returned)?,
            What::Fork { region } => {
                let facts = lanes.atlas.facts(region);
                let is_outermost = lanes.atlas.paths.parent(region) == ROOT;
                lanes.at(lane).is_worker |=
                    step.track > 0 && is_outermost && self.teams.is_running(facts.team);
                lanes.work(lane, time, &step.spent, region, is_counting);
                self.teams.fork(lanes, lane, region, time);
                lanes.at(lane).meets = true;
            }
            What::Join { region } => {
                lanes.work(lane, time, &step.spent, ROOT, is_counting);
                self.teams.join(lanes.atlas.facts(region).team);
            }
            What::End { .. } => {
                if let Some(call) = lanes.at(lane).call.take() {
                    lanes.stay(lane, time, call.node);
                }
                lanes.work(lane, time, &step.spent, ROOT, is_counting);
                return Some(lanes.point(lane, ROOT));
            }
            What::Work { span, link } => {
                let (launch, path) = self.streams.launches.find(link).unzip();
                let category = self.process.names().category(span.name);
                if track.meta.kind == TrackKind::Device
                    && matches!(category, Category::Kernel | Category::Copy)
                {
                    let node =
                        self.steps.steps.work(&mut lanes.atlas, path.unwrap_or(ROOT), step.track, span.name);
                    let work =
                        Work { lane, device: track.meta.device, node, start: time, end: self.time(span.end) };
                    self.streams.work(lanes, work, launch);
                    lanes.at(lane).meets = true;
                    return Some(lanes.point(lane, node));
                }
            }
        }
        None
    }

    fn leave(
        &mut self,
        lanes: &mut Lanes,
        mpi: &mut Mpi,
        track: usize,
        time: RunNs,
        has_returned: bool,
    ) -> Option<()> {
        let lane = self.first_lane + track as u32;
        let call = lanes.at(lane).call.clone()?;
        let facts = lanes.atlas.facts(call.node);
        match facts.role {
            Role::Barrier => self.teams.leave(lanes, lane, facts.team, has_returned),
            Role::DeviceWait => self.streams.leave(lanes, &call, time),
            Role::Probe if !mpi.has_needs(lane) => {
                let seen = self.steps.probed(&mut lanes.atlas, track, lanes.all[lane as usize].posted.take());
                seen.into_iter().for_each(|place| mpi.probe(lane, place));
            }
            _ => {}
        }
        mpi.leave(lanes, lane, facts.role, time);
        lanes.stay(lane, time, call.node);
        lanes.at(lane).call = None;
        if facts.role == Role::Init {
            self.life.started = Some((lane, time));
            (self.first_lane..).zip(&self.process.tracks).for_each(|(lane, _)| lanes.at(lane).useful_ns = 0);
        } else if matches!(facts.role, Role::DeviceWait | Role::DeviceCall) && self.life.ended.is_none() {
            // To MPI and OpenMP, a rank that drives its device is working.
            lanes.at(lane).useful_ns += super::ledger::between(call.time, time);
        }
        Some(())
    }
}
