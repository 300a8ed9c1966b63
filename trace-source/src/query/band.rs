//! Many tracks as one picture, with a pixel row or less for each.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::meta::Name;
use trace_core::read::{Run, TrackIndex};
use trace_core::samples::PathId;
use trace_core::text::mix;
use trace_core::zoom::{Tile, TileKey};
use trace_core::{Category, NameId, RunNs};

use super::ribbon::{Ribbon, precedence_of};
use crate::samples::{Bin, SampleCache, SampledTrack, ShownFunction};

/// The most cells that one query may ask for.
const MAX_CELLS: usize = 1 << 24;

/// Asks for some rows of the picture of many tracks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Band {
    /// The ribbons, from the top.
    pub ribbons: Arc<[Ribbon]>,
    /// How many ribbons share a row.
    pub per_row: usize,
    /// A column is two to this power nanoseconds wide.
    pub level: u32,
    /// The first column, counted from the run's start.
    pub first: i64,
    /// How many columns there are.
    pub columns: usize,
}

/// What a cell of a band shows.
#[derive(Debug, Serialize, Deserialize)]
pub enum BandRegion {
    /// A region, as the index of a process and the region's name there.
    Exact(usize, NameId),
    /// The innermost function of a sample, where the track is in no region.
    Sampled(ShownFunction),
}

/// The cells of a band, row by row.
#[derive(Debug, Serialize, Deserialize)]
pub struct BandImage {
    /// Each region or sampled function that is in the image.
    pub regions: Vec<BandRegion>,
    /// The innermost region of one of the row's tracks at one instant, both picked without bias: an index in
    /// `regions`, or one of the constants.
    pub snapshots: Vec<u16>,
    /// The exact share of the cell's time, out of 255, in which its busiest track is neither in MPI nor in
    /// OpenMP's runtime. Where a thread has no events, it is the share in which the thread runs.
    pub busiest: Vec<u8>,
}

impl BandImage {
    /// A device has no work, or a sampled thread is blocked outside any region.
    pub const IDLE: u16 = u16::MAX - 2;
    /// The thread is in no region.
    pub const OUTSIDE: u16 = u16::MAX - 1;
    /// No track of the row has begun, or all have ended.
    pub const ABSENT: u16 = u16::MAX;

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&self.snapshots[..]) + size_of_val(&self.busiest[..]) + size_of_val(&self.regions[..])
    }
}

/// Numbers the regions of an image. Regions of one text and category get one number in all processes.
#[derive(Default)]
struct RegionNumbers<'a> {
    regions: Vec<BandRegion>,
    numbers: FxHashMap<(&'a str, Category), u16>,
    function_numbers: FxHashMap<&'a ShownFunction, u16>,
}

impl<'a> RegionNumbers<'a> {
    fn number_of(&mut self, process: usize, id: NameId, name: &'a Name) -> u16 {
        let number = self.numbers.entry((&name.text, name.category));
        *number.or_insert_with(|| push_region(&mut self.regions, BandRegion::Exact(process, id)))
    }

    /// The number of the innermost function of a sampled path.
    fn number_of_path(&mut self, track: &SampledTrack<'a>, path: PathId) -> u16 {
        let Some(innermost) = track.frames(path).pop() else { return BandImage::OUTSIDE };
        let number = self.function_numbers.entry(innermost.shown);
        *number
            .or_insert_with(|| push_region(&mut self.regions, BandRegion::Sampled(innermost.shown.clone())))
    }
}

/// Adds a region, and returns its number.
fn push_region(regions: &mut Vec<BandRegion>, region: BandRegion) -> u16 {
    const LAST_NUMBER: usize = BandImage::IDLE as usize - 1;
    regions.push(region);
    (regions.len() - 1).min(LAST_NUMBER) as u16
}

/// One ribbon's cells, as [`BandImage`] has them.
struct RibbonCells {
    snapshots: Vec<u16>,
    busy: Vec<u8>,
}

impl RibbonCells {
    fn absent(columns: usize) -> Self {
        Self { snapshots: vec![BandImage::ABSENT; columns], busy: vec![0; columns] }
    }
}

/// One track in one column.
struct Cell<'a> {
    column: usize,
    /// The tile that holds the middle of the column.
    tile: &'a Tile,
    /// The bin of `tile` at the middle of the column.
    bin: usize,
    /// The share of the bin in which the track is busy, out of 255.
    busy: u8,
}

impl Band {
    /// How many rows the band has.
    pub fn rows(&self) -> usize {
        self.ribbons.len().div_ceil(self.per_row.max(1))
    }

