//! The rings that no track uses, and how large a track's next ring may be.

use std::io;
use std::sync::Mutex;

use super::ring::FreeRing;
use crate::output::ring_file::{RingFile, map_plain_memory};
use crate::sys::lock::lock;

/// Every track starts with this many slots, or fewer if the largest ring is smaller.
const FIRST_CAPACITY: u64 = 4096;
/// Each ring that a track grows into has so many times the slots of the last.
pub const GROWTH_FACTOR: u64 = 8;
/// Past this many bytes of rings, none grows any more.
const GROWTH_BUDGET: u64 = 1 << 30;

/// A track's first ring.
pub struct FirstRing {
    pub ring: FreeRing,
    /// Why the ring will not outlive the process, if it will not.
    pub reason_for_plain_memory: Option<io::Error>,
}

pub struct RingPool {
    free: Vec<FreeRing>,
    largest_capacity: u64,
    /// The size of the rings that have been made so far.
    bytes: u64,
}

impl RingPool {
    pub fn new(largest_capacity: u64) -> Self {
        Self { free: Vec::new(), largest_capacity, bytes: 0 }
    }

    /// A ring of the smallest size: in `file` if that can be done, and otherwise in plain memory.
    pub fn take_first(&mut self, file: &Mutex<RingFile>) -> io::Result<FirstRing> {
        let capacity = FIRST_CAPACITY.min(self.largest_capacity);
        match self.take(capacity, file) {
            Ok(ring) if lock(file).exists() => Ok(FirstRing { ring, reason_for_plain_memory: None }),
            Ok(ring) => {
                let reason = io::Error::other("no file for the buffers could be made");
                Ok(FirstRing { ring, reason_for_plain_memory: Some(reason) })
            }
            Err(cause) => {
                let ring = FreeRing::new(capacity, map_plain_memory)?;
                Ok(FirstRing { ring, reason_for_plain_memory: Some(cause) })
            }
        }
    }

    /// A ring of the next size after `old_capacity`, if there is such a size and it can be afforded.
    pub fn take_larger(&mut self, old_capacity: u64, file: &Mutex<RingFile>) -> Option<FreeRing> {
        let capacity = (old_capacity * GROWTH_FACTOR).min(self.largest_capacity);
        let is_affordable = self.bytes < GROWTH_BUDGET || self.index_of_free(capacity).is_some();
        if capacity <= old_capacity || !is_affordable {
            return None;
        }
        self.take(capacity, file).ok()
    }

    pub fn give_back(&mut self, ring: FreeRing) {
        self.free.push(ring);
    }

    fn index_of_free(&self, capacity: u64) -> Option<usize> {
        self.free.iter().position(|ring| ring.capacity() == capacity)
    }

    fn take(&mut self, capacity: u64, file: &Mutex<RingFile>) -> io::Result<FreeRing> {
        if let Some(index) = self.index_of_free(capacity) {
            return Ok(self.free.swap_remove(index));
        }
        let ring = FreeRing::new(capacity, |len| lock(file).map_more(len))?;
        self.bytes += FreeRing::bytes_for(capacity) as u64;
        Ok(ring)
    }
}
