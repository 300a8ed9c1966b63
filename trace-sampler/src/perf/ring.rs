//! A buffer that the kernel writes records into, and this process reads.
#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, fence};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::event::Event;
use super::limits::page_bytes;

/// Records are made of words of this many bytes, so none straddles the ring's end.
const WORD: u64 = 8;
/// The offsets of the control fields.
const HEAD: usize = offset_of!(perf_event_mmap_page, data_head);
const TAIL: usize = offset_of!(perf_event_mmap_page, data_tail);

fn control_field(map: &MmapRaw, offset: usize) -> &AtomicU64 {
    // SAFETY: the callers' offsets are of aligned words in the first page, which the kernel accesses atomically.
    unsafe { AtomicU64::from_ptr(map.as_mut_ptr().add(offset).cast()) }
}

/// An event's ring: a page of control fields, and then the records.
pub struct Ring {
    map: Arc<MmapRaw>,
    /// Where the records start in the mapping.
    data_offset: usize,
    /// The bytes for records, a power of two.
    len: u64,
    /// The kernel may write over all that is before this position.
    tail: u64,
    /// All that is before this position has been written.
    head: u64,
}

impl Ring {
    /// Maps a ring of `len` bytes, which must be a power of two and at least a page.
    pub fn map(event: &Event, len: usize) -> io::Result<Self> {
        let data_offset = page_bytes();
        let map = MmapOptions::new().len(data_offset + len).map_raw(event.as_raw_fd())?;
        Ok(Self { map: Arc::new(map), data_offset, len: len as u64, tail: 0, head: 0 })
    }

    /// A view of the ring for another thread.
    pub fn view(&self) -> RingView {
        RingView { map: self.map.clone(), data_offset: self.data_offset, len: self.len }
    }

    /// The positions of the records that are waiting now.
    pub fn waiting(&mut self) -> Range<u64> {
        // This pairs with the kernel's barrier before it moves the head.
        self.head = control_field(&self.map, HEAD).load(Ordering::Acquire);
        self.tail..self.head
    }

    /// Whether the ring is so full that records may have found no room.
    pub fn is_crowded(&mut self) -> bool {
        let waiting = self.waiting();
        waiting.end - waiting.start > self.len / 2
    }

    /// The bytes from `position` up to the head, or up to the ring's end if that comes first.
    fn bytes_from(&self, position: u64) -> &[u8] {
        assert!((self.tail..=self.head).contains(&position) && self.head - self.tail <= self.len);
        let index = position % self.len;
        let len = (self.head - position).min(self.len - index);
        // SAFETY: the range is inside the mapping, and the kernel does not write between the tail and the head.
        unsafe {
            std::slice::from_raw_parts(self.map.as_ptr().add(self.data_offset + index as usize), len as usize)
        }
    }

    /// Word number `index` of the waiting record at `position`.
    pub fn word(&self, position: u64, index: u64) -> u64 {
        let bytes = self.bytes_from(position + index * WORD);
        bytes.first_chunk().map_or(0, |&word| u64::from_ne_bytes(word))
    }

    /// The `len` bytes of a waiting record. They are copied into `spare` only if they go round the ring's end.
    pub fn record<'a>(&'a self, position: u64, len: usize, spare: &'a mut Vec<u8>) -> &'a [u8] {
        let first_part = self.bytes_from(position);
        if let Some(whole) = first_part.get(..len) {
            return whole;
        }
        spare.clear();
        spare.extend_from_slice(first_part);
        spare.extend_from_slice(
            &self.bytes_from(position + first_part.len() as u64)[..len - first_part.len()],
        );
        spare
    }

    /// Gives the space before `position` back to the kernel.
    pub fn consume(&mut self, position: u64) {
        self.tail = position;
        // This pairs with the kernel's load of the tail before it writes.
        control_field(&self.map, TAIL).store(position, Ordering::Release);
    }
}

/// Lets a second thread look at a ring's newest record, and consumes nothing.
pub struct RingView {
    map: Arc<MmapRaw>,
    data_offset: usize,
    len: u64,
}

impl RingView {
    /// Whether a quarter of the ring waits to be consumed.
    pub fn is_filling(&self) -> bool {
        let tail = control_field(&self.map, TAIL).load(Ordering::Relaxed);
        control_field(&self.map, HEAD).load(Ordering::Relaxed).saturating_sub(tail) >= self.len / 4
    }

    /// Fills `bytes` with the last that the kernel has written. Returns false if there are too few, or if the kernel
    /// has written more meanwhile.
    pub fn copy_newest(&self, bytes: &mut [u8]) -> bool {
        // This pairs with the kernel's barrier before it moves the head.
        let head = control_field(&self.map, HEAD).load(Ordering::Acquire);
        if bytes.len() as u64 > head.min(self.len / 2) {
            return false;
        }
        let index = (head - bytes.len() as u64) % self.len;
        let first_len = bytes.len().min((self.len - index) as usize);
        let (first, second) = bytes.split_at_mut(first_len);
        // SAFETY: both ranges are inside the mapping. The kernel writes there only after the head has moved on, and
        // the copy is then not used.
        unsafe {
            let data = self.map.as_ptr().add(self.data_offset);
            data.add(index as usize).copy_to_nonoverlapping(first.as_mut_ptr(), first.len());
            data.copy_to_nonoverlapping(second.as_mut_ptr(), second.len());
        }
        fence(Ordering::Acquire);
        control_field(&self.map, HEAD).load(Ordering::Relaxed) == head
    }
}
