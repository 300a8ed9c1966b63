//! Makes tiles from events.

use std::cell::Cell;

use super::sweep::Sweep;
use super::tile::{MAX_ROWS, Tile};
use crate::codec::{Replay, Visitor};
use crate::format::tile_key::{BINS, TileKey};
use crate::read::{Cancel, FinishedSpans, Names, Track};
use crate::{LocalNs, NameId, Span};

/// A fast-forward that skips fewer events than this was not worth trying.
const MIN_USEFUL_SKIP: u32 = 4;
/// After such a fast-forward, this many events are visited singly before the next try.
const EVENTS_BEFORE_RETRY: u32 = 8;

/// Makes one track's tiles. They must be asked for in time order; then no chunk is read twice.
pub struct TileMaker<'a> {
    track: &'a Track,
    /// Where the last tile ended.
    paused: Option<PausedReplay>,
}

struct PausedReplay {
    chunk: usize,
    replay: Replay,
}

impl<'a> TileMaker<'a> {
    pub fn new(track: &'a Track) -> Self {
        Self { track, paused: None }
    }

    pub fn make(&mut self, key: TileKey) -> Tile {
        // Indexes and caches keep a tile for longer than the work that asked for it, so it must be whole.
        let _uncancellable = Cancel::ignore();
        if self.track.is_nested() { self.tile_of_calls(key) } else { self.tile_of_intervals(key) }
    }

    fn tile_of_calls(&mut self, key: TileKey) -> Tile {
        let track = self.track;
        let mut sweep = Sweep::new(key, track.names());
        for index in track.chunks_in(key.start(), key.end()) {
            let Some(mut replay) = self.resume_or_read(index) else { continue };
            let head = &track.chunks()[index].head;
            // Before the first chunk, and where a chunk is lost, nothing is known.
            sweep.hold(&[], head.start.get());
            self.skip_to(index, &mut replay, key.start());
            self.advance(index, &mut replay, key.end(), &mut sweep, Sweep::fast_forward);
            let is_last_chunk = index + 1 == track.chunks().len();
            let known_until = if is_last_chunk { track.horizon() } else { head.end.get() };
            sweep.hold(replay.stack(), known_until);
            sweep.add_spans(track.open_spans(index, &replay));
            self.paused = Some(PausedReplay { chunk: index, replay });
        }
        sweep.finish()
    }

    fn resume_or_read(&mut self, index: usize) -> Option<Replay> {
        match self.paused.take() {
            Some(paused) if paused.chunk == index => Some(paused.replay),
            _ => self.track.replay(index),
        }
    }

    /// Moves `replay` past the events of chunk `index` that are before `to`.
    fn skip_to(&self, index: usize, replay: &mut Replay, to: LocalNs) {
        self.advance(index, replay, to, &mut (), |_, replay| {
            let Some(until) = to.checked_sub(1) else { return 0 };
            replay.fast_forward(until, u64::MAX, &[], &mut Default::default()).events
        });
    }

    /// Does what [`Track::advance`] does, but lets `fast_forward` skip all the events that it can.
    /// `fast_forward` returns how many events it has skipped.
    fn advance<V: Visitor>(
        &self,
        index: usize,
        replay: &mut Replay,
        to: LocalNs,
        visitor: &mut V,
        fast_forward: impl Fn(&mut V, &mut Replay) -> u32,
    ) {
        loop {
            let skipped = fast_forward(visitor, replay);
            let visits_left = Cell::new(if skipped < MIN_USEFUL_SKIP { EVENTS_BEFORE_RETRY } else { 1 });
            self.track.advance_while(index, replay, visitor, |time| {
                let is_accepted = time < to && visits_left.get() > 0;
                if is_accepted {
                    visits_left.set(visits_left.get() - 1);
                }
                is_accepted
            });
            // Visits are left over only at `to`, or at the chunk's end.
            if visits_left.get() > 0 {
                break;
            }
        }
    }

    fn tile_of_intervals(&self, key: TileKey) -> Tile {
        let mut bins = IntervalBins::new(key, self.track.names());
        for index in self.track.chunks_in(key.start(), key.end()) {
            self.track.visit_chunk(index, &mut FinishedSpans(|span| bins.add(span)));
        }
        bins.finish()
    }
}

/// A tile of a track of intervals, while the intervals come in any order.
struct IntervalBins<'a> {
    tile: Tile,
    names: &'a Names,
    snapshot_times: [LocalNs; BINS],
    /// For each bin, the region in each lane at the bin's snapshot time.
    paths: Vec<Vec<NameId>>,
    depths: [usize; BINS],
    listed_spans: Vec<Span>,
}

impl<'a> IntervalBins<'a> {
    fn new(key: TileKey, names: &'a Names) -> Self {
        Self {
            tile: Tile::new(key),
            names,
            snapshot_times: key.snapshot_times(),
            paths: vec![Vec::new(); BINS],
            depths: [0; BINS],
            listed_spans: Vec::new(),
        }
    }

    #[inline]
    fn add(&mut self, span: Span) {
        let key = self.tile.key;
        if !span.touches(key.start(), key.end()) {
            return;
        }
        let lane = span.depth as usize;
        let category = self.names.category(span.name);
        let last_instant = span.end.saturating_sub(1).max(span.start);
        for bin in key.bin_of(span.start)..=key.bin_of(last_instant) {
            let ns_in_bin = span.end.min(key.bin_start(bin + 1)) - span.start.max(key.bin_start(bin));
            self.tile.add_share(category, bin, ns_in_bin);
            self.depths[bin] = self.depths[bin].max(lane + 1);
            if lane < MAX_ROWS && (span.start..span.end).contains(&self.snapshot_times[bin]) {
                let path = &mut self.paths[bin];
                path.resize(path.len().max(lane + 1), NameId::NONE);
                path[lane] = span.name;
            }
        }
        if key.lists(&span) {
            self.listed_spans.push(span);
        }
    }

    fn finish(mut self) -> Tile {
        for (path, depth) in self.paths.into_iter().zip(self.depths) {
            self.tile.push_bin(path, depth);
        }
        self.tile.set_spans(self.listed_spans);
        self.tile
    }
}
