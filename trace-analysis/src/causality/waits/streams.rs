//! How one process and its devices hold each other up.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use trace_core::read::Process;
use trace_core::{LocalNs, RunNs};

use super::groups::{GroupWaits, PartId};
use super::kind::WaitKind;
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks, Wait};
use crate::base::pending_launches::PendingLaunches;
use crate::base::periods::Periods;
use crate::base::scope::Window;
use crate::base::trie::Node;
use crate::training::Trainer;

/// A device's clock may put the end of work this long after the call that waited for it.
const MAX_SKEW_NS: RunNs = 10_000;
/// Work that is queued already starts within this time of the work before it.
const MAX_QUEUED_GAP_NS: RunNs = 10_000;

/// A call that has launched work.
#[derive(Clone)]
pub struct LaunchingCall {
    pub start: SyncPoint,
    /// The path on which the launch was recorded, which may be deeper than that of `start`.
    pub path: Node,
}

/// A kernel, a copy, or an operation of gloo's.
pub struct DeviceWork {
    pub id: PartId,
    pub stream: TrackNumber,
    /// `None` for gloo.
    pub device: Option<u32>,
    pub path: Node,
    pub start: RunNs,
    pub end: RunNs,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WorkEnd {
    time: RunNs,
    stream: TrackNumber,
}

/// A part of a collective that waits. That wait is charged at its end, by when the last member has been replayed.
struct WaitingPart {
    id: PartId,
    begun: SyncPoint,
    end: RunNs,
    is_on_device: bool,
}

/// The streams of one process's devices, and its tracks of gloo's operations.
pub struct Streams<'a> {
    process: &'a Process,
    main_thread: TrackNumber,
    pub launches: PendingLaunches<LaunchingCall>,
    /// The start of the latest call into a device's runtime. Before the first, the start of the process.
    pub latest_call: SyncPoint,
    /// The start of each piece of work that has begun, or the end of its wait, by its end. The first may have ended.
    begun: BTreeMap<WorkEnd, SyncPoint>,
    /// The same point of the latest operation on each of gloo's tracks.
    latest_of_gloo: FxHashMap<TrackNumber, SyncPoint>,
    /// A stream has at most one.
    waiting: Vec<WaitingPart>,
    /// The latest end of the parts that have waited.
    pub last_waited: Option<SyncPoint>,
    /// By device, the end of all that it has begun.
    busy_until: FxHashMap<u32, RunNs>,
    /// For each device that is a worker, the time in which it counts as starved. Its other idle time has other findings.
    starved: FxHashMap<u32, Periods>,
}

impl<'a> Streams<'a> {
    /// `workers` are the process's trainers, if they are its workers.
    pub fn new(process: &'a Process, main_thread: TrackNumber, workers: &[Trainer]) -> Self {
        Self {
            process,
            main_thread,
            launches: PendingLaunches::default(),
            latest_call: SyncPoint::default(),
            begun: BTreeMap::new(),
            latest_of_gloo: FxHashMap::default(),
            waiting: Vec::new(),
            last_waited: None,
            busy_until: FxHashMap::default(),
            starved: workers
                .iter()
                .filter_map(|trainer| Some((trainer.device?, trainer.starved())))
                .collect(),
        }
    }

    /// Replays one piece of work. `launch` is the start of the call that launched it, if that is known.
    pub fn run_work(
        &mut self,
        tracks: &mut Tracks,
        groups: &mut GroupWaits,
        work: &DeviceWork,
        mut launch: Option<SyncPoint>,
    ) {
        let DeviceWork { id, stream, device, path, start, end } = *work;
        self.end_waits(tracks, groups, |part| part.begun.track == stream);
        if let Some(launch) = &launch {
            tracks.get_mut(launch.track).meets_others = true;
        }
        let mut other_work = None;
        if let Some(device) = device {
            self.charge_starving(tracks, device, work, launch.as_ref());
            other_work = self.last_end_by(tracks, start, 0);
            launch = launch.or_else(|| self.stand_in_for_launch(other_work.as_ref()));
        }

        // The work could start after the latest of its launch, the work before it in its stream, and any other work.
        let enabler = [launch, other_work].into_iter().flatten().max_by_key(|point| point.time);
        let lead_up = tracks.roles.lead_up_to(path);
        match enabler {
            Some(point) if Some(point.time) > tracks.get(stream).now => {
                tracks.follow(stream, &point, start, lead_up)
            }
            _ => tracks.stay(stream, start, lead_up),
        }
        let begun = tracks.point(stream, path);
        if groups.arrive(id, &begun) {
            self.waiting.push(WaitingPart { id, begun: begun.clone(), end, is_on_device: device.is_some() });
        } else {
            tracks.stay(stream, end, path);
        }

        // Of the work that has ended by now, only the last can still matter.
        while self.begun.keys().nth(1).is_some_and(|second| second.time <= start) {
            self.begun.pop_first();
        }
        self.remember(begun, end, device.is_some());
    }

