//! Recording work that no thread's own stack can hold: on a device, or on a further stack of a thread.

use trace_core::format::ring::{Slot, enter_word, leave_word};
use trace_core::{Detail, LocalNs, LossCause, NameId, TrackKind};

use super::recorder::recorder;
use super::region::{Region, region};
use crate::buffer::slots::slots_of;
use crate::session::TrackKey;
use crate::sys::{float, threads, time};
use crate::thread::forwarding::Borrowed;
use crate::thread::guest::within_guest;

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

    /// The track of a further stack of nested calls for the calling thread.
    pub fn beside_thread(name: &[u8]) -> Self {
        Self::new(TrackKind::Thread, 0, threads::thread_id(), region(name).0)
    }

    fn submit(&self, slots: &[Slot]) {
        (recorder().submit)(self, Borrowed::new(slots));
    }

    /// Records work on a device's track.
    pub fn record(&self, work: &Work) {
        self.submit(&slots_of(work.start, &work.details));
    }

    /// Counts work on a device's track that could not be recorded.
    pub fn count_dropped(&self, count: u64) {
        let loss = Detail::Loss { cause: LossCause::Dropped, count, name: NameId::NONE };
        self.submit(&slots_of(time::monotonic_ns(), &[loss]));
    }

    /// Enters a region, now, on a further stack.
    pub fn enter(&self, region: Region, attribute: Option<Detail>) {
        // The track gives the slots their time.
        let enter = Slot { ticks: 0, word: enter_word(region.0) };
        let Some(attribute) = attribute else {
            self.submit(&[enter]);
            return;
        };
        // In a guest, signals are blocked once, and not for each allocation.
        within_guest(|_| {
            let mut slots = slots_of(0, &[attribute]);
            slots.insert(0, enter);
            self.submit(&slots);
        });
    }

    /// Leaves a region, now, on a further stack.
    pub fn leave(&self, region: Region) {
        self.submit(&[Slot { ticks: 0, word: leave_word(region.0) }]);
    }
}

/// Leaves a sentence in the trace, for `rtrace info` and the viewer.
pub fn note(text: &str) {
    (recorder().note)(Borrowed::new(text.as_bytes()));
}
