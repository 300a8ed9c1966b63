//! Sorting more items than fit in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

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
    fn key(&self) -> (u32, i64, Reverse<i64>, u64) {
        (self.location, self.start, Reverse(self.end), self.order)
    }
}

#[derive(Default)]
struct Batch {
    items: Vec<Item>,
    words: Vec<u64>,
}

impl Batch {
    fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.words[..])
    }

    fn sort(&mut self) {
        // This sort makes use of runs, and traces are mostly made of them.
        self.items.sort_by_key(Item::key);
    }

    fn words_of(&self, item: &Item) -> &[u64] {
        &self.words[item.at as usize..][..item.words.into()]
    }

    /// Sorts it into a file that has no name, and empties it.
    fn spill(&mut self, dir: &Path) -> io::Result<(File, usize)> {
        self.sort();
        let mut out = BufWriter::with_capacity(1 << 20, tempfile::tempfile_in(dir)?);
        for item in &self.items {
            out.write_all(item.as_bytes())?;
            out.write_all(self.words_of(item).as_bytes())?;
        }
        let (mut file, count) = (out.into_inner()?, self.items.len());
        self.items.clear();
        self.words.clear();
        file.rewind().map(|()| (file, count))
    }
}

type Spilled = (Batch, io::Result<(File, usize)>);

/// While one batch fills, the one before it is sorted and written on another thread.
pub struct Sorter {
    batch: Batch,
    spilling: Option<JoinHandle<Spilled>>,
    runs: Vec<io::Result<(File, usize)>>,
    dir: PathBuf,
    batch_bytes: usize,
    /// How many items it has been given.
    pub count: u64,
}

impl Sorter {
    pub fn new(dir: &Path, batch_bytes: usize) -> Self {
        Self {
            batch: Batch::default(),
            spilling: None,
            runs: Vec::new(),
            dir: dir.into(),
            batch_bytes,
            count: 0,
        }
    }

    /// Adds an item with some words, of which there are at most 65,535.
    #[inline]
    pub fn push(&mut self, item: Item, words: &[u64]) {
        self.batch.items.push(Item { at: self.batch.words.len() as u32, words: words.len() as u16, ..item });
        self.batch.words.extend_from_slice(words);
        self.count += 1;
        if self.batch.bytes() >= self.batch_bytes {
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

    /// Gives all items to `take`, in order.
    pub fn drain(mut self, mut take: impl FnMut(&Item, &[u64])) -> io::Result<()> {
        self.batch.sort();
        if self.spilling.is_none() {
            self.batch.items.iter().for_each(|item| take(item, self.batch.words_of(item)));
            return Ok(());
        }
        self.wait();
        self.runs.push(std::mem::take(&mut self.batch).spill(&self.dir));
        let (mut runs, mut next) = (Vec::new(), BinaryHeap::new());
        for run in self.runs {
            let (file, left) = run?;
            let mut run = Run {
                file: BufReader::with_capacity(1 << 17, file),
                left,
                item: Item::new_zeroed(),
                words: Vec::new(),
            };
            next.extend(run.advance()?.then_some(Reverse((run.item.key(), runs.len()))));
            runs.push(run);
        }
        while let Some(Reverse((_, index))) = next.pop() {
            let (run, limit) = (&mut runs[index], next.peek().map(|other| other.0.0));
            loop {
                take(&run.item, &run.words);
                if !run.advance()? {
                    break;
                } else if limit.is_some_and(|limit| limit < run.item.key()) {
                    next.push(Reverse((run.item.key(), index)));
                    break;
                }
            }
        }
        Ok(())
    }
}

struct Run {
    file: BufReader<File>,
    left: usize,
    item: Item,
    words: Vec<u64>,
}

impl Run {
    /// Reads the next item, if there is one.
    #[inline]
    fn advance(&mut self) -> io::Result<bool> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(false) };
        self.left = left;
        self.file.read_exact(self.item.as_mut_bytes())?;
        self.words.resize(self.item.words.into(), 0);
        self.file.read_exact(self.words.as_mut_bytes()).map(|()| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_out_in_order_with_their_words_however_many_files_they_pass_through() {
        let (dir, rng) = (tempfile::tempdir().unwrap(), &mut fastrand::Rng::with_seed(1));
        for batch_bytes in [100, 5000, usize::MAX] {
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
                let words = vec![order; rng.usize(..4)];
                sorter.push(item, &words);
                wanted.push(((item.location, item.start, -item.end, order), words));
            }
            wanted.sort();
            sorter
                .drain(|item, words| {
                    found.push(((item.location, item.start, -item.end, item.order), words.to_vec()))
                })
                .unwrap();
            assert_eq!(found, wanted);
        }
    }
}
