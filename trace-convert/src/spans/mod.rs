//! Formats that list whole spans in any order: their items are sorted, nested and written.

mod nest;
mod sorter;
mod texts;

use std::io;

use trace_core::{Category, Detail, LocalNs, NameId, TrackKind, meta};

use crate::sink::{ProcessSink, Sink};
use crate::{Progress, import};
use nest::Nester;
pub use sorter::{Item, Sorter};
pub use texts::Texts;

/// A sorter holds two batches of this many bytes, and half as much again while it sorts.
pub const BATCH_BYTES: usize = 40 << 20;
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
            if self.0.len() + words.len() < Self::MOST {
                self.0.push(flags | (words.len() as u64) << 32 | u64::from(kind));
                self.0.extend_from_slice(words);
            }
        });
    }

    /// Each detail, and whether it is at the end.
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

    /// Writes the items that `keep` accepts.
    pub fn write(
        &self,
        items: Sorter,
        keep: impl Fn(&Item) -> bool,
        texts: &Texts,
        sink: &Sink,
        progress: &Progress,
    ) -> io::Result<()> {
        let mut outs: Vec<Out> =
            (0..).zip(&self.processes).map(|(slot, (about, _))| sink.process(slot, about)).collect();
        for (out, (_, communicators)) in outs.iter_mut().zip(&self.processes) {
            communicators.iter().for_each(|communicator| out.define(communicator));
        }
        let (mut current, mut overlaps, mut done) = (None::<(u32, Nester)>, 0, 0_u64);
        let mut finish = |current: Option<(u32, Nester)>, outs: &mut [Out]| {
            if let Some((location, nester)) = current {
                overlaps += nester.finish(&mut outs[self.locations[location as usize].process]);
            }
        };
        progress.begin(items.count >> 12);
        items.drain(|item, words| {
            done += 1;
            if done.is_multiple_of(1 << 12) {
                progress.add(1);
            }
            if keep(item) {
                finish(current.take_if(|current| current.0 != item.location), &mut outs);
                let location = &self.locations[item.location as usize];
                let (_, nester) =
                    current.get_or_insert_with(|| (item.location, Nester::new(self, location, texts)));
                nester.add(&mut outs[location.process], item, words);
            }
        })?;
        finish(current, &mut outs);
        outs.into_iter().for_each(|out| out.finish(true));
        import::tell(
            sink,
            overlaps,
            "spans overlap others of their thread without nesting, and are on tracks of their own",
            false,
        );
        import::tell(
            sink,
            texts.left_out,
            "arguments are left out, since the file has too many different texts",
            false,
        );
        Ok(())
    }
}
