//! Putting CUDA regions on the host's clock, once the device has passed them.
//!
//! A region is two timed events. Once they are complete, they get their times by their distance from an *anchor*: an
//! event on an idle stream, which has just been watched to complete.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use trace_core::LocalNs;

use super::driver::{Completion, Driver, PrimaryContext, Stream, TimedEvent};
use crate::api::device_work::Work;
use crate::api::region::Region;
use crate::session::TrackKey;
use crate::sys::time::monotonic_ns;

/// A region whose start has been recorded on a stream.
pub struct StreamRegion {
    pub region: Region,
    pub context: PrimaryContext,
    pub track: TrackKey,
    /// The host's time just before the start was recorded.
    pub earliest: LocalNs,
    pub start: TimedEvent,
}

/// A region whose end has been recorded on its stream too.
pub struct EndedRegion {
    pub begun: StreamRegion,
    pub end: TimedEvent,
}

impl EndedRegion {
    pub fn count_as_dropped(self) {
        self.begun.track.count_dropped(1);
    }
}

/// An idle stream of ours, and the event that is recorded on it.
struct Anchor {
    stream: Stream,
    event: TimedEvent,
}

/// Holds an anchor for each context.
#[derive(Default)]
pub struct Collector {
    anchors: HashMap<PrimaryContext, Anchor>,
}

impl Collector {
    /// Writes the regions that are complete into the trace, and returns the others.
    ///
    /// `patience` is how long to watch each anchor.
    pub fn collect(
        &mut self,
        driver: &Driver,
        regions: Vec<EndedRegion>,
        patience: Duration,
    ) -> Vec<EndedRegion> {
        let mut complete: HashMap<PrimaryContext, Vec<EndedRegion>> = HashMap::new();
        let mut waiting = Vec::new();
        for region in regions {
            let context = region.begun.context;
            let completion =
                if driver.is_alive(context) { driver.query_event(&region.end) } else { Completion::Failed };
            match completion {
                Completion::Complete => complete.entry(context).or_default().push(region),
                Completion::NotReady => waiting.push(region),
                Completion::Failed => region.count_as_dropped(),
            }
        }
        for (context, regions) in complete {
            let timed_anchor = driver.within(context, || {
                let anchor = self.anchor(driver, context)?;
                Some((anchor, anchor.complete_now(driver, patience)?))
            });
            let Some((anchor, anchor_ns)) = timed_anchor else {
                waiting.extend(regions);
                continue;
            };
            driver.within(context, || {
                for region in regions {
                    write_region(driver, region, &anchor.event, anchor_ns);
                }
                Some(())
            });
        }
        waiting
    }

    /// The anchor of `context`, which must be the current one.
    fn anchor(&mut self, driver: &Driver, context: PrimaryContext) -> Option<&Anchor> {
        Some(match self.anchors.entry(context) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Anchor { stream: driver.create_stream()?, event: driver.create_event()? })
            }
        })
    }
}

impl Anchor {
    /// Records the event again, watches it complete, and returns the host's time at which it did.
    fn complete_now(&self, driver: &Driver, patience: Duration) -> Option<LocalNs> {
        let began = Instant::now();
        let mut last_incomplete = monotonic_ns();
        driver.record_event(&self.event, &self.stream)?;
        loop {
            let asked = monotonic_ns();
            match driver.query_event(&self.event) {
                Completion::Complete => return Some(last_incomplete.midpoint(monotonic_ns())),
                Completion::NotReady if began.elapsed() < patience => last_incomplete = asked,
                Completion::NotReady | Completion::Failed => return None,
            }
        }
    }
}

/// Writes a complete region into the trace, given that `anchor` completed at `anchor_ns`, and frees its events.
fn write_region(
    driver: &Driver,
    EndedRegion { begun, end }: EndedRegion,
    anchor: &TimedEvent,
    anchor_ns: LocalNs,
) {
    if let Some(length) = driver.ns_between(&begun.start, &end)
        && let Some(since_end) = driver.ns_between(&end, anchor)
    {
        let start = anchor_ns.saturating_sub(since_end + length).max(begun.earliest);
        begun.track.record(&Work::new(begun.region, start, start + length, 0));
    } else {
        begun.track.count_dropped(1);
    }
    driver.destroy_event(begun.start);
    driver.destroy_event(end);
}