    /// When a column begins.
    pub fn start_of(&self, column: usize) -> RunNs {
        self.first.saturating_add(column as i64).saturating_mul(1 << self.level)
    }

    fn middle_of(&self, column: usize) -> RunNs {
        self.start_of(column).saturating_add((1 << self.level) / 2)
    }

    pub(super) fn is_valid(&self, run: &Run) -> bool {
        self.per_row > 0
            && self.level <= TileKey::ROOT.level()
            && self.rows().saturating_mul(self.columns) <= MAX_CELLS
            && self.ribbons.iter().all(|ribbon| run.has(ribbon.track()))
    }

    pub(super) fn image(&self, run: &Run, samples: &SampleCache) -> BandImage {
        let mut snapshots = Vec::with_capacity(self.rows() * self.columns);
        let mut busiest = Vec::with_capacity(self.rows() * self.columns);
        let mut regions = RegionNumbers::default();
        for ribbons in self.ribbons.chunks(self.per_row) {
            let mut row = RibbonCells::absent(self.columns);
            // Each ribbon draws a hashed priority in each column, and the column shows the ribbon with the highest.
            let mut best_priorities = vec![0; self.columns];
            for &ribbon in ribbons {
                let cells = match ribbon {
                    Ribbon::Track(index) => self.cells_of_track(run, samples, index, &mut regions),
                    Ribbon::Device(_) => self.cells_of_device(run, ribbon, &mut regions),
                };
                for (column, best_priority) in best_priorities.iter_mut().enumerate() {
                    row.busy[column] = row.busy[column].max(cells.busy[column]);
                    let priority = self.lot_of(ribbon.track(), column);
                    if cells.snapshots[column] != BandImage::ABSENT && priority >= *best_priority {
                        *best_priority = priority;
                        row.snapshots[column] = cells.snapshots[column];
                    }
                }
            }
            snapshots.extend(row.snapshots);
            busiest.extend(row.busy);
        }
        BandImage { regions: regions.regions, snapshots, busiest }
    }

    /// A hash of a track and a column, which is the same in every band.
    #[inline]
    fn lot_of(&self, index: TrackIndex, column: usize) -> u64 {
        let seed = mix((index.process as u64) << 32 | index.track as u64);
        mix(seed ^ self.start_of(column) as u64)
    }

