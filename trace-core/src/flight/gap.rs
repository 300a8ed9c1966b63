//! Successive chunks of one track that have been let go, and the stand-in that takes their place.

use std::collections::BTreeMap;

use super::index::Place;
use crate::codec::{CHUNK_EVENTS, ChunkEncoder, Columns, TrackState};
use crate::format::chunk::{ChunkHead, LetGo};
use crate::model::{Detail, Event, LocalNs, LossCause, NameId, Open};

pub struct Gap {
    /// The place of the gap's first chunk, which the stand-in takes.
    pub place: Place,
    /// The head that the gap would have as one chunk. Only its track, its sort, its times and its positions count.
    pub head: ChunkHead,
    events: u64,
    /// The regions that are open at the gap's end.
    stack: Vec<Open>,
    /// The latest value of each counter, and its time.
    counters: BTreeMap<NameId, (LocalNs, Detail)>,
    is_pool_thread: bool,
    dropped: u64,
}

impl Gap {
    /// An empty gap just before the chunk at `place`, which has this head.
    pub fn before(place: Place, head: ChunkHead) -> Self {
        Self {
            place,
            head,
            events: 0,
            stack: Vec::new(),
            counters: BTreeMap::new(),
            is_pool_thread: false,
            dropped: 0,
        }
    }

    /// Adds the next chunk, which leaves `stack` open.
    pub fn extend(&mut self, head: &ChunkHead, stack: &[Open]) {
        self.head.start = self.head.start.min(head.start);
        self.head.end = self.head.end.max(head.end);
        self.head.ring_position = head.ring_position;
        self.events += u64::from(head.events.get());
        stack.clone_into(&mut self.stack);
    }

    /// Takes a detail of a chunk that is added, in case it still holds after the gap.
    pub fn note(&mut self, time: LocalNs, detail: Detail) {
        match detail {
            Detail::Counter { name, .. } | Detail::CounterInt { name, .. } => {
                let latest = self.counters.entry(name).or_insert((time, detail));
                if time >= latest.0 {
                    *latest = (time, detail);
                }
            }
            Detail::PoolThread {} => self.is_pool_thread = true,
            Detail::Loss { cause: LossCause::Dropped, count, .. } => {
                self.dropped = self.dropped.saturating_add(count);
            }
            _ => {}
        }
    }

    /// The frames of the stand-in, which has `more` details besides the gap's own. Very many take several chunks.
    pub fn stand_in(&self, columns: &mut Columns, more: Vec<Detail>) -> Vec<u8> {
        let mut details = vec![Detail::LetGo {}];
        details.extend(self.is_pool_thread.then_some(Detail::PoolThread {}));
        details.extend(self.counters.values().map(|&(_, counter)| counter));
        details.extend(more);

        let end = self.head.end;
        let mut frames = Vec::new();
        let mut before = ChunkHead { events: 0.into(), ..self.head };
        let mut let_go = LetGo { from: self.head.start, events: self.events.into() };
        let mut dropped = self.dropped;
        for part in details.chunks(CHUNK_EVENTS) {
            let mut track = TrackState::after(&before, self.stack.clone());
            let mut chunk = ChunkEncoder::new(&mut track, columns);
            chunk.stand_in_for(let_go);
            chunk.dropped(std::mem::take(&mut dropped));
            for &detail in part {
                chunk.event(end.get(), Event::Detail(detail));
            }
            chunk.finish(&mut frames, 0, self.head.ring_position.get());
            before.first_event += let_go.events;
            let_go = LetGo { from: end, events: 0.into() };
        }
        frames
    }
}
