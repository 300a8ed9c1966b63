//! Makes tiles from events.

use std::cell::Cell;

use super::{BINS, MAX_ROWS, Tile, TileKey};
use crate::chunk::{Replay, Visitor};
use crate::read::{Finished, Names, Track};
use crate::{Category, LocalNs, NameId, Open, Span};

/// Makes one track's tiles. They must be asked for in time order; then no chunk is read twice.
pub struct Sampler<'a> {
    track: &'a Track,
    /// The chunk in which the last tile ended, and the place.
    resume: Option<(usize, Replay)>,
}

impl<'a> Sampler<'a> {
    pub fn new(track: &'a Track) -> Self {
        Self { track, resume: None }
    }

    pub fn tile(&mut self, key: TileKey) -> Tile {
        if self.track.is_nested() { self.tile_of_calls(key) } else { self.tile_of_intervals(key) }
    }

    fn tile_of_calls(&mut self, key: TileKey) -> Tile {
        let track = self.track;
        let mut sweep = Sweep::new(key, track.names());
        for index in track.chunks_in(key.start(), key.end()) {
            let resumed = self.resume.take().filter(|(at, _)| *at == index).map(|(_, replay)| replay);
            let Some(mut replay) = resumed.or_else(|| track.replay(index)) else { continue };
            let head = &track.chunks()[index].head;
            // Before the first chunk, and where one is lost, nothing is known.
            sweep.hold(&[], head.start.get());
            self.advance(index, &mut replay, key.start(), &mut (), |_, replay| {
                let before = key.start().checked_sub(1)?;
                Some(replay.glide(before, u64::MAX, &[], &mut Default::default()).0)
            });
            self.advance(index, &mut replay, key.end(), &mut sweep, Sweep::glide);
            let last = index + 1 == track.chunks().len();
            sweep.hold(replay.stack(), if last { track.horizon() } else { head.end.get() });
            sweep.spans.extend(track.open_spans(index, &replay));
            self.resume = Some((index, replay));
        }
        sweep.hold(&[], key.end());
        sweep.tile.set_spans(sweep.spans);
        sweep.tile
    }

    /// Does what [`Track::advance`] does, but lets `glide` pass over all events that it can, and say how many.
    fn advance<V: Visitor>(
        &self,
        index: usize,
        replay: &mut Replay,
        to: LocalNs,
        visitor: &mut V,
        glide: impl Fn(&mut V, &mut Replay) -> Option<u32>,
    ) {
        let left = Cell::new(0);
        while left.get() == 0 {
            // Where it does not get far, it is not worth trying after every event.
            left.set(if glide(visitor, replay).unwrap_or(0) < 4 { 8 } else { 1 });
            let go = |time| time < to && left.get() > 0 && left.replace(left.get() - 1) > 0;
            self.track.advance_while(index, replay, visitor, go);
        }
    }

    fn tile_of_intervals(&self, key: TileKey) -> Tile {
        let mut tile = Tile::new(key);
        let samples = key.sample_times();
        let mut paths = vec![Vec::new(); BINS];
        let mut depths = [0; BINS];
        let mut spans = Vec::new();
        let mut add = Finished(|span: Span| {
            if !span.touches(key.start(), key.end()) {
                return;
            }
            let (lane, category) = (span.depth as usize, self.track.names().category(span.name));
            for bin in key.bin_of(span.start)..=key.bin_of(span.end.saturating_sub(1).max(span.start)) {
                tile.add_share(
                    category,
                    bin,
                    span.end.min(key.bin_start(bin + 1)) - span.start.max(key.bin_start(bin)),
                );
                depths[bin] = depths[bin].max(lane + 1);
                if lane < MAX_ROWS && (span.start..span.end).contains(&samples[bin]) {
                    let path = &mut paths[bin];
                    path.resize(path.len().max(lane + 1), NameId::NONE);
                    path[lane] = span.name;
                }
            }
            if key.lists(&span) {
                spans.push(span);
            }
        });
        for index in self.track.chunks_in(key.start(), key.end()) {
            self.track.visit_chunk(index, &mut add);
        }
        paths.into_iter().zip(depths).for_each(|(path, depth)| tile.push_bin(path, depth));
        tile.set_spans(spans);
        tile
    }
}

/// Moves through one tile of a thread, bin by bin.
struct Sweep<'a> {
    tile: Tile,
    names: &'a Names,
    spans: Vec<Span>,
    listed_from: u64,
    now: LocalNs,
    /// Up to this time, the sweep neither passes the sample nor leaves the bin.
    quiet_until: LocalNs,
    bin: usize,
    samples: [LocalNs; BINS],
    /// The bin's sample time, until it has been passed.
    sample: Option<LocalNs>,
    depth: usize,
    shares: [u64; Category::ALL.len()],
}

impl<'a> Sweep<'a> {
    fn new(key: TileKey, names: &'a Names) -> Self {
        let samples = key.sample_times();
        Self {
            tile: Tile::new(key),
            names,
            spans: Vec::new(),
            listed_from: key.listed_from(),
            now: key.start(),
            quiet_until: key.start(),
            bin: 0,
            samples,
            sample: Some(samples[0]),
            depth: 0,
            shares: Default::default(),
        }
    }

    /// Passes over the events that only add to the bin's sums.
    fn glide(&mut self, replay: &mut Replay) -> Option<u32> {
        if replay.now != self.now {
            return None;
        }
        let (events, depth) =
            replay.glide(self.quiet_until, self.listed_from, self.names.categories(), &mut self.shares);
        (self.now, self.depth) = (replay.now, self.depth.max(depth));
        Some(events)
    }

    /// Notes that `stack` was open from now until `until`.
    #[inline]
    fn hold(&mut self, stack: &[Open], until: LocalNs) {
        if until <= self.quiet_until {
            self.spend(stack, until);
        } else {
            self.cross(stack, until);
        }
    }

    #[inline]
    fn spend(&mut self, stack: &[Open], until: LocalNs) {
        if until > self.now {
            if let Some(top) = stack.last() {
                self.shares[self.names.category(top.name) as usize] += until - self.now;
                self.depth = self.depth.max(stack.len());
            }
            self.now = until;
        }
    }

    #[cold]
    fn cross(&mut self, stack: &[Open], until: LocalNs) {
        let key = self.tile.key;
        while self.bin < BINS {
            let bin_end = key.bin_start(self.bin + 1);
            if self.sample.take_if(|sample| *sample < until).is_some() {
                self.tile.set_path(stack.iter().map(|open| open.name));
            }
            self.spend(stack, until.min(bin_end));
            if until < bin_end {
                self.quiet_until = self.sample.unwrap_or(bin_end - 1);
                return;
            }
            self.tile.end_bin(std::mem::take(&mut self.depth));
            for (category, ns) in Category::ALL.into_iter().zip(std::mem::take(&mut self.shares)) {
                self.tile.add_share(category, self.bin, ns);
            }
            self.bin += 1;
            self.sample = self.samples.get(self.bin).copied();
        }
    }
}

impl Visitor for Sweep<'_> {
    #[inline]
    fn enter(&mut self, time: LocalNs, _: NameId, stack: &[Open]) {
        self.hold(stack, time);
        self.depth = self.depth.max(stack.len() + 1);
    }

    #[inline]
    fn leave(&mut self, end: LocalNs, Open { name, start }: Open, stack: &[Open]) {
        self.hold(stack, end);
        if end - start >= self.listed_from {
            self.spans.push(Span { depth: stack.len() as u32 - 1, start, end, name, finished: true });
        }
    }
}
