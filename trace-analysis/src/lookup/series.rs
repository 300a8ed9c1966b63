//! Counters and marks: which there are, and what they do in each bin of a tile.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Cancelled, Process, Run, Track, TrackIndex};
use trace_core::zoom::TileKey;
use trace_core::{Detail, LocalNs, NameId};

use super::bandwidth::bandwidths;
use super::counter::Counter;
use super::rates::{Rate, rates};
use crate::base::details::for_each_detail;

/// The least of some values, and then the most.
type ValueRange = [f64; 2];

/// The range of no values, which any other range replaces.
const EMPTY_RANGE: ValueRange = [f64::INFINITY, f64::NEG_INFINITY];

fn widen([least, most]: &mut ValueRange, [other_least, other_most]: ValueRange) {
    *least = least.min(other_least);
    *most = most.max(other_most);
}

/// One counter of one track, or all the track's marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SeriesId {
    /// The track.
    pub track: TrackIndex,
    /// The counter, or `None` for the marks.
    pub counter: Option<Counter>,
}

/// A series that a run has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// Which series this is.
    pub id: SeriesId,
    /// The least and the most of the series' finite values.
    pub range: ValueRange,
}

/// The points of one series in some period, summed up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// How many points there are.
    pub count: u64,
    /// The least and the most of the points' values.
    pub range: ValueRange,
    /// The time of the first point.
    pub first: LocalNs,
    /// The time of the last point.
    pub time: LocalNs,
    /// The last point. For an estimate it is a counter with no name, whose value is NaN where it becomes unknown.
    pub last: Detail,
}

impl Point {
    fn single(time: LocalNs, value: f64, detail: Detail) -> Self {
        Self { count: 1, range: [value, value], first: time, time, last: detail }
    }

    /// The value of the last point.
    pub fn value(&self) -> f64 {
        Reading::of(self.last).map_or(0.0, |reading| reading.value)
    }

    fn add(&mut self, more: &Self) {
        self.count += more.count;
        widen(&mut self.range, more.range);
        self.first = self.first.min(more.first);
        if more.time >= self.time {
            self.time = more.time;
            self.last = more.last;
        }
    }
}

/// What a counter's or a mark's event says.
struct Reading {
    /// See [`SeriesId::counter`].
    counter: Option<Counter>,
    /// A mark's value is 0.
    value: f64,
}

impl Reading {
    fn of(detail: Detail) -> Option<Self> {
        match detail {
            Detail::Counter { name, value } => Some(Self { counter: Some(Counter::Named(name)), value }),
            Detail::CounterInt { name, value } => {
                Some(Self { counter: Some(Counter::Named(name)), value: value as f64 })
            }
            Detail::Mark { .. } => Some(Self { counter: None, value: 0.0 }),
            _ => None,
        }
    }
}

type RangesBySeries = BTreeMap<SeriesId, ValueRange>;

/// Every series of the run, in the order of their ids.
pub fn series(run: &Run) -> Result<Vec<Series>, Cancelled> {
    let mut chunks = Vec::new();
    for index in run.track_indexes() {
        let (_, track) = run.track(index);
        chunks.extend(track.chunks_with_details().map(|chunk| (index, chunk)));
    }
    let add_chunk = |mut ranges, (index, chunk)| {
        add_ranges_of_chunk(run, index, chunk, &mut ranges);
        ranges
    };
    let mut ranges = Cancel::whole_or_cancelled(|| {
        chunks.into_par_iter().fold(RangesBySeries::new, add_chunk).reduce(RangesBySeries::new, merge_ranges)
    })?;
    let tracks: Vec<TrackIndex> = run.track_indexes().collect();
    let estimated: Result<Vec<_>, Cancelled> =
        tracks.into_par_iter().map(|index| ranges_of_rates(run, index)).collect();
    ranges.extend(estimated?.into_iter().flatten());
    let finish = |(id, range)| Series { id, range: if range == EMPTY_RANGE { [0.0, 0.0] } else { range } };
    Ok(ranges.into_iter().map(finish).collect())
}

fn add_ranges_of_chunk(run: &Run, index: TrackIndex, chunk: usize, ranges: &mut RangesBySeries) {
    let (_, track) = run.track(index);
    let Some(replay) = track.replay(chunk) else { return };
    replay.skim(|detail| {
        if let Some(Reading { counter, value }) = Reading::of(detail) {
            let range = ranges.entry(SeriesId { track: index, counter }).or_insert(EMPTY_RANGE);
            if value.is_finite() {
                widen(range, [value, value]);
            }
        }
    });
}

