//! Which process and track each location turns out to be, once the whole file is read.

use rustc_hash::FxHashMap;
use trace_core::model::meaning::Paradigm;
use trace_core::{Category, Detail, LocalNs, TIME_LIMIT, TrackKind, meta};

use super::item::{Item, NO_END, TIME_BIAS};

pub struct Layout {
    pub processes: Vec<ProcessLayout>,
    /// Indexed by [`Item::location`].
    pub locations: Vec<Location>,
    /// What to add to the items' times, besides [`TIME_BIAS`].
    pub base_ns: i64,
    /// The runtime of the file's kernels, copies and device calls: [`Paradigm::OtherDevice`] if it is not known.
    pub device_runtime: Paradigm,
    /// By how much the format's rounding may put one end of a span beyond another's.
    pub rounding_ns: i64,
    /// The details that only the whole file tells, by [`Item::order`].
    pub more_details: FxHashMap<u64, Vec<Detail>>,
}

pub struct ProcessLayout {
    pub about: meta::Process,
    pub communicators: Vec<meta::Communicator>,
    pub has_ended_cleanly: bool,
}

/// A thread, a stream or a queue. It becomes one track, and more if its spans do not nest.
pub struct Location {
    /// An index in [`Layout::processes`].
    pub process: usize,
    pub name: String,
    pub kind: TrackKind,
    pub device: u32,
    pub system_id: u64,
    /// The category of the spans that have none of their own.
    pub category: Category,
}

impl Layout {
    /// An item's time as the trace holds it.
    #[inline]
    pub(super) fn local_time(&self, time: i64) -> LocalNs {
        time.saturating_add(self.base_ns).saturating_add(TIME_BIAS).max(0) as LocalNs
    }

    /// Whether a trace can hold an item's times.
    #[inline]
    pub(super) fn has_room_for(&self, item: &Item) -> bool {
        let last = if item.end == NO_END { item.start } else { item.end.max(item.start) };
        item.start.saturating_add(self.base_ns) >= -TIME_BIAS && self.local_time(last) < TIME_LIMIT
    }
}
