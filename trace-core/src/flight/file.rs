//! The file that is pruned.

use std::io;
use std::path::{Path, PathBuf};

/// Where the copy of the file at `path` is while it is written. A kill may leave it there.
pub fn copy_path(path: &Path) -> PathBuf {
    path.with_added_extension("partial")
}

/// A file of frames that may grow at any time, and that a copy can replace.
pub trait Prunable {
    /// Where the last whole frame ends.
    fn end(&mut self) -> io::Result<u64>;
    /// Reads exactly `len` bytes from `offset`.
    fn read(&mut self, offset: u64, len: usize) -> io::Result<Vec<u8>>;
    /// Appends to the copy, and makes it first if there is none.
    fn append_to_copy(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Appends all that the file has from `offset` on to the copy, and puts the copy in the file's place.
    fn replace_by_copy(&mut self, offset: u64) -> io::Result<()>;
    /// Removes the copy, if there is one.
    fn remove_copy(&mut self);
}
