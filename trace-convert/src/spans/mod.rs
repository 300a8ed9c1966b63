//! Formats that list whole spans in any order: their items are sorted, nested and written.

mod nest;
mod sorter;
mod texts;

use std::io;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use rayon::prelude::*;
use trace_core::{Category, Detail, LocalNs, NameId, TIME_LIMIT, TrackKind, meta};

use crate::sink::{ProcessSink, Sink};
use crate::{Progress, import};
use nest::Nester;
pub use sorter::{Batch, Item, Sorted, Sorter};
pub use texts::Texts;

/// A sorter holds two batches of this many bytes, and as much again while it sorts.
pub const BATCH_BYTES: usize = 32 << 20;
/// The end of a span that has none.
pub const OPEN: i64 = i64::MAX;
/// It is added to every time, since a file's may be negative.
pub const BIAS: i64 = 1 << 56;

/// What an [`Item`] is.
pub mod kind {
    pub const SPAN: u8 = 0;
    /// Only its details, in whatever span is open.
    pub const POINT: u8 = 1;
    /// Only its details, in the next span. Its `end` is [`super::OPEN`], so it is before those that start with it.
    pub const FOR_NEXT: u8 = 2;
}

/// The details of an item, as words. Their names are numbers of [`Texts`].
#[derive(Default)]
pub struct Words(pub Vec<u64>);

impl Words {
    const AT_END: u64 = 1 << 40;
    pub const MOST: usize = u16::MAX as usize;

    /// Adds one at the item's start, unless it has thousands.
    #[inline]
    pub fn add(&mut self, detail: Detail) {
        self.put(detail, 0);
    }

    pub fn add_at_end(&mut self, detail: Detail) {
        self.put(detail, Self::AT_END);
    }

    #[inline(always)]
    fn put(&mut self, detail: Detail, flags: u64) {
        detail.with_words(|kind, words| {
            // A few are kept for whoever handles the item.
            if self.0.len() + words.len() + 8 < Self::MOST {
                self.0.push(flags | (words.len() as u64) << 32 | u64::from(kind));
                self.0.extend_from_slice(words);
            }
        });
    }

    /// Each detail, and whether it is at the end.
    #[inline]
    fn read(mut words: &[u64]) -> impl Iterator<Item = (Detail, bool)> {
        std::iter::from_fn(move || {
            let &head = words.split_off_first()?;
            let own = words.split_off(..usize::from((head >> 32) as u8))?;
            Some((Detail::from_words(head as u32, own)?, head & Self::AT_END != 0))
        })
    }
}

/// What a location turns out to be, once the whole file is read.
#[derive(Clone)]
pub struct Location {
    /// An index in [`Layout::processes`].
    pub process: usize,
    pub name: String,
    pub kind: TrackKind,
    pub device: u32,
    pub system_id: u64,
    /// The category of its spans, where they have none of their own.
    pub category: Category,
}

#[derive(Default)]
pub struct Layout {
    pub processes: Vec<(meta::Process, Vec<meta::Communicator>)>,
    /// The indexes of those that did not end cleanly.
    pub unfinished: Vec<usize>,
    /// By the number that items have.
    pub locations: Vec<Location>,
    /// What to add to the items' times, besides [`BIAS`].
    pub base_ns: i64,
}

/// A process knows a text by its number and a category.
type Out<'a> = ProcessSink<'a, (NameId, Category)>;

impl Layout {
    fn time(&self, time: i64) -> LocalNs {
        time.saturating_add(self.base_ns).saturating_add(BIAS).max(0) as LocalNs
    }

    /// Whether a trace can hold an item's times.
    #[inline]
    fn has_room_for(&self, item: &Item) -> bool {
        let last = if item.end == OPEN { item.start } else { item.end.max(item.start) };
        item.start.saturating_add(self.base_ns) >= -BIAS && self.time(last) < TIME_LIMIT
    }

    /// Writes the items that `keep` accepts.
    pub fn write(
        &self,
        items: Sorter,
        keep: impl Fn(&Item) -> bool + Sync,
        texts: &Texts,
        sink: &Sink,
        progress: &Progress,
    ) -> io::Result<()> {
        let start = |(slot, (about, communicators)): (u32, &(meta::Process, Vec<meta::Communicator>))| {
            let mut out = sink.process(slot, about);
            communicators.iter().for_each(|communicator| out.define(communicator));
            out.pause()
        };
        let processes = Vec::from_iter((0..).zip(&self.processes).map(start));
        progress.begin(items.count >> 12);
        let (items, tracks) = (items.finish()?, AtomicUsize::new(self.locations.len()));
        let clamped = AtomicU64::new(0);
        let write = |number: u32| {
            let mut out = sink.resume(&processes[self.locations[number as usize].process]);
            let (mut nester, mut done) = (Nester::new(self, number as usize, &tracks, texts), 0_u64);
            items.each(number, |item, words| {
                done += 1;
                if done.is_multiple_of(1 << 12) {
                    progress.add(1);
                }
                if keep(item) {
                    if !self.has_room_for(item) {
                        clamped.fetch_add(1, Ordering::Relaxed);
                    }
                    nester.add(&mut out, item, words);
                }
            })?;
            let overlaps = nester.finish(&mut out);
            out.pause();
            Ok(overlaps)
        };
        let overlaps = items.locations().into_iter().par_bridge().map(write).sum::<io::Result<u64>>()?;
        for (index, process) in processes.iter().enumerate() {
            sink.resume(process).finish(self.unfinished.binary_search(&index).is_err());
        }
        import::tell(
            sink,
            clamped.into_inner(),
            "events whose times are out of range, and are moved to its edge",
            true,
        );
        import::tell(
            sink,
            overlaps,
            "spans overlap others of their thread without nesting, and are on tracks of their own",
            false,
        );
        Ok(())
    }
}
