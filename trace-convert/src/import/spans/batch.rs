//! As many items as are sorted in memory at once.

use std::io::{self, Write};
use std::ops::Range;

use rustc_hash::FxHashMap;
use zerocopy::IntoBytes;

use super::item::Item;

/// Insertion sort gives up once it has moved the items this many places each, on average.
const MAX_MOVES_PER_ITEM: usize = 16;

/// Items in any order, with their words.
#[derive(Default)]
pub struct Batch {
    pub items: Vec<Item>,
    words: Vec<u64>,
}

/// Where one location's items are in a sorted run.
pub struct Section {
    pub location: u32,
    /// Offsets in the run, counted in words.
    pub words: Range<usize>,
}

impl Batch {
    /// Adds an item with its words, of which there are at most 65,535.
    #[inline]
    pub fn push(&mut self, item: Item, words: &[u64]) {
        self.items.push(Item { first_word: self.words.len() as u32, word_count: words.len() as u16, ..item });
        self.words.extend_from_slice(words);
    }

    #[inline]
    pub fn words_of(&self, item: &Item) -> &[u64] {
        &self.words[item.first_word as usize..][..item.word_count.into()]
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.words[..])
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.words.clear();
    }

    /// Writes a sorted run, and empties the batch. The run has one location after another, and each item is followed
    /// by its words.
    pub(super) fn write_sorted(&mut self, mut out: impl Write) -> io::Result<Vec<Section>> {
        let mut by_location = FxHashMap::<u32, Vec<Item>>::default();
        for neighbours in self.items.chunk_by(|a, b| a.location == b.location) {
            by_location.entry(neighbours[0].location).or_default().extend_from_slice(neighbours);
        }
        let mut sections = Vec::new();
        let mut words_written = 0;
        for (location, mut items) in by_location {
            sort_nearly_sorted(&mut items);
            let start = words_written;
            for item in &items {
                out.write_all(item.as_bytes())?;
                out.write_all(self.words_of(item).as_bytes())?;
                words_written += Item::WORDS + usize::from(item.word_count);
            }
            sections.push(Section { location, words: start..words_written });
        }
        self.clear();
        out.flush()?;
        Ok(sections)
    }
}

/// A location's items mostly come in order, but for each parent after its children. So this is an insertion sort,
/// unless the items turn out to be far from their places.
fn sort_nearly_sorted(items: &mut [Item]) {
    let mut moves_left = MAX_MOVES_PER_ITEM * items.len();
    for next in 1..items.len() {
        let item = items[next];
        let mut at = next;
        while at > 0 && item.sort_key() < items[at - 1].sort_key() {
            items[at] = items[at - 1];
            at -= 1;
        }
        items[at] = item;
        let moves = next - at;
        if moves > moves_left {
            items.sort_by_key(Item::sort_key);
            return;
        }
        moves_left -= moves;
    }
}
