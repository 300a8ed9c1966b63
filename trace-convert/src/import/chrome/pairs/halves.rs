//! Begins and ends, and what both ways of pairing them share.

use trace_core::NameId;

use crate::import::spans::{Item, NO_END, PackedDetails, Sorter, Texts, kind};

/// The [`Item::kind`] of a begin.
pub const BEGIN: u8 = 10;
/// The [`Item::kind`] of an end.
pub const END: u8 = 11;
/// This bit is set in the kind of an asynchronous half, until that is given to the sorter.
pub const IS_ASYNC: u8 = 0x80;
/// All asynchronous halves are sorted as this one location, since a span may end in another process. Their first three
/// words are the key that they share with their partner, their own location, and a hash of their `tid`.
pub const ASYNC_LOCATION: u32 = u32::MAX;
/// An end looks at this many begins for its name, and this many ends may wait.
pub const SEARCH_LIMIT: usize = 1024;

/// Counts of the halves that did not pair well.
#[derive(Default)]
pub struct Unpaired {
    pub ends: u64,
    /// Ends that name another region than the one that they close.
    pub renamed_ends: u64,
    /// Begins that have no end, within a span that has one.
    pub lost_ends: u64,
    pub async_begins: u64,
}

/// A begin or an end, with its words.
pub struct Half {
    pub item: Item,
    pub words: Vec<u64>,
}

impl Half {
    pub fn new(item: Item, words: &[u64]) -> Self {
        Self { item, words: words.into() }
    }

    /// Whether this half comes before `end`: at an earlier time, or else earlier in the file.
    pub fn precedes(&self, end: &Item) -> bool {
        (self.item.start, self.item.order) < (end.start, end.order)
    }
}

/// Where the joined spans go.
pub struct Output<'a> {
    pub spans: &'a mut Sorter,
    pub texts: &'a Texts,
    pub unpaired: Unpaired,
}

impl Output<'_> {
    pub fn has_name(&self, end: &Item) -> bool {
        !self.texts.get(NameId(end.name)).is_empty()
    }

    /// Adds the span from `begin` to `end`, with the details of both.
    pub fn add(&mut self, begin: Half, end: &Item, end_words: &[u64]) {
        let Half { item, mut words } = begin;
        if item.name != end.name && self.has_name(end) {
            self.unpaired.renamed_ends += 1;
        }
        let room = PackedDetails::MAX_WORDS - words.len();
        words.extend(end_words.iter().take(room));
        self.spans.push(Item { end: end.start, kind: kind::SPAN, ..item }, &words);
    }

    pub fn add_endless(&mut self, begin: Half) {
        self.spans.push(Item { end: NO_END, kind: kind::SPAN, ..begin.item }, &begin.words);
    }
}

/// The begins of one location that have no end yet.
pub trait OpenBegins {
    fn push(&mut self, begin: &Item, words: &[u64]);

    /// Closes a begin that has the end's name, and returns whether there was one.
    fn close_named(&mut self, end: &Item, words: &[u64], output: &mut Output) -> bool;

    /// Closes a begin that precedes the end, whatever its name.
    fn close_any(&mut self, end: &Item, words: &[u64], output: &mut Output);

    /// Adds the begins that are still open as spans with no end.
    fn finish(self, output: &mut Output);
}
