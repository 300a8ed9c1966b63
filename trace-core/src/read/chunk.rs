//! A chunk whose head has been read, and whose events are still on disk.

use std::io;

use super::source::FrameRef;
use crate::Malformed;
use crate::codec::Replay;
use crate::format::chunk::{ChunkHead, Close};

/// A chunk that is still on disk.
pub struct Chunk {
    /// What the chunk's head says.
    pub head: ChunkHead,
    /// The spans that were open at the chunk's start and end within it, innermost first.
    pub(super) closes: Vec<Close>,
    pub(super) frame: FrameRef,
    /// The index of the track's next chunk whose `min_depth` is lower, or the track's number of chunks.
    pub(super) next_shallower: usize,
}

impl Chunk {
    pub(super) fn new(frame: FrameRef, head: &[u8]) -> Result<Self, Malformed> {
        let (head, closes) = ChunkHead::parse(head)?;
        Ok(Self { head, closes: closes.to_vec(), frame, next_shallower: 0 })
    }

    /// Reads the chunk's body, ready to decode its events.
    pub(super) fn replay(&self) -> io::Result<Replay> {
        Replay::new(self.head, self.frame.body()?).map_err(io::Error::other)
    }

    /// Whether the chunk holds anything but enters and leaves.
    pub fn has_details(&self) -> bool {
        self.frame.header.raw_len() > self.head.details_offset()
    }

    /// Whether this chunk's first event is the one after the last event of `earlier`.
    pub(super) fn follows(&self, earlier: &Self) -> bool {
        let next_event = earlier.head.first_event.get().wrapping_add(earlier.head.events.get().into());
        self.head.first_event.get() == next_event
    }
}
