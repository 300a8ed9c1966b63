//! Sorting more items than fit in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A run is read this many words at a time.
const READ_WORDS: usize = 1 << 13;
const ITEM_WORDS: usize = size_of::<Item>() / 8;

/// Something that happened somewhere. The fields are in the order by which items are sorted.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Item {
    pub location: u32,
    /// A text's number.
    pub name: u32,
    pub start: i64,
    /// Of two that start together, the one that ends later is first.
    pub end: i64,
    /// After that, the file's order decides.
    pub order: u64,
    /// Where its words start. Only the sorter uses it.
    pub at: u32,
    pub words: u16,
    pub kind: u8,
    pub category: u8,
}

impl Item {
    #[inline]
    fn key(&self) -> (i64, Reverse<i64>, u64) {
        (self.start, Reverse(self.end), self.order)
    }
}

/// Items in any order.
#[derive(Default)]
pub struct Batch {
    pub items: Vec<Item>,
    words: Vec<u64>,
}

/// A location's items mostly come in order, but for each parent after its children. So this moves each back
/// to its place, unless that turns out to be far.
fn sort(items: &mut [Item]) {
    let mut budget = 16 * items.len();
    for next in 1..items.len() {
        let (item, mut at) = (items[next], next);
        while at > 0 && item.key() < items[at - 1].key() {
            items[at] = items[at - 1];
            at -= 1;
        }
        items[at] = item;
        let Some(left) = budget.checked_sub(next - at) else { return items.sort_by_key(Item::key) };
        budget = left;
    }
}

impl Batch {
    /// Adds an item with some words, of which there are at most 65,535.
    #[inline]
    pub fn push(&mut self, item: Item, words: &[u64]) {
        self.items.push(Item { at: self.words.len() as u32, words: words.len() as u16, ..item });
        self.words.extend_from_slice(words);
    }

    #[inline]
    pub fn words_of(&self, item: &Item) -> &[u64] {
        &self.words[item.at as usize..][..item.words.into()]
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.words.clear();
    }

    /// Writes its items in order, each before its words, and empties it. Returns the words of each location.
    fn write(&mut self, mut out: impl Write) -> io::Result<Vec<(u32, Range<usize>)>> {
        let mut own = FxHashMap::<u32, Vec<Item>>::default();
        for run in self.items.chunk_by(|a, b| a.location == b.location) {
            own.entry(run[0].location).or_default().extend_from_slice(run);
        }
        let (mut sections, mut end) = (Vec::new(), 0);
        for (location, mut items) in own {
            sort(&mut items);
            let start = end;
            for item in &items {
                out.write_all(item.as_bytes())?;
                out.write_all(self.words_of(item).as_bytes())?;
                end += ITEM_WORDS + usize::from(item.words);
            }
            sections.push((location, start..end));
        }
        self.clear();
        out.flush().map(|()| sections)
    }

    fn spill(&mut self, dir: &Path) -> io::Result<Run> {
        let file = tempfile::tempfile_in(dir)?;
        let sections = self.write(BufWriter::with_capacity(1 << 18, &file))?;
        Ok((Box::new(file), sections))
    }
}

trait Store: Read + Seek + Send {}

impl<T: Read + Seek + Send> Store for T {}

/// A sorted batch, and where each location is in it.
type Run = (Box<dyn Store>, Vec<(u32, Range<usize>)>);

/// While one batch fills, the one before it is sorted and written on another thread.
pub struct Sorter {
    batch: Batch,
    spilling: Option<JoinHandle<(Batch, io::Result<Run>)>>,
    runs: Vec<io::Result<Run>>,
    dir: PathBuf,
    batch_bytes: usize,
    /// How many items it has been given.
    pub count: u64,
}

impl Sorter {
    pub fn new(dir: &Path, batch_bytes: usize) -> Self {
        let (batch, spilling, runs) = Default::default();
        Self { batch, spilling, runs, dir: dir.into(), batch_bytes, count: 0 }
    }

    #[inline]
    pub fn push(&mut self, item: Item, words: &[u64]) {
        self.batch.push(item, words);
        self.count += 1;
        if size_of_val(&self.batch.items[..]) + size_of_val(&self.batch.words[..]) >= self.batch_bytes {
            let (empty, dir) = (self.wait(), self.dir.clone());
            let mut full = std::mem::replace(&mut self.batch, empty);
            self.spilling = Some(std::thread::spawn(move || {
                let run = full.spill(&dir);
                (full, run)
            }));
        }
    }

