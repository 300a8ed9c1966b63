//! Recording work that no thread's own stack can hold: on a device, or asynchronous.

use trace_core::ring::{Slot, detail_word, enter_word, leave_word};
use trace_core::{Detail, LocalNs, LossCause, NameId, TrackKind, meta};

use crate::forward::{self, Borrowed};
use crate::{ENABLED, Region};

/// What tells one of [`crate::queues`]' tracks from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Place {
    pub(crate) kind: u32,
    pub(crate) device: u32,
    pub(crate) system_id: u64,
    pub(crate) name: NameId,
}

pub(crate) fn slots_of(time: u64, details: &[Detail]) -> Vec<Slot> {
    let mut slots = Vec::with_capacity(2 * details.len() + 1);
    for detail in details {
        detail.with_words(|kind, words| {
            slots.push(Slot { ticks: time, word: detail_word(kind, words.len()) });
            slots.extend(
                words.chunks(2).map(|pair| Slot { ticks: pair[0], word: pair.get(1).copied().unwrap_or(0) }),
            );
        });
    }
    slots
}

/// An interval on a device, with what is known of it.
pub struct Work {
    start: LocalNs,
    details: Vec<Detail>,
}

impl Work {
    /// From `start` to `end` on the monotonic clock, caused by the call that has this `link`, or by none if 0.
    pub fn new(region: Region, start: LocalNs, end: LocalNs, link: u64) -> Self {
        let mut details = Vec::with_capacity(12);
        details.push(Detail::Interval {
            name: region.0,
            duration_ns: end.saturating_sub(start),
            lane: 0,
            link,
        });
        Self { start, details }
    }

    /// Attaches a number.
    pub fn attach(&mut self, key: &str, value: i64) {
        self.details.push(Detail::AttributeInt { key: Region::named(key).0, value });
    }

    /// Attaches the size of a transfer, and its rate.
    pub fn attach_bytes(&mut self, bytes: u64) {
        self.attach("bytes", bytes.min(i64::MAX as u64) as i64);
        if let Some(&Detail::Interval { duration_ns: ns @ 1.., .. }) = self.details.first() {
            self.details.push(Detail::AttributeFloat {
                key: Region::named("GB/s").0,
                value: bytes as f64 / ns as f64,
            });
        }
    }
}

impl Place {
    /// A stream or a queue.
    pub fn device(device: u32, system_id: u64, name: &str) -> Self {
        Self { kind: TrackKind::Device as u32, device, system_id, name: Region::named(name).0 }
    }

    /// A further stack of nested calls for the calling thread.
    pub fn beside_thread(name: &[u8]) -> Self {
        let system_id = crate::sys::thread_id();
        Self { kind: TrackKind::Thread as u32, device: 0, system_id, name: crate::adapter::region(name).0 }
    }

    pub(crate) fn asynchronous() -> Self {
        Self { kind: TrackKind::Async as u32, device: 0, system_id: 0, name: Region::named("asynchronous").0 }
    }

    fn submit(&self, slots: &[Slot]) {
        (forward::recorder().submit)(self, Borrowed::new(slots));
    }

    /// Records work on a device's queue.
    pub fn record(&self, work: &Work) {
        self.submit(&slots_of(work.start, &work.details));
    }

    /// Counts work on a device's queue that could not be recorded.
    pub fn count_dropped(&self, count: u64) {
        let loss = Detail::Loss { cause: LossCause::Dropped, count, name: NameId::NONE };
        self.submit(&slots_of(crate::sys::time::monotonic_ns(), &[loss]));
    }

    /// Enters a region, now, on a further stack.
    pub fn enter(&self, region: Region, attribute: Option<Detail>) {
        let enter = [Slot { ticks: 0, word: enter_word(region.0) }];
        let Some(detail) = attribute else { return self.submit(&enter) };
        // Signals are then blocked once, and not for each allocation.
        crate::producer::within_guest(|_| self.submit(&[&enter[..], &slots_of(0, &[detail])].concat()));
    }

    /// Leaves one.
    pub fn leave(&self, region: Region) {
        self.submit(&[Slot { ticks: 0, word: leave_word(region.0) }]);
    }
}

/// Leaves a sentence in the trace, for `rtrace info` and the viewer.
pub fn note(text: &str) {
    (forward::recorder().note)(Borrowed::new(text.as_bytes()));
}

/// A region that any thread may end, by dropping this. Such regions may overlap freely.
#[must_use = "the region ends when this is dropped"]
#[derive(Debug)]
pub struct AsyncScope(#[cfg_attr(feature = "disable", allow(dead_code))] pub(crate) u64);

impl Region {
    /// Begins it as an asynchronous region.
    #[inline(always)]
    pub fn begin_async(self) -> AsyncScope {
        AsyncScope(if ENABLED { begin_async(self) } else { 0 })
    }
}

#[cfg(not(feature = "disable"))]
impl Drop for AsyncScope {
    fn drop(&mut self) {
        end_async(self.0);
    }
}

/// Begins an asynchronous region, and returns its handle, or 0 if it is not recorded.
pub fn begin_async(region: Region) -> u64 {
    (forward::recorder().begin_async)(region.0.0)
}

/// Ends it. Any other number is ignored.
pub fn end_async(handle: u64) {
    if handle != 0 {
        (forward::recorder().end_async)(handle);
    }
}

/// This copy's side of the table.
pub(crate) mod local {
    use super::*;
    use crate::control::local::is_recording;
    use crate::producer::within_guest;
    use crate::session::{self, Session};
    use crate::sys::guest::lock;
    use crate::sys::time;

    fn with_session<R>(act: impl FnOnce(&'static Session) -> R) -> Option<R> {
        within_guest(|guest| session::start(guest).filter(|session| !session.is_stopped()).map(act))?
    }

    pub extern "C" fn submit(place: &Place, slots: Borrowed<Slot>) {
        with_session(|session| lock(&session.queues).submit(session, *place, slots.items()));
    }

    pub extern "C" fn note(text: Borrowed<u8>) {
        let text = || String::from_utf8_lossy(text.items()).into();
        with_session(|session| session.define(&meta::Note { flags: 0, text: text() }));
    }

    pub extern "C" fn begin_async(name: u32) -> u64 {
        let begin = |session: &Session| lock(&session.queues).begin(session, NameId(name));
        if is_recording() { with_session(begin).unwrap_or(0) } else { 0 }
    }

    pub extern "C" fn end_async(handle: u64) {
        let end = time::monotonic_ns();
        // A forked child has handles of its own, and may be given its parent's.
        if session::current().is_some() {
            let place = Place::asynchronous();
            with_session(|session| lock(&session.queues).end(session, place, handle, end));
        }
    }
}
