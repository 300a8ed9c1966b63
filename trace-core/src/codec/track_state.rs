//! What the encoder remembers of a track between chunks.

use super::lanes::Lanes;
use crate::format::chunk::ChunkHead;
use crate::model::{LocalNs, Open, TrackId, TrackKind};

/// Greater name ids come only from a damaged ring, and must not size [`TrackState::last_lengths`].
pub(super) const MAX_NAMES: usize = 1 << 24;

/// What a track carries from one chunk to the next.
pub struct TrackState {
    pub(super) id: TrackId,
    /// Whether the track holds whole intervals in any order, rather than nested calls.
    pub(super) is_unordered: bool,
    pub(super) stack: Vec<Open>,
    /// The time of the last event, if there is one.
    pub(super) last_time: Option<LocalNs>,
    /// How many events the track's chunks hold so far.
    pub(super) events: u64,
    /// Enters past [`crate::MAX_DEPTH`] whose leaves are still to come.
    pub(super) too_deep: u64,
    pub(super) lanes: Lanes,
    /// By name, the length of the last finished span.
    pub(super) last_lengths: Vec<u64>,
}

impl TrackState {
    /// A track with no events.
    pub fn new(id: TrackId, kind: TrackKind) -> Self {
        Self {
            id,
            is_unordered: kind != TrackKind::Thread,
            stack: Vec::new(),
            last_time: None,
            events: 0,
            too_deep: 0,
            lanes: Lanes::default(),
            last_lengths: Vec::new(),
        }
    }

    /// The track as it stands after the chunk with this head, which leaves `stack` open.
    pub fn after(head: &ChunkHead, stack: Vec<Open>) -> Self {
        Self {
            is_unordered: head.is_unordered(),
            stack,
            last_time: Some(head.end.get()),
            events: head.first_event.get().saturating_add(head.events.get().into()),
            ..Self::new(TrackId(head.track.get()), TrackKind::Thread)
        }
    }

    /// The regions that are open, outermost first.
    pub fn stack(&self) -> &[Open] {
        &self.stack
    }

    /// By name's id, the length of the last finished span, or 0. The entry for id 0 means nothing.
    pub fn last_lengths(&self) -> &[u64] {
        &self.last_lengths
    }

    /// Notes an interval of an earlier chunk, so that later intervals keep out of its lane.
    #[cfg(feature = "read")]
    pub(crate) fn recall_interval(&mut self, start: LocalNs, end: LocalNs) {
        self.lanes.place(start, end);
    }
}