    fn wait(&mut self) -> Batch {
        let Some(thread) = self.spilling.take() else { return Batch::default() };
        let (batch, run) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.runs.push(run);
        batch
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        let mut last = Vec::new();
        let sections = self.batch.write(&mut last)?;
        self.wait();
        self.runs.push(Ok((Box::new(io::Cursor::new(last)), sections)));
        let mut sorted = Sorted { stores: Vec::new(), locations: BTreeMap::new() };
        for run in self.runs {
            let (store, sections) = run?;
            for (location, words) in sections {
                sorted.locations.entry(location).or_default().push((sorted.stores.len(), words));
            }
            sorted.stores.push(Mutex::new(store));
        }
        Ok(sorted)
    }
}

/// Items that any thread can have in order, a location at a time.
pub struct Sorted {
    stores: Vec<Mutex<Box<dyn Store>>>,
    /// Each with its words in each store that has any.
    locations: BTreeMap<u32, Vec<(usize, Range<usize>)>>,
}

impl Sorted {
    /// Those that have items, the largest first.
    pub fn locations(&self) -> Vec<u32> {
        let mut all = Vec::from_iter(self.locations.keys().copied());
        all.sort_by_cached_key(|location| {
            Reverse(self.locations[location].iter().map(|part| part.1.len()).sum::<usize>())
        });
        all
    }

    #[inline]
    pub fn each(&self, location: u32, mut take: impl FnMut(&Item, &[u64])) -> io::Result<()> {
        let (mut sections, mut next) = (Vec::new(), BinaryHeap::new());
        for (store, left) in self.locations.get(&location).into_iter().flatten() {
            let (store, left, (buffer, at, item)) = (&self.stores[*store], left.clone(), Default::default());
            let mut section = Section { store, left, buffer, at, item };
            next.extend(section.advance()?.then_some(Reverse((section.item.key(), sections.len()))));
            sections.push(section);
        }
        while let Some(Reverse((_, index))) = next.pop() {
            let (section, limit) = (&mut sections[index], next.peek().map(|other| other.0.0));
            loop {
                take(
                    &section.item,
                    &section.buffer[section.at - usize::from(section.item.words)..section.at],
                );
                if !section.advance()? {
                    break;
                } else if limit.is_some_and(|limit| limit < section.item.key()) {
                    next.push(Reverse((section.item.key(), index)));
                    break;
                }
            }
        }
        Ok(())
    }
}

/// One location of one run.
struct Section<'a> {
    store: &'a Mutex<Box<dyn Store>>,
    /// The words that are yet to come into the buffer.
    left: Range<usize>,
    buffer: Vec<u64>,
    /// The end of the current item's words in that.
    at: usize,
    item: Item,
}

impl Section<'_> {
    /// Moves past so many words, which are then before `at`.
    #[inline]
    fn pass(&mut self, words: usize) -> io::Result<()> {
        if self.at + words > self.buffer.len() {
            self.buffer.drain(..std::mem::take(&mut self.at));
            let (kept, more) = (self.buffer.len(), self.left.len().min(READ_WORDS.max(words)));
            self.buffer.resize(kept + more, 0);
            let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
            store.seek(SeekFrom::Start(8 * self.left.start as u64))?;
            store.read_exact(self.buffer[kept..].as_mut_bytes())?;
            self.left.start += more;
        }
        self.at += words;
        Ok(())
    }

    /// Reads the next item, if there is one.
    #[inline]
    fn advance(&mut self) -> io::Result<bool> {
        if self.left.is_empty() && self.at == self.buffer.len() {
            return Ok(false);
        }
        self.pass(ITEM_WORDS)?;
        self.item.as_mut_bytes().copy_from_slice(self.buffer[self.at - ITEM_WORDS..self.at].as_bytes());
        self.pass(self.item.words.into()).map(|()| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_out_in_order_with_their_words_however_many_files_they_pass_through() {
        let (dir, rng) = (tempfile::tempdir().unwrap(), &mut fastrand::Rng::with_seed(1));
        for batch_bytes in [100, 5000, 300_000, usize::MAX] {
            let (mut sorter, mut wanted, mut found) =
                (Sorter::new(dir.path(), batch_bytes), Vec::new(), Vec::new());
            for order in 0..600 {
                let item = Item {
                    location: rng.u32(..3),
                    start: rng.i64(-9..9),
                    end: rng.i64(0..3),
                    order,
                    ..Item::default()
                };
                let words = vec![order; if order % 99 == 0 { 9000 } else { rng.usize(..4) }];
                sorter.push(item, &words);
                wanted.push(((item.location, item.start, -item.end, order), words));
            }
            wanted.sort();
            let sorted = sorter.finish().unwrap();
            for location in 0..3 {
                let add = |item: &Item, words: &[u64]| {
                    found.push(((item.location, item.start, -item.end, item.order), words.to_vec()))
                };
                sorted.each(location, add).unwrap();
            }
            assert_eq!(found, wanted);
        }
    }
}
