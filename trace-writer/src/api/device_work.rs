//! Recording work that no thread's own stack can hold: on a device.

use trace_core::format::ring::Slot;
use trace_core::{Detail, LocalNs, LossCause, TrackKind};

use super::recorder::recorder;
use super::region::Region;
use crate::buffer::slots::slots_of;
use crate::session::TrackKey;
use crate::sys::{float, time};
use crate::thread::forwarding::Borrowed;

/// Room for an interval and all that adapters attach to one.
const USUAL_DETAILS: usize = 12;

/// An interval on a device, with what is known of it.
pub struct Work {
    start: LocalNs,
    duration_ns: u64,
    /// The interval, and then its attributes.
    details: Vec<Detail>,
}

impl Work {
    /// From `start` to `end` on the monotonic clock, caused by the call that has this `link`, or by none if 0.
    pub fn new(region: Region, start: LocalNs, end: LocalNs, link: u64) -> Self {
        let duration_ns = end.saturating_sub(start);
        let mut details = Vec::with_capacity(USUAL_DETAILS);
        details.push(Detail::Interval { name: region.0, duration_ns, lane: 0, link });
        Self { start, duration_ns, details }
    }

    /// Attaches a number.
    pub fn attach(&mut self, key: &str, value: i64) {
        self.details.push(Detail::AttributeInt { key: Region::named(key).0, value });
    }

    /// Attaches a detail that describes the interval before it.
    pub fn attach_detail(&mut self, detail: Detail) {
        self.details.push(detail);
    }

    /// Attaches the size of a transfer, and its rate.
    pub fn attach_bytes(&mut self, bytes: u64) {
        self.attach("bytes", i64::try_from(bytes).unwrap_or(i64::MAX));
        if self.duration_ns > 0 {
            let bytes_per_ns = float::with_default_state(|| bytes as f64 / self.duration_ns as f64);
            self.details.push(Detail::AttributeFloat { key: Region::named("GB/s").0, value: bytes_per_ns });
        }
    }
}

impl TrackKey {
    /// The track of a device's stream or queue.
    pub fn device(device: u32, system_id: u64, name: &str) -> Self {
        Self::new(TrackKind::Device, device, system_id, Region::named(name).0)
    }

    pub(super) fn submit(&self, slots: &[Slot]) {
        (recorder().submit)(self, Borrowed::new(slots));
    }

    /// Records work on a device's track.
    pub fn record(&self, work: &Work) {
        self.submit(&slots_of(work.start, &work.details));
    }

    /// Counts work on a device's track that could not be recorded.
    pub fn count_dropped(&self, count: u64) {
        self.count_dropped_runs(Region::NONE, count);
    }

    /// Counts runs of one kernel or copy that could not be recorded.
    pub fn count_dropped_runs(&self, region: Region, count: u64) {
        let loss = Detail::Loss { cause: LossCause::Dropped, count, name: region.0 };
        self.submit(&slots_of(time::monotonic_ns(), &[loss]));
    }
}

/// Leaves a sentence in the trace, for `rtrace info` and the viewer.
pub fn note(text: &str) {
    (recorder().note)(Borrowed::new(text.as_bytes()));
}
