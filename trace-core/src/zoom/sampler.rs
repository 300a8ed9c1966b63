//! Makes tiles from events.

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
            track.advance(index, &mut replay, key.start(), &mut ());
            track.advance(index, &mut replay, key.end(), &mut sweep);
            let last = index + 1 == track.chunks().len();
            sweep.hold(replay.stack(), if last { track.horizon() } else { head.end.get() });
            sweep.spans.extend(track.open_spans(index, &replay));
            self.resume = Some((index, replay));
        }
        sweep.hold(&[], key.end());
        sweep.tile.set_spans(sweep.spans);
        sweep.tile
    }

    fn tile_of_intervals(&self, key: TileKey) -> Tile {
        let mut tile = Tile::new(key);
        let samples: Vec<LocalNs> = (0..BINS).map(|bin| key.sample_time(bin)).collect();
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
    /// The bin's sample time, until it has been passed.
    sample: Option<LocalNs>,
    path: Vec<NameId>,
    depth: usize,
    shares: [u64; Category::ALL.len()],
}

impl<'a> Sweep<'a> {
    fn new(key: TileKey, names: &'a Names) -> Self {
        Self {
            tile: Tile::new(key),
            names,
            spans: Vec::new(),
            listed_from: key.listed_from(),
            now: key.start(),
            quiet_until: key.start(),
            bin: 0,
            sample: Some(key.sample_time(0)),
            path: Vec::new(),
            depth: 0,
            shares: Default::default(),
        }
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
                self.path.extend(stack.iter().take(MAX_ROWS).map(|open| open.name));
            }
            self.spend(stack, until.min(bin_end));
            if until < bin_end {
                self.quiet_until = self.sample.unwrap_or(bin_end - 1);
                return;
            }
            self.tile.push_bin(self.path.drain(..), std::mem::take(&mut self.depth));
            for (category, ns) in Category::ALL.into_iter().zip(std::mem::take(&mut self.shares)) {
                self.tile.add_share(category, self.bin, ns);
            }
            self.bin += 1;
            self.sample = Some(key.sample_time(self.bin));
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
