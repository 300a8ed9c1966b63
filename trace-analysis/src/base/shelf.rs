//! Many items in a file of the cache, such that those of some time can be read alone, from the most important on.
//!
//! Each item has a *level*, and level 0 matters most. A block holds items of one level that are near in time. So a view reads
//! only about as many items as it shows, at any zoom.
//!
//! ```text
//! | block | block | ... | contents | the length of the contents |
//! ```

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;

use super::peers::Portable;
use super::remembered::{sealed, unsealed};

const BLOCK_ITEMS: usize = 2048;

#[derive(Serialize, Deserialize)]
struct Block {
    /// From the earliest to the latest time of the block's items.
    from: RunNs,
    to: RunNs,
    bytes: Range<u64>,
}

/// By level.
type Contents = Vec<Vec<Block>>;

/// The items of one level that are not yet written.
struct OpenBlock<T> {
    items: Vec<T>,
    from: RunNs,
    to: RunNs,
}

impl<T> Default for OpenBlock<T> {
    fn default() -> Self {
        Self { items: Vec::new(), from: RunNs::MAX, to: RunNs::MIN }
    }
}

pub struct ShelfWriter<'a, T> {
    file: &'a mut File,
    /// By level.
    open: Vec<OpenBlock<T>>,
    contents: Contents,
}

impl<'a, T: Portable> ShelfWriter<'a, T> {
    pub fn new(file: &'a mut File) -> Self {
        Self { file, open: Vec::new(), contents: Vec::new() }
    }

    /// Adds an item that has these two times. Items should come in about the order of their times.
    pub fn add(&mut self, item: T, level: usize, [one, other]: [RunNs; 2]) -> io::Result<()> {
        if self.open.len() <= level {
            self.open.resize_with(level + 1, OpenBlock::default);
            self.contents.resize_with(level + 1, Vec::new);
        }
        let block = &mut self.open[level];
        block.items.push(item);
        block.from = block.from.min(one).min(other);
        block.to = block.to.max(one).max(other);
        if block.items.len() == BLOCK_ITEMS { self.write_block(level) } else { Ok(()) }
    }

    fn write_block(&mut self, level: usize) -> io::Result<()> {
        let OpenBlock { items, from, to } = std::mem::take(&mut self.open[level]);
        let start = self.file.stream_position()?;
        self.file.write_all(&sealed(&items))?;
        self.contents[level].push(Block { from, to, bytes: start..self.file.stream_position()? });
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        for level in 0..self.open.len() {
            self.write_block(level)?;
        }
        let contents = sealed(&self.contents);
        self.file.write_all(&contents)?;
        self.file.write_all(&(contents.len() as u64).to_le_bytes())
    }
}

pub struct Shelf<T> {
    file: File,
    contents: Contents,
    items: PhantomData<T>,
}

fn read_bytes(mut file: &File, bytes: Range<u64>) -> Option<Vec<u8>> {
    file.seek(SeekFrom::Start(bytes.start)).ok()?;
    let mut read = Vec::new();
    file.take(bytes.end - bytes.start).read_to_end(&mut read).ok()?;
    Some(read)
}

impl<T: Portable> Shelf<T> {
    /// The shelf at `path`, unless it is missing or damaged.
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let end = file.metadata().ok()?.len().checked_sub(size_of::<u64>() as u64)?;
        let len = u64::from_le_bytes(*read_bytes(&file, end..u64::MAX)?.first_chunk()?);
        let contents = unsealed(&read_bytes(&file, end.checked_sub(len)?..end)?)?;
        Some(Self { file, contents, items: PhantomData })
    }

    pub fn level_count(&self) -> usize {
        self.contents.len()
    }

    /// The items of each block of `level` that touches `within`, in the order of their adding. A damaged block gives `None`.
    pub fn blocks(&self, level: usize, within: &Range<RunNs>) -> impl Iterator<Item = Option<Vec<T>>> {
        let blocks = self.contents.get(level).into_iter().flatten();
        let touching = blocks.filter(|block| block.from < within.end && block.to >= within.start);
        touching.map(|block| unsealed(&read_bytes(&self.file, block.bytes.clone())?))
    }

    /// The items in `within` that `is_wanted` accepts, of as many levels as it takes to have over `most`.
    pub fn most_important(
        &self,
        within: &Range<RunNs>,
        most: usize,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Option<Vec<T>> {
        let mut found = Vec::new();
        for level in 0..self.level_count() {
            for block in self.blocks(level, within) {
                found.extend(block?.into_iter().filter(&is_wanted));
            }
            if found.len() > most {
                break;
            }
        }
        Some(found)
    }
}
