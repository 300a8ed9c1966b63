//! A chunk whose head has been read, and whose events are still on disk.

use std::io;

use super::source::FrameRef;
use crate::Malformed;
use crate::codec::Replay;
use crate::format::chunk::{ChunkHead, Close, WholeHead};

/// A chunk that is still on disk.
pub struct Chunk {
    /// What the chunk's head says.
    pub head: ChunkHead,
    /// The spans that were open at the chunk's start and end within it, innermost first.
    pub(super) closes: Vec<Close>,
    /// How many dropped events the chunk's head counts.
    pub(super) dropped: u64,
    pub(super) frame: FrameRef,
    /// The index of the track's next chunk whose `min_depth` is lower, or the track's number of chunks.
    pub(super) next_shallower: usize,
}

impl Chunk {
    pub(super) fn new(frame: FrameRef, head: &[u8]) -> Result<Self, Malformed> {
        let WholeHead { fixed, closes, dropped } = ChunkHead::parse(head)?;
        Ok(Self { head: fixed, closes: closes.to_vec(), dropped, frame, next_shallower: 0 })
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
