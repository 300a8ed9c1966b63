//! An external merge sort, for more items than fit in memory. This half makes the sorted runs.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use super::batch::Batch;
use super::item::Item;
use super::sorted::{Sorted, SortedRun};

/// A sorter holds two batches of this many bytes, and as much again while it sorts.
const BATCH_BYTES: usize = 32 << 20;
const WRITE_BUFFER_BYTES: usize = 1 << 18;

/// Takes items in any order. While one batch fills, the one before it is sorted and written on another thread.
pub struct Sorter {
    batch: Batch,
    spilling: Option<JoinHandle<Spilled>>,
    runs: Vec<io::Result<SortedRun>>,
    /// The folder for temporary files.
    dir: PathBuf,
    batch_bytes: usize,
    count: u64,
}

/// What the thread that spills a batch gives back.
struct Spilled {
    run: io::Result<SortedRun>,
    emptied: Batch,
}

impl Sorter {
    /// A sorter whose temporary files go in `dir`.
    pub fn new(dir: &Path) -> Self {
        Self::with_batch_bytes(dir, BATCH_BYTES)
    }

    fn with_batch_bytes(dir: &Path, batch_bytes: usize) -> Self {
        Self {
            batch: Batch::default(),
            spilling: None,
            runs: Vec::new(),
            dir: dir.into(),
            batch_bytes,
            count: 0,
        }
    }

    /// How many items the sorter has been given.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    #[inline]
    pub fn push(&mut self, item: Item, words: &[u64]) {
        self.batch.push(item, words);
        self.count += 1;
        if self.batch.bytes() >= self.batch_bytes {
            self.start_spill();
        }
    }

    #[cold]
    fn start_spill(&mut self) {
        let empty = self.finish_spill();
        let mut batch = std::mem::replace(&mut self.batch, empty);
        let dir = self.dir.clone();
        self.spilling = Some(std::thread::spawn(move || {
            let run = spill(&mut batch, &dir);
            Spilled { run, emptied: batch }
        }));
    }

    /// Waits for the batch that is being written, if one is. Returns a batch to fill next.
    fn finish_spill(&mut self) -> Batch {
        let Some(thread) = self.spilling.take() else { return Batch::default() };
        let spilled = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.runs.push(spilled.run);
        spilled.emptied
    }

    /// Sorts the last batch, which stays in memory.
    pub fn finish(mut self) -> io::Result<Sorted> {
        let mut bytes = Vec::new();
        let sections = self.batch.write_sorted(&mut bytes)?;
        self.finish_spill();
        self.runs.push(Ok(SortedRun { store: Box::new(io::Cursor::new(bytes)), sections }));
        let runs: io::Result<Vec<SortedRun>> = self.runs.into_iter().collect();
        Ok(Sorted::new(runs?, self.count))
    }
}

/// Sorts a batch into a temporary file.
fn spill(batch: &mut Batch, dir: &Path) -> io::Result<SortedRun> {
    let file = tempfile::tempfile_in(dir)?;
    let sections = batch.write_sorted(BufWriter::with_capacity(WRITE_BUFFER_BYTES, &file))?;
    Ok(SortedRun { store: Box::new(file), sections })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_out_in_order_with_their_words_however_many_files_they_pass_through() {
        let dir = tempfile::tempdir().unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        let describe =
            |item: &Item, words: &[u64]| ((item.location, item.start, -item.end, item.order), words.to_vec());
        for batch_bytes in [100, 5000, 300_000, usize::MAX] {
            let mut sorter = Sorter::with_batch_bytes(dir.path(), batch_bytes);
            let mut wanted = Vec::new();
            for order in 0..600 {
                let item = Item {
                    location: rng.u32(..3),
                    start: rng.i64(-9..9),
                    end: rng.i64(0..3),
                    order,
                    ..Item::default()
                };
                let word_count = if order % 99 == 0 { 9000 } else { rng.usize(..4) };
                let words = vec![order; word_count];
                sorter.push(item, &words);
                wanted.push(describe(&item, &words));
            }
            wanted.sort();

            let sorted = sorter.finish().unwrap();
            let mut found = Vec::new();
            for location in 0..3 {
                sorted.visit(location, |item, words| found.push(describe(item, words))).unwrap();
            }
            assert_eq!(found, wanted);
        }
    }
}
