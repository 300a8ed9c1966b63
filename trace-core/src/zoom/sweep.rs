//! Fills one tile of a thread, bin by bin, as the thread's events go by.

use super::tile::Tile;
use crate::codec::{Replay, Visitor};
use crate::format::tile_key::{BINS, TileKey};
use crate::read::Names;
use crate::{Category, LocalNs, NameId, Open, Span};

/// A tile of a thread in the making.
pub struct Sweep<'a> {
    tile: Tile,
    names: &'a Names,
    /// The spans that the tile may list.
    spans: Vec<Span>,
    /// The length of the shortest finished span that the tile lists.
    min_listed_ns: u64,
    /// The time up to which the tile is filled.
    now: LocalNs,
    /// Up to this time, the sweep neither passes the bin's snapshot nor leaves the bin.
    quiet_until: LocalNs,
    /// The bin that is being filled.
    bin: usize,
    snapshot_times: [LocalNs; BINS],
    /// The bin's snapshot time, until the sweep has passed that time.
    pending_snapshot: Option<LocalNs>,
    /// The greatest depth in the bin so far.
    bin_depth: usize,
    /// For each category, its nanoseconds in the bin so far.
    bin_shares: [u64; Category::ALL.len()],
}

impl<'a> Sweep<'a> {
    pub fn new(key: TileKey, names: &'a Names) -> Self {
        let snapshot_times = key.snapshot_times();
        Self {
            tile: Tile::new(key),
            names,
            spans: Vec::new(),
            min_listed_ns: key.min_listed_ns(),
            now: key.start(),
            quiet_until: key.start(),
            bin: 0,
            snapshot_times,
            pending_snapshot: Some(snapshot_times[0]),
            bin_depth: 0,
            bin_shares: Default::default(),
        }
    }

    /// Skips the events that only add to the bin's sums, and returns how many it has skipped.
    pub fn fast_forward(&mut self, replay: &mut Replay) -> u32 {
        // The replay would count all time since its last event, and some of that may be counted or before the tile.
        if replay.now != self.now {
            return 0;
        }
        let categories = self.names.categories();
        let skipped =
            replay.fast_forward(self.quiet_until, self.min_listed_ns, categories, &mut self.bin_shares);
        self.now = replay.now;
        self.bin_depth = self.bin_depth.max(skipped.max_depth);
        skipped.events
    }

    /// Adds spans whose leaves the sweep has not visited.
    pub fn add_spans(&mut self, spans: Vec<Span>) {
        self.spans.extend(spans);
    }

    /// Notes that `stack` was open from now until `until`.
    #[inline]
    pub fn hold(&mut self, stack: &[Open], until: LocalNs) {
        if until <= self.quiet_until {
            self.hold_within_bin(stack, until);
        } else {
            self.hold_across_bins(stack, until);
        }
    }

    #[inline]
    fn hold_within_bin(&mut self, stack: &[Open], until: LocalNs) {
        if until > self.now {
            if let Some(innermost) = stack.last() {
                self.bin_shares[self.names.category(innermost.name) as usize] += until - self.now;
                self.bin_depth = self.bin_depth.max(stack.len());
            }
            self.now = until;
        }
    }

    /// Does what [`Sweep::hold`] does, for a time that passes a snapshot or the end of a bin.
    #[cold]
    fn hold_across_bins(&mut self, stack: &[Open], until: LocalNs) {
        while self.bin < BINS {
            let bin_end = self.tile.key.bin_start(self.bin + 1);
            if self.pending_snapshot.is_some_and(|time| time < until) {
                self.pending_snapshot = None;
                self.tile.set_path(stack.iter().map(|open| open.name));
            }
            self.hold_within_bin(stack, until.min(bin_end));
            if until < bin_end {
                self.quiet_until = self.pending_snapshot.unwrap_or(bin_end - 1);
                return;
            }
            self.finish_bin();
        }
    }

    #[inline]
    fn finish_bin(&mut self) {
        self.tile.end_bin(std::mem::take(&mut self.bin_depth));
        for (category, ns) in Category::ALL.into_iter().zip(std::mem::take(&mut self.bin_shares)) {
            self.tile.add_share(category, self.bin, ns);
        }
        self.bin += 1;
        self.pending_snapshot = self.snapshot_times.get(self.bin).copied();
    }

    /// The tile, with nothing open in whatever time is left of it.
    pub fn finish(mut self) -> Tile {
        self.hold(&[], self.tile.key.end());
        self.tile.set_spans(self.spans);
        self.tile
    }
}

impl Visitor for Sweep<'_> {
    #[inline]
    fn enter(&mut self, time: LocalNs, _: NameId, stack: &[Open]) {
        self.hold(stack, time);
        self.bin_depth = self.bin_depth.max(stack.len() + 1);
    }

    #[inline]
    fn leave(&mut self, end: LocalNs, Open { name, start }: Open, stack: &[Open]) {
        self.hold(stack, end);
        if end - start >= self.min_listed_ns {
            self.spans.push(Span { depth: stack.len() as u32 - 1, start, end, name, finished: true });
        }
    }
}
