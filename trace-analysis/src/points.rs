//! Counters and marks: which there are, and what they do in each bin of a tile.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Run, Track, TrackIndex};
use trace_core::zoom::TileKey;
use trace_core::{Detail, LocalNs, NameId, Open};

use crate::links::Details;

/// One counter of one track, or all its marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SeriesId {
    /// The track.
    pub track: TrackIndex,
    /// The counter, or nothing for the marks.
    pub counter: Option<NameId>,
}

/// A series, and the least and the most of its finite values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Series {
    pub id: SeriesId,
    pub range: [f64; 2],
}

/// The points in some stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// How many there are.
    pub count: u64,
    /// The least and the most of their values.
    pub range: [f64; 2],
    /// When the first is.
    pub first: LocalNs,
    /// When the last is.
    pub time: LocalNs,
    /// The last.
    pub last: Detail,
}

fn value_of(detail: Detail) -> Option<(Option<NameId>, f64)> {
    match detail {
        Detail::Counter { name, value } => Some((Some(name), value)),
        Detail::CounterInt { name, value } => Some((Some(name), value as f64)),
        Detail::Mark { .. } => Some((None, 0.0)),
        _ => None,
    }
}

fn widen(range: &mut [f64; 2], [least, most]: [f64; 2]) {
    *range = [range[0].min(least), range[1].max(most)];
}

impl Point {
    /// The value of the last.
    pub fn value(&self) -> f64 {
        value_of(self.last).map_or(0.0, |(_, value)| value)
    }

    fn add(&mut self, more: &Self) {
        self.count += more.count;
        widen(&mut self.range, more.range);
        self.first = self.first.min(more.first);
        if more.time >= self.time {
            (self.time, self.last) = (more.time, more.last);
        }
    }
}

fn add_at<K: Ord>(points: &mut BTreeMap<K, Point>, key: K, more: Point) {
    points.entry(key).and_modify(|point| point.add(&more)).or_insert(more);
}

fn visit_points(track: &Track, chunk: usize, mut visit: impl FnMut(Option<NameId>, Point)) {
    let mut visitor = Details(|time, last, _: &[Open]| {
        if let Some((counter, value)) = value_of(last) {
            visit(counter, Point { count: 1, range: [value; 2], first: time, time, last });
        }
    });
    track.visit_chunk(chunk, &mut visitor);
}

/// Every series of the run, in the order of their ids.
pub fn series(run: &Run) -> Vec<Series> {
    const EMPTY: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];
    let of_track = |index| run.track(index).1.chunks_with_details().map(move |chunk| (index, chunk));
    let chunks: Vec<_> = run.track_indexes().flat_map(of_track).collect();
    let found = chunks.into_par_iter().fold(BTreeMap::new, |mut found, (track, chunk)| {
        let mut note = |detail| {
            if let Some((counter, value)) = value_of(detail) {
                let range = found.entry(SeriesId { track, counter }).or_insert(EMPTY);
                widen(range, if value.is_finite() { [value; 2] } else { EMPTY });
            }
        };
        run.track(track).1.replay(chunk).into_iter().for_each(|replay| replay.skim(&mut note));
        found
    });
    let found = found.reduce(BTreeMap::new, |mut found, others| {
        others.into_iter().for_each(|(id, range)| widen(found.entry(id).or_insert(EMPTY), range));
        found
    });
    found
        .into_iter()
        .map(|(id, range)| Series { id, range: if range == EMPTY { [0.0; 2] } else { range } })
        .collect()
}

/// One track's series, summed up by chunk. A chunk that lies within one bin then need not be read again.
pub struct Points(BTreeMap<Option<NameId>, Vec<(usize, Point)>>);

impl Points {
    /// Reads all of `track` that has details.
    pub fn of(track: &Track) -> Self {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for chunk in track.chunks_with_details() {
            let mut sums = BTreeMap::new();
            visit_points(track, chunk, |counter, point| add_at(&mut sums, counter, point));
            sums.into_iter().for_each(|(counter, sum)| all.entry(counter).or_default().push((chunk, sum)));
        }
        Self(all)
    }

    /// All points before the tile as one, if there are any, and then those in each of its bins that has some.
    pub fn tile(&self, track: &Track, counter: Option<NameId>, key: TileKey) -> Vec<Point> {
        let (mut bins, bin_of) = (BTreeMap::new(), |time| (time >= key.start()).then(|| key.bin_of(time)));
        for &(chunk, sum) in
            self.0.get(&counter).into_iter().flatten().filter(|(_, sum)| sum.first < key.end())
        {
            if sum.time < key.end() && bin_of(sum.first) == bin_of(sum.time) {
                add_at(&mut bins, bin_of(sum.time), sum);
                continue;
            }
            visit_points(track, chunk, |other, point| {
                if other == counter && point.time < key.end() {
                    add_at(&mut bins, bin_of(point.time), point);
                }
            });
        }
        bins.into_values().collect()
    }
}
