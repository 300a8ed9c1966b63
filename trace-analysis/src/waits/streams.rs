//! How one process and its devices hold each other up.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_core::RunNs;

use super::WaitKind;
use super::lanes::{Lanes, Point, Wait};
use crate::paths::Node;
use crate::recent::Launches;

/// A device's clock may put the end of work this long after the call that waited for it.
const SKEW_NS: RunNs = 10_000;

#[derive(Default)]
pub struct Streams {
    /// The start of each launching call, and its path.
    pub launches: Launches<(Point, Node)>,
    /// By its end and its lane, the start of each piece of work that has begun. The first may have ended.
    begun: BTreeMap<(RunNs, u32), Point>,
    /// By device, the end of all that it has begun.
    busy_until: FxHashMap<u32, RunNs>,
}

/// A kernel or a copy.
pub struct Work {
    pub lane: u32,
    pub device: u32,
    pub node: Node,
    pub start: RunNs,
    pub end: RunNs,
}

impl Streams {
    /// The end of the last work to end by `time`, or by `skew` after it.
    fn ended_by(&self, lanes: &mut Lanes, time: RunNs, skew: RunNs) -> Option<Point> {
        let (&(end, _), start) = self.begun.range(..=(time.saturating_add(skew), u32::MAX)).next_back()?;
        (start.time <= time).then(|| lanes.beyond(start, end.min(time)))
    }

    pub fn work(
        &mut self,
        lanes: &mut Lanes,
        Work { lane, device, node, start, end }: Work,
        launch: Option<Point>,
    ) {
        launch.iter().for_each(|launch| lanes.at(launch.lane).meets = true);
        // A device is not starved before its first work.
        let idle_since = self.busy_until.get(&device).copied();
        self.busy_until.insert(device, idle_since.map_or(end, |time| time.max(end)));
        if let Some((cause, from)) =
            launch.as_ref().zip(idle_since).filter(|(launch, from)| launch.time > *from)
        {
            let causes = lanes.during(cause, from);
            lanes.charge(&Wait { kind: WaitKind::DeviceStarved, lane, node, from, cause }, causes);
        }
        // It could start after the latest of its launch, the work before it in its stream, and any other work.
        let earlier = launch.into_iter().chain(self.ended_by(lanes, start, 0)).max_by_key(|point| point.time);
        let (free, before) = (lanes.at(lane).now, lanes.atlas.before(node));
        match earlier.filter(|point| Some(point.time) > free) {
            Some(point) => lanes.follow(lane, &point, start, before),
            None => _ = lanes.stay(lane, start, before),
        }
        let begun = lanes.point(lane, node);
        lanes.stay(lane, end, node);
        while self.begun.keys().nth(1).is_some_and(|&(time, _)| time <= start) {
            self.begun.pop_first();
        }
        self.begun.insert((end.max(begun.time), lane), begun);
    }

    /// A call that waits for the device has waited for the last work to end within it.
    pub fn leave(&self, lanes: &mut Lanes, call: &Point, time: RunNs) {
        if let Some(cause) = self.ended_by(lanes, time, SKEW_NS).filter(|cause| cause.time > call.time) {
            let wait = Wait {
                kind: WaitKind::HostWaiting,
                lane: call.lane,
                node: call.node,
                from: call.time,
                cause: &cause,
            };
            let causes = lanes.during(&cause, call.time);
            lanes.wait(&wait, causes);
        }
    }
}
