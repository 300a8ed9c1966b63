//! How one process and its devices hold each other up.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_core::RunNs;

use super::kind::WaitKind;
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks, Wait};
use crate::base::pending_launches::PendingLaunches;
use crate::base::trie::Node;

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

/// A kernel or a copy.
pub struct DeviceWork {
    pub stream: TrackNumber,
    pub device: u32,
    pub path: Node,
    pub start: RunNs,
    pub end: RunNs,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WorkEnd {
    time: RunNs,
    stream: TrackNumber,
}

/// The streams of one process's devices.
#[derive(Default)]
pub struct Streams {
    pub launches: PendingLaunches<LaunchingCall>,
    /// The start of the latest call into a device's runtime. Before the first, the start of the process.
    pub latest_call: SyncPoint,
    /// The start of each piece of work that has begun, by its end. The first may have ended.
    begun: BTreeMap<WorkEnd, SyncPoint>,
    /// By device, the end of all that it has begun.
    busy_until: FxHashMap<u32, RunNs>,
}

impl Streams {
    /// Replays one piece of work. `launch` is the start of the call that launched it, if that is known.
    pub fn run_work(&mut self, tracks: &mut Tracks, work: &DeviceWork, launch: Option<SyncPoint>) {
        let DeviceWork { stream, device, path, start, end } = *work;
        let idle_since = self.busy_until.get(&device).copied();
        self.busy_until.insert(device, idle_since.map_or(end, |time| time.max(end)));
        if let Some(launch) = &launch {
            tracks.get_mut(launch.track).meets_others = true;
            // A device is not starved before its first work.
            if let Some(from) = idle_since
                && launch.time > from
            {
                let causes = tracks.history_before(launch, from);
                tracks.charge(
                    &Wait { kind: WaitKind::DeviceStarved, track: stream, path, from, cause: launch },
                    causes,
                );
            }
        }

        // The work could start after the latest of its launch, the work before it in its stream, and any other work.
        let other_work = self.last_end_by(tracks, start, 0);
        let launch = launch.or_else(|| self.stand_in_for_launch(other_work.as_ref()));
        let enabler = [launch, other_work].into_iter().flatten().max_by_key(|point| point.time);
        let lead_up = tracks.roles.lead_up_to(path);
        match enabler {
            Some(point) if Some(point.time) > tracks.get(stream).now => {
                tracks.follow(stream, &point, start, lead_up)
            }
            _ => tracks.stay(stream, start, lead_up),
        }
        let begun = tracks.point(stream, path);
        tracks.stay(stream, end, path);

        // Of the work that has ended by now, only the last can still matter.
        while self.begun.keys().nth(1).is_some_and(|second| second.time <= start) {
            self.begun.pop_first();
        }
        self.begun.insert(WorkEnd { time: end.max(begun.time), stream }, begun);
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
