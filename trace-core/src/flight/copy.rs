//! Writing the new file, a little at a time.

use std::collections::VecDeque;
use std::io;

use super::file::Prunable;
use super::index::{Extent, Index, Piece};

/// About so much is copied in one step, between which the writer thread empties the rings.
const STEP_BYTES: u64 = 256 << 10;

/// A copy that is under way.
pub struct FileCopy {
    /// What is still to be written.
    left: VecDeque<Piece>,
    sums_len: u64,
}

impl FileCopy {
    /// Plans a copy that has the pieces of `index`, and then `sums`. The index must not change until it is finished.
    pub fn of(index: &Index, sums: Vec<u8>) -> Self {
        let mut left = VecDeque::new();
        for piece in index.pieces.values() {
            match (piece, left.back_mut()) {
                (Piece::InFile(next), Some(Piece::InFile(last))) if last.end() == next.offset => {
                    last.len += next.len;
                }
                (Piece::InFile(next), _) => left.push_back(Piece::InFile(*next)),
                (Piece::New(frames), _) => left.push_back(Piece::New(frames.clone())),
            }
        }
        let sums_len = sums.len() as u64;
        left.push_back(Piece::New(sums));
        Self { left, sums_len }
    }

    /// Writes the next bytes, and says whether any are left.
    pub fn step(&mut self, file: &mut impl Prunable) -> io::Result<bool> {
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < STEP_BYTES
            && let Some(piece) = self.left.pop_front()
        {
            match piece {
                Piece::New(frames) => bytes.extend(frames),
                Piece::InFile(Extent { offset, len }) => {
                    let taken = len.min(STEP_BYTES);
                    bytes.extend(file.read(offset, taken as usize)?);
                    if taken < len {
                        self.left
                            .push_front(Piece::InFile(Extent { offset: offset + taken, len: len - taken }));
                    }
                }
            }
        }
        file.append_to_copy(&bytes)?;
        Ok(!self.left.is_empty())
    }

    /// Puts the copy in the file's place, with all from `unread` on. Returns where those bytes are now.
    pub fn finish(&self, file: &mut impl Prunable, index: &mut Index, unread: u64) -> io::Result<u64> {
        file.replace_by_copy(unread)?;
        let mut offset = 0;
        for piece in index.pieces.values_mut() {
            let len = match piece {
                Piece::InFile(extent) => extent.len,
                Piece::New(frames) => frames.len() as u64,
            };
            *piece = Piece::InFile(Extent { offset, len });
            offset += len;
        }
        index.unwanted_bytes = 0;
        Ok(offset + self.sums_len)
    }
}
