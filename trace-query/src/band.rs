//! Many tracks as one picture, with a pixel row or less for each.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::read::{Run, TrackIndex};
use trace_core::text::mix;
use trace_core::zoom::{Tile, TileKey};
use trace_core::{Category, NameId, RunNs};

/// Asks for some rows of that picture.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Band {
    /// From the top.
    pub tracks: Arc<[TrackIndex]>,
    /// How many of them share a row.
    pub per_row: usize,
    /// A column is two to this power nanoseconds wide.
    pub level: u32,
    /// The first column, counted from the run's start.
    pub first: i64,
    /// How many there are.
    pub columns: usize,
}

/// The cells of a band, row by row.
#[derive(Debug, Serialize, Deserialize)]
pub struct BandImage {
    /// Each region that is in it, as a process and its name there.
    pub regions: Vec<(usize, NameId)>,
    /// The innermost region of one of the row's tracks at one instant, both picked without bias: an index in
    /// `regions`, or one of the two constants.
    pub sampled: Vec<u16>,
    /// The exact share of the cell's time, out of 255, in which its busiest track is neither in MPI nor in
    /// OpenMP's runtime.
    pub busiest: Vec<u8>,
}

impl BandImage {
    /// The track is in no region.
    pub const OUTSIDE: u16 = u16::MAX - 1;
    /// No track of the row has begun, or all have ended.
    pub const ABSENT: u16 = u16::MAX;
}

impl Band {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.tracks.len().div_ceil(self.per_row.max(1))
    }

    /// When a column begins.
    pub fn start_of(&self, column: usize) -> RunNs {
        self.first.saturating_add(column as i64).saturating_mul(1 << self.level)
    }

    pub(crate) fn is_valid(&self, run: &Run) -> bool {
        self.per_row > 0
            && self.level <= TileKey::ROOT.level()
            && self.rows().saturating_mul(self.columns) <= 1 << 24
            && self.tracks.iter().all(|&track| run.has(track))
    }

    pub(crate) fn image(&self, run: &Run) -> BandImage {
        let cells = self.rows() * self.columns;
        let (sampled, busiest) = (vec![BandImage::ABSENT; cells], vec![0; cells]);
        let mut image = BandImage { regions: Vec::new(), sampled, busiest };
        let mut numbers = FxHashMap::<(&str, Category), u16>::default();
        for (row, tracks) in self.tracks.chunks(self.per_row).enumerate() {
            // For each column, the lot of the track that it shows. The highest wins.
            let mut lots = vec![0; self.columns];
            for &index in tracks {
                let names = run.track(index).1.names();
                let mut known = vec![BandImage::ABSENT; names.all().len()];
                let seed = mix((index.process as u64) << 32 | index.track as u64);
                self.visit(run, index, |column, tile, bin, busy| {
                    let cell = row * self.columns + column;
                    image.busiest[cell] = image.busiest[cell].max(busy);
                    let lot = mix(seed ^ self.start_of(column) as u64);
                    if lot < lots[column] {
                        return;
                    }
                    let innermost = tile.path(bin).iter().rfind(|&&name| name != NameId::NONE);
                    lots[column] = lot;
                    image.sampled[cell] = innermost.map_or(BandImage::OUTSIDE, |&id| {
                        let (number, name) = (&mut known[names.slot(id)], names.get(id));
                        if *number == BandImage::ABSENT {
                            *number = *numbers.entry((&name.text, name.category)).or_insert_with(|| {
                                image.regions.push((index.process, id));
                                (image.regions.len() - 1).min(BandImage::OUTSIDE as usize - 1) as u16
                            });
                        }
                        *number
                    });
                });
            }
        }
        image
    }

    /// Visits each column in which a track exists: with the tile and the bin at its middle, and how busy that is.
    fn visit(&self, run: &Run, index: TrackIndex, mut visit: impl FnMut(usize, &Tile, usize, u8)) {
        let (process, track) = run.track(index);
        let Some((start, last)) = track.extent() else { return };
        let middle = |column| self.start_of(column).saturating_add((1 << self.level) / 2);
        let [from, to] = [0, self.columns].map(|column| process.local_from_run(middle(column)));
        let keys: Vec<TileKey> =
            TileKey::covering(self.level, from.max(start), to.min(track.horizon() + 1)).collect();
        let tiles = track.tiles_at(&keys);
        let mut rest = &tiles[..];
        // Within one band, a clock's correction is as good as a straight line.
        let [before, after] =
            [from, to].map(|time| (time as i64).saturating_sub(process.run_from_local(time)));
        let drift = after.saturating_sub(before) as f64 / self.columns as f64;
        for column in 0..self.columns {
            let correction = before.saturating_add((drift * column as f64) as i64);
            let Ok(time) = u64::try_from(middle(column).saturating_add(correction)) else { continue };
            rest = &rest[rest.iter().take_while(|tile| tile.key.end() <= time).count()..];
            let Some(tile) = rest.first().filter(|tile| tile.key.start() <= time) else { continue };
            let bin = tile.key.bin_of(time);
            // Past its last event, a thread exists for as long as it is in a call.
            let end = if tile.depths[bin] > 0 { track.horizon() } else { last };
            let alive =
                end.min(tile.key.bin_start(bin + 1)).saturating_sub(start.max(tile.key.bin_start(bin)));
            let sum = |wanted: &dyn Fn(Category) -> bool| {
                let shares = tile.shares.iter().filter(|(category, _)| wanted(*category));
                shares.fold(0_u64, |sum, (_, ns)| sum.saturating_add(ns[bin]))
            };
            let busy = match track.is_nested() {
                true => alive
                    .saturating_sub(sum(&|category| matches!(category, Category::Mpi | Category::OpenMp))),
                false => sum(&|_| true),
            };
            if alive > 0 {
                visit(column, tile, bin, (255.0 * busy as f64 / tile.key.bin_ns() as f64 + 0.5) as u8);
            }
        }
    }
}
