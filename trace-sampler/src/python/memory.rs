//! Reading another process's memory, which neither stops the process nor can harm it.
#![allow(unsafe_code)]

use std::{io, ptr};

use trace_symbols::python::Memory;

/// A read of a few bytes fetches their whole block, since frames lie side by side. No page is smaller than this.
const BLOCK_BYTES: usize = 4096;
const KEPT_BLOCKS: usize = 8;

/// Fills `bytes` with equal pieces from each of `addresses` in the process of the thread `tid`.
pub fn read_pieces(tid: u32, addresses: &[u64], bytes: &mut [u8]) -> io::Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    let piece_len = bytes.len() / addresses.len();
    let piece = |&address| libc::iovec {
        iov_base: ptr::without_provenance_mut(address as usize),
        iov_len: piece_len,
    };
    let theirs: Vec<libc::iovec> = addresses.iter().map(piece).collect();
    let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel writes only into `bytes`, and checks the other process's addresses.
    let len = unsafe { libc::process_vm_readv(tid as i32, &ours, 1, theirs.as_ptr(), theirs.len() as _, 0) };
    match usize::try_from(len) {
        Ok(len) if len == bytes.len() => Ok(()),
        Ok(_) => Err(io::ErrorKind::UnexpectedEof.into()),
        Err(_) => Err(io::Error::last_os_error()),
    }
}

/// A copy of the memory from `start` on.
pub struct Excerpt<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
}

impl Memory for Excerpt<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let offset = address.checked_sub(self.start)? as usize;
        bytes.copy_from_slice(self.bytes.get(offset..)?.get(..bytes.len())?);
        Some(())
    }
}

/// A process's memory at one instant.
pub struct ProcessMemory {
    tid: u32,
    /// The address of each block in `blocks`, once it has been fetched.
    starts: [Option<u64>; KEPT_BLOCKS],
    blocks: Vec<[u8; BLOCK_BYTES]>,
    /// The index of the block that was fetched longest ago.
    oldest: usize,
}

impl ProcessMemory {
    /// The memory of the process that has the thread `tid`.
    pub fn of(tid: u32) -> Self {
        Self { tid, starts: [None; KEPT_BLOCKS], blocks: vec![[0; BLOCK_BYTES]; KEPT_BLOCKS], oldest: 0 }
    }

    /// Goes on to a new instant, in the process that has the thread `tid`.
    pub fn restart(&mut self, tid: u32) {
        self.tid = tid;
        self.starts = [None; KEPT_BLOCKS];
        self.oldest = 0;
    }

    fn block_at(&mut self, start: u64) -> Option<&[u8]> {
        if let Some(index) = self.starts.iter().position(|&kept| kept == Some(start)) {
            return Some(&self.blocks[index]);
        }
        let index = self.oldest;
        self.oldest = (index + 1) % KEPT_BLOCKS;
        self.starts[index] = None;
        read_pieces(self.tid, &[start], &mut self.blocks[index]).ok()?;
        self.starts[index] = Some(start);
        Some(&self.blocks[index])
    }
}

impl Memory for ProcessMemory {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let offset = address as usize % BLOCK_BYTES;
        if offset + bytes.len() > BLOCK_BYTES {
            return read_pieces(self.tid, &[address], bytes).ok();
        }
        let start = address - offset as u64;
        Excerpt { start, bytes: self.block_at(start)? }.read(address, bytes)
    }
}