    /// Keeps the last point of some work that ends at `end`, for those that wait for it.
    fn remember(&mut self, point: SyncPoint, end: RunNs, is_on_device: bool) {
        if is_on_device {
            self.begun.insert(WorkEnd { time: end.max(point.time), stream: point.track }, point);
        } else {
            self.latest_of_gloo.insert(point.track, point);
        }
    }

    /// Charges the time for which a device has been idle, since `work` had not been launched.
    fn charge_starving(
        &mut self,
        tracks: &mut Tracks,
        device: u32,
        work: &DeviceWork,
        launch: Option<&SyncPoint>,
    ) {
        let idle_since = self.busy_until.get(&device).copied();
        self.busy_until.insert(device, idle_since.map_or(work.end, |time| time.max(work.end)));
        // A device is not starved before its first work.
        let (Some(idle_since), Some(launch)) = (idle_since, launch) else { return };
        let mut charge = |from: RunNs, to: RunNs| {
            if from < to {
                let cause = &SyncPoint { time: to, ..launch.clone() };
                let causes = tracks.history_before(cause, from);
                let kind = WaitKind::DeviceStarved;
                tracks.charge(&Wait { kind, track: work.stream, path: work.path, from, cause }, causes);
            }
        };
        let Some(starved) = self.starved.get(&device) else { return charge(idle_since, launch.time) };
        let [from, to] =
            [idle_since, launch.time.max(idle_since)].map(|time| self.process.local_from_run(time));
        let on_axis =
            |time: LocalNs| self.process.run_from_local(time).clamp(idle_since, launch.time.max(idle_since));
        for period in starved.within(Window { from, to }) {
            charge(on_axis(period.start), on_axis(period.end));
        }
    }

    /// Charges the waits of the parts that end by `time`, as far as a thread that waits for them can tell.
    #[inline]
    pub fn end_waits_by(&mut self, tracks: &mut Tracks, groups: &mut GroupWaits, time: RunNs) {
        if !self.waiting.is_empty() {
            self.end_waits(tracks, groups, |part| part.end <= time.saturating_add(MAX_SKEW_NS));
        }
    }

    fn end_waits(
        &mut self,
        tracks: &mut Tracks,
        groups: &mut GroupWaits,
        is_due: impl Fn(&WaitingPart) -> bool,
    ) {
        let due: Vec<WaitingPart> = self.waiting.extract_if(.., |part| is_due(part)).collect();
        for WaitingPart { id, begun, end, is_on_device } in due {
            // A device computes on its other streams, and a process that uses gloo on its main thread.
            let other_streams =
                self.begun.keys().map(|work| work.stream).filter(|&stream| stream != begun.track);
            let beside = if is_on_device {
                Vec::from_iter(BTreeSet::from_iter(other_streams))
            } else {
                vec![self.main_thread]
            };
            groups.wait(tracks, id, &begun, end, &beside);
            let released = tracks.point(begun.track, begun.path);
            self.remember(released, end, is_on_device);
            tracks.stay(begun.track, end, begun.path);
            if self.last_waited.as_ref().is_none_or(|last| last.time < end) {
                self.last_waited = Some(tracks.point(begun.track, begun.path));
            }
        }
    }

    /// Where the latest operation on one of gloo's tracks stands when it lets a thread go on at `time`.
    pub fn release_by_gloo(
        &mut self,
        tracks: &mut Tracks,
        groups: &mut GroupWaits,
        track: TrackNumber,
        time: RunNs,
    ) -> Option<SyncPoint> {
        self.end_waits(tracks, groups, |part| part.begun.track == track);
        let point = self.latest_of_gloo.get(&track).filter(|point| point.time <= time)?;
        Some(tracks.point_after(point, time))
    }

    /// Where the critical path leaves the host for work whose launch is unknown, unless that work was queued behind
    /// `other_work`. Without such a point, the path would begin on the stream, and lack all that the host did before.
    fn stand_in_for_launch(&self, other_work: Option<&SyncPoint>) -> Option<SyncPoint> {
        let was_idle =
            other_work.is_none_or(|end| self.latest_call.time > end.time.saturating_add(MAX_QUEUED_GAP_NS));
        was_idle.then(|| self.latest_call.clone())
    }

    /// A call that may wait for the device returns at `time`. It has waited for the last work to end within it.
    pub fn leave_waiting_call(&self, tracks: &mut Tracks, call: &SyncPoint, time: RunNs) {
        if let Some(cause) = self.last_end_by(tracks, time, MAX_SKEW_NS)
            && cause.time > call.time
        {
            let wait = Wait {
                kind: WaitKind::HostWaiting,
                track: call.track,
                path: call.path,
                from: call.time,
                cause: &cause,
            };
            let causes = tracks.history_before(&cause, call.time);
            tracks.wait(&wait, causes);
        }
    }

    /// The end of the last work to end by `time`, or by `skew_ns` after it.
    fn last_end_by(&self, tracks: &mut Tracks, time: RunNs, skew_ns: RunNs) -> Option<SyncPoint> {
        let limit = WorkEnd { time: time.saturating_add(skew_ns), stream: TrackNumber::MAX };
        let (end, start) = self.begun.range(..=limit).next_back()?;
        if start.time > time {
            return None;
        }
        Some(tracks.point_after(start, end.time.min(time)))
    }
}