/// The series of a track that are worked out, and are in no chunk.
fn all_rates(process: &Process, track: &Track) -> Result<Vec<Rate>, Cancelled> {
    let mut all = rates(process, track)?;
    all.extend(Cancel::whole_or_cancelled(|| bandwidths(track))?);
    Ok(all)
}

fn ranges_of_rates(run: &Run, index: TrackIndex) -> Result<RangesBySeries, Cancelled> {
    let (process, track) = run.track(index);
    let mut ranges = RangesBySeries::new();
    for Rate { counter, steps } in all_rates(process, track)? {
        let range = ranges.entry(SeriesId { track: index, counter: Some(counter) }).or_insert(EMPTY_RANGE);
        for step in steps {
            widen(range, [step.value, step.value]);
        }
    }
    Ok(ranges)
}

fn merge_ranges(mut ranges: RangesBySeries, others: RangesBySeries) -> RangesBySeries {
    for (id, range) in others {
        widen(ranges.entry(id).or_insert(EMPTY_RANGE), range);
    }
    ranges
}

/// The points of one series in one chunk.
struct ChunkSum {
    chunk: usize,
    points: Point,
}

/// One track's series, summed up by chunk. A chunk that lies within one bin then need not be read again.
pub struct SeriesIndex {
    /// By [`SeriesId::counter`].
    sums: BTreeMap<Option<Counter>, Vec<ChunkSum>>,
    /// The estimates and the bandwidths, which are in no chunk.
    rates: Vec<Rate>,
}

impl SeriesIndex {
    /// Reads all of `track` that has details, and the samples of its counters.
    pub fn build(process: &Process, track: &Track) -> Result<Self, Cancelled> {
        let mut sums = BTreeMap::<_, Vec<ChunkSum>>::new();
        for chunk in track.chunks_with_details() {
            let mut by_counter = BTreeMap::new();
            visit_points(track, chunk, |counter, point| add_point(&mut by_counter, counter, point));
            for (counter, points) in by_counter {
                sums.entry(counter).or_default().push(ChunkSum { chunk, points });
            }
        }
        Cancel::check_here()?;
        Ok(Self { sums, rates: all_rates(process, track)? })
    }

    /// All points before the tile as one, if there are any, and then those in each of its bins that has some.
    pub fn tile(
        &self,
        track: &Track,
        counter: Option<Counter>,
        key: TileKey,
    ) -> Result<Vec<Point>, Cancelled> {
        let bin_of = |time| if time < key.start() { None } else { Some(key.bin_of(time)) };
        let mut bins = BTreeMap::new();
        for &ChunkSum { chunk, points } in self.sums.get(&counter).into_iter().flatten() {
            if points.first >= key.end() {
                continue;
            }
            if points.time < key.end() && bin_of(points.first) == bin_of(points.time) {
                add_point(&mut bins, bin_of(points.time), points);
                continue;
            }
            visit_points(track, chunk, |other_counter, point| {
                if other_counter == counter && point.time < key.end() {
                    add_point(&mut bins, bin_of(point.time), point);
                }
            });
        }
        if let Some(rate) = self.rates.iter().find(|rate| Some(rate.counter) == counter) {
            for (time, value) in rate.changes().take_while(|&(time, _)| time < key.end()) {
                let value = value.unwrap_or(f64::NAN);
                let point = Point::single(time, value, Detail::Counter { name: NameId::NONE, value });
                add_point(&mut bins, bin_of(time), point);
            }
        }
        Cancel::check_here()?;
        Ok(bins.into_values().collect())
    }
}

fn add_point<K: Ord>(points: &mut BTreeMap<K, Point>, key: K, more: Point) {
    points.entry(key).and_modify(|point| point.add(&more)).or_insert(more);
}

/// Gives `visit` each single point of one chunk, with its counter.
fn visit_points(track: &Track, chunk: usize, mut visit: impl FnMut(Option<Counter>, Point)) {
    for_each_detail(track, chunk, |time, detail, _| {
        if let Some(Reading { counter, value }) = Reading::of(detail) {
            visit(counter, Point::single(time, value, detail));
        }
    });
}
