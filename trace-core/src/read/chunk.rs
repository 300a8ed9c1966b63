//! A chunk whose head has been read, and whose events are still on disk.

use std::io;

use super::source::FrameRef;
use crate::Malformed;
use crate::codec::Replay;
use crate::format::chunk::{ChunkHead, Close, LetGo, WholeHead};

/// A chunk that is still on disk.
pub struct Chunk {
    /// What the chunk's head says.
    pub head: ChunkHead,
    /// The spans that were open at the chunk's start and end within it, innermost first.
    pub(super) closes: Vec<Close>,
    /// How many dropped events the chunk's head counts.
    pub(super) dropped: u64,
    /// What the chunk takes the place of, if it is a stand-in. That is rare, and chunks are many.
    pub(super) let_go: Option<Box<LetGo>>,
    pub(super) frame: FrameRef,
    /// The index of the track's next chunk whose `min_depth` is lower, or the track's number of chunks.
    pub(super) next_shallower: usize,
}

impl Chunk {
    pub(super) fn new(frame: FrameRef, head: &[u8]) -> Result<Self, Malformed> {
        let WholeHead { fixed, closes, dropped, let_go } = ChunkHead::parse(head)?;
        let let_go = let_go.map(Box::new);
        Ok(Self { head: fixed, closes: closes.to_vec(), dropped, let_go, frame, next_shallower: 0 })
    }

    /// Reads the chunk's body, ready to decode its events.
    pub(super) fn replay(&self) -> io::Result<Replay> {
        Replay::new(self.head, self.frame.body()?).map_err(io::Error::other)
    }

    /// Whether the chunk holds anything but enters and leaves.
    pub fn has_details(&self) -> bool {
        self.frame.header.raw_len() > self.head.details_offset()
    }

    /// How many events the track has recorded up to this chunk's end.
    pub(super) fn next_event(&self) -> u64 {
        let events = self.let_go.as_ref().map_or(self.head.events.get().into(), |let_go| let_go.events.get());
        self.head.first_event.get().wrapping_add(events)
    }

    /// Whether no chunk has been lost between `earlier` and this one.
    pub(super) fn follows(&self, earlier: &Self) -> bool {
        self.head.first_event.get() == earlier.next_event()
    }
}