    fn cells_of_track<'a>(
        &self,
        run: &'a Run,
        samples: &'a SampleCache,
        index: TrackIndex,
        regions: &mut RegionNumbers<'a>,
    ) -> RibbonCells {
        let (_, track) = run.track(index);
        let names = track.names();
        let between_calls = if track.is_nested() { BandImage::OUTSIDE } else { BandImage::IDLE };
        let mut cells = RibbonCells::absent(self.columns);
        let mut number_by_slot = vec![BandImage::ABSENT; names.all().len()];
        self.visit_cells(run, index, |Cell { column, tile, bin, busy }| {
            cells.busy[column] = busy;
            let Some(&innermost) = tile.path(bin).iter().rfind(|&&name| name != NameId::NONE) else {
                cells.snapshots[column] = between_calls;
                return;
            };
            let number = &mut number_by_slot[names.slot(innermost)];
            if *number == BandImage::ABSENT {
                *number = regions.number_of(index.process, innermost, names.get(innermost));
            }
            cells.snapshots[column] = *number;
        });
        if let Some(sampled) = samples.track(run, index) {
            self.fill_with_samples(&mut cells, &sampled, regions);
        }
        cells
    }

    /// Gives the cells in which a thread is in no region its sampled function, or its sleep.
    fn fill_with_samples<'a>(
        &self,
        cells: &mut RibbonCells,
        track: &SampledTrack<'a>,
        regions: &mut RegionNumbers<'a>,
    ) {
        let mut number_by_path = FxHashMap::default();
        self.visit_sampled_cells(track, |column, bin| {
            let snapshot = &mut cells.snapshots[column];
            match *snapshot {
                BandImage::ABSENT => cells.busy[column] = bin.states.running(),
                BandImage::OUTSIDE => {}
                _ => return,
            }
            // A cell has no paler colour for a thread that runs in a part of it, so that part is its chance.
            let lot = (mix(self.lot_of(track.index, column)) % 255) as u8;
            *snapshot = match bin.path() {
                Some(path) if lot < bin.strength => {
                    *number_by_path.entry(path).or_insert_with(|| regions.number_of_path(track, path))
                }
                _ if lot >= u8::MAX - bin.states.blocked => BandImage::IDLE,
                _ => BandImage::OUTSIDE,
            };
        });
    }

    fn cells_of_device<'a>(
        &self,
        run: &'a Run,
        ribbon: Ribbon,
        regions: &mut RegionNumbers<'a>,
    ) -> RibbonCells {
        let (process, _) = run.track(ribbon.track());
        let names = process.names();
        let mut cells = RibbonCells::absent(self.columns);
        if let Some((start, end)) = process.lifetime() {
            let life = process.run_from_local(start)..process.run_from_local(end);
            for column in (0..self.columns).filter(|&column| life.contains(&self.middle_of(column))) {
                cells.snapshots[column] = BandImage::IDLE;
            }
        }
        let mut precedences = vec![0; self.columns];
        for index in ribbon.tracks(run) {
            self.visit_cells(run, index, |Cell { column, tile, bin, busy }| {
                cells.busy[column] = cells.busy[column].max(busy);
                for &id in tile.path(bin) {
                    let name = names.get(id);
                    if let Some(precedence) = precedence_of(name.meaning)
                        && precedence > precedences[column]
                    {
                        precedences[column] = precedence;
                        cells.snapshots[column] = regions.number_of(index.process, id, name);
                    }
                }
            });
        }
        cells
    }

    /// Visits each column in which a sampled thread exists, with the bin at the column's middle.
    fn visit_sampled_cells(&self, track: &SampledTrack, mut visit: impl FnMut(usize, Bin)) {
        let summary = &track.thread.summary;
        let local_middle_of = |column| track.process.local_from_run(self.middle_of(column));
        let from = local_middle_of(0).max(summary.start);
        let to = local_middle_of(self.columns).min(summary.end + 1);
        let keys = Vec::from_iter(TileKey::covering(self.level, from, to));
        let Some(first_key) = keys.first() else { return };
        let bins = track.bins(&keys);
        for column in 0..self.columns {
            let time = local_middle_of(column);
            if self.middle_of(column) >= 0 && (from..to).contains(&time) {
                visit(column, bins[((time - first_key.start()) >> self.level) as usize]);
            }
        }
    }

    /// Visits each column in which a track has events.
    fn visit_cells(&self, run: &Run, index: TrackIndex, mut visit: impl FnMut(Cell)) {
        let (process, track) = run.track(index);
        let Some((first_event, last_event)) = track.extent() else { return };
        let from = process.local_from_run(self.middle_of(0));
        let to = process.local_from_run(self.middle_of(self.columns));
        let keys: Vec<TileKey> =
            TileKey::covering(self.level, from.max(first_event), to.min(track.horizon() + 1)).collect();
        let tiles = track.tiles_at(&keys);
        let mut tiles = tiles.iter().peekable();

        // Within one band, a clock's correction is as good as a straight line.
        let correction_at = |time: u64| (time as i64).saturating_sub(process.run_from_local(time));
        let first_correction = correction_at(from);
        let drift_per_column =
            correction_at(to).saturating_sub(first_correction) as f64 / self.columns as f64;

        for column in 0..self.columns {
            let correction = first_correction.saturating_add((drift_per_column * column as f64) as i64);
            let Ok(time) = u64::try_from(self.middle_of(column).saturating_add(correction)) else { continue };
            while tiles.next_if(|tile| tile.key.end() <= time).is_some() {}
            let Some(&tile) = tiles.peek().filter(|tile| tile.key.start() <= time) else { continue };
            let bin = tile.key.bin_of(time);

            // Past its last event, a thread exists for as long as it is in a call.
            let track_end = if tile.depths[bin] > 0 { track.horizon() } else { last_event };
            let alive_from = first_event.max(tile.key.bin_start(bin));
            let alive_to = track_end.min(tile.key.bin_start(bin + 1));
            let alive_ns = alive_to.saturating_sub(alive_from);
            if alive_ns == 0 {
                continue;
            }
            let busy_ns = if track.is_nested() {
                let is_runtime = |category| matches!(category, Category::Mpi | Category::OpenMp);
                alive_ns.saturating_sub(time_in(tile, bin, is_runtime))
            } else {
                time_in(tile, bin, |_| true)
            };
            let busy = (255.0 * busy_ns as f64 / tile.key.bin_ns() as f64 + 0.5) as u8;
            visit(Cell { column, tile, bin, busy });
        }
    }
}

/// The nanoseconds of a bin that are spent in the wanted categories.
fn time_in(tile: &Tile, bin: usize, is_wanted: impl Fn(Category) -> bool) -> u64 {
    let mut sum = 0_u64;
    for (category, ns) in &tile.shares {
        if is_wanted(*category) {
            sum = sum.saturating_add(ns[bin]);
        }
    }
    sum
}
