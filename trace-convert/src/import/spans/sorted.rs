//! The half of the external merge sort that merges the sorted runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use zerocopy::IntoBytes;

use super::batch::Section;
use super::item::{Item, SortKey};

/// A sorted run is read this many words at a time.
const READ_WORDS: usize = 1 << 13;

/// A temporary file, or memory.
pub trait Store: Read + Seek + Send {}

impl<T: Read + Seek + Send> Store for T {}

/// One batch, after sorting.
pub struct SortedRun {
    pub store: Box<dyn Store>,
    pub sections: Vec<Section>,
}

/// Items that any thread can read in order, a location at a time.
pub struct Sorted {
    stores: Vec<Mutex<Box<dyn Store>>>,
    by_location: BTreeMap<u32, Vec<StoredSection>>,
    count: u64,
}

/// The words that one location has in one store.
struct StoredSection {
    store: usize,
    words: Range<usize>,
}

/// A reader's next item, as it waits in the merge's heap.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NextItem {
    key: SortKey,
    reader: usize,
}

impl Sorted {
    pub(super) fn new(runs: Vec<SortedRun>, count: u64) -> Self {
        let mut stores = Vec::new();
        let mut by_location = BTreeMap::<u32, Vec<StoredSection>>::new();
        for run in runs {
            for Section { location, words } in run.sections {
                by_location.entry(location).or_default().push(StoredSection { store: stores.len(), words });
            }
            stores.push(Mutex::new(run.store));
        }
        Self { stores, by_location, count }
    }

    /// How many items there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The locations that have items, the largest first.
    pub fn locations(&self) -> Vec<u32> {
        let mut locations: Vec<u32> = self.by_location.keys().copied().collect();
        locations.sort_by_cached_key(|location| {
            let words: usize = self.by_location[location].iter().map(|section| section.words.len()).sum();
            Reverse(words)
        });
        locations
    }

    /// Gives `take` each item of a location, in order, with its words.
    #[inline]
    pub fn visit(&self, location: u32, mut take: impl FnMut(&Item, &[u64])) -> io::Result<()> {
        let Some(sections) = self.by_location.get(&location) else { return Ok(()) };
        let mut readers = Vec::new();
        let mut heap = BinaryHeap::new();
        for section in sections {
            let mut reader = SectionReader::new(&self.stores[section.store], section.words.clone());
            if reader.advance()? {
                heap.push(Reverse(NextItem { key: reader.item.sort_key(), reader: readers.len() }));
            }
            readers.push(reader);
        }
        while let Some(Reverse(next)) = heap.pop() {
            let reader = &mut readers[next.reader];
            // One reader goes on, without the heap, until it passes the next item of any other.
            let limit = heap.peek().map(|Reverse(other)| other.key);
            loop {
                take(&reader.item, reader.words());
                if !reader.advance()? {
                    break;
                }
                let key = reader.item.sort_key();
                if limit.is_some_and(|limit| limit < key) {
                    heap.push(Reverse(NextItem { key, reader: next.reader }));
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Reads one location's items from one sorted run.
struct SectionReader<'a> {
    store: &'a Mutex<Box<dyn Store>>,
    /// The words of the store that are yet to come into the buffer.
    unread: Range<usize>,
    buffer: Vec<u64>,
    /// The end of the current item's words in the buffer.
    at: usize,
    item: Item,
}

impl<'a> SectionReader<'a> {
    fn new(store: &'a Mutex<Box<dyn Store>>, words: Range<usize>) -> Self {
        Self { store, unread: words, buffer: Vec::new(), at: 0, item: Item::default() }
    }

    /// The words of the current item.
    #[inline]
    fn words(&self) -> &[u64] {
        &self.buffer[self.at - usize::from(self.item.word_count)..self.at]
    }

    /// Reads the next item, and returns whether there was one.
    #[inline]
    fn advance(&mut self) -> io::Result<bool> {
        if self.unread.is_empty() && self.at == self.buffer.len() {
            return Ok(false);
        }
        self.pass(Item::WORDS)?;
        self.item.as_mut_bytes().copy_from_slice(self.buffer[self.at - Item::WORDS..self.at].as_bytes());
        self.pass(self.item.word_count.into())?;
        Ok(true)
    }

    /// Moves past so many words, which are then in the buffer just before `at`.
    #[inline]
    fn pass(&mut self, words: usize) -> io::Result<()> {
        if self.at + words > self.buffer.len() {
            self.refill(words)?;
        }
        self.at += words;
        Ok(())
    }

    /// Drops what has been passed, and reads at least `wanted` more words if the section has them.
    fn refill(&mut self, wanted: usize) -> io::Result<()> {
        self.buffer.drain(..self.at);
        self.at = 0;
        let kept = self.buffer.len();
        let added = self.unread.len().min(READ_WORDS.max(wanted));
        self.buffer.resize(kept + added, 0);
        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        store.seek(SeekFrom::Start(self.unread.start as u64 * size_of::<u64>() as u64))?;
        store.read_exact(self.buffer[kept..].as_mut_bytes())?;
        self.unread.start += added;
        Ok(())
    }
}
