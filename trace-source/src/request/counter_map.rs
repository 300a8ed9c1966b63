//! The request for one counter as a heat map over ranks.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_analysis::base::RankBlocks;
use trace_analysis::{Point, Scope, SeriesId};
use trace_core::RunNs;
use trace_core::read::Cancelled;
use trace_core::zoom::TileKey;

use super::context::Context;
use crate::failure::Failure;

/// The most rows of a map. With more ranks, a row is a block of them.
const MAX_ROWS: usize = 128;
const COLUMNS: usize = 256;

/// Asks for the values of some series, by rank and over time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CounterMap {
    /// The part of the run to map.
    pub scope: Scope,
    /// The series, in the order of their tracks. They are those of one name.
    pub series: Vec<SeriesId>,
}

/// The answer to [`CounterMap`].
#[derive(Debug, Serialize, Deserialize)]
pub struct HeatMap {
    /// The time that the columns share equally.
    pub time: Range<RunNs>,
    /// The ranks of each row.
    pub blocks: Vec<Vec<u32>>,
    /// For each row, the highest value that any of its series has in each column. It is NaN where none has a value.
    pub highest: Vec<Vec<f64>>,
}

impl CounterMap {
    pub(super) fn answer(&self, context: &Context) -> Result<HeatMap, Failure> {
        let run = context.run;
        let time = self.scope.time_in(run);
        let blocks = RankBlocks::new(run, &self.scope.ranks, MAX_ROWS);
        let row_of = |id: &SeriesId| blocks.block_of(run.processes().get(id.track.process)?.meta.rank);
        let series =
            Vec::from_iter(self.series.iter().filter(|id| run.has(id.track) && row_of(id).is_some()));
        context.points.fill(run, series.iter().copied().copied())?;
        let by_series: Result<Vec<_>, Cancelled> =
            series.par_iter().map(|&&id| highest_values(context, id, &time)).collect();

        let mut highest = vec![vec![f64::NAN; COLUMNS]; blocks.count()];
        for (row, values) in series.into_iter().filter_map(row_of).zip(by_series?) {
            for (cell, value) in highest[row].iter_mut().zip(values) {
                *cell = cell.max(value);
            }
        }
        Ok(HeatMap { time, blocks: blocks.to_lists(), highest })
    }
}

/// The highest value that one series has in each column. A counter holds its value until it changes or its track ends.
fn highest_values(context: &Context, id: SeriesId, time: &Range<RunNs>) -> Result<Vec<f64>, Cancelled> {
    let (process, track) = context.run.track(id.track);
    let mut highest = vec![f64::NAN; COLUMNS];
    let length_ns = time.end.abs_diff(time.start).max(1);
    let mut raise = |during: Range<u64>, value: f64| {
        let from = process.run_from_local(during.start).max(time.start);
        let to = process.run_from_local(during.end).min(time.end);
        if from >= to {
            return;
        }
        let column_of = |ns: RunNs| {
            (u128::from(ns.abs_diff(time.start)) * COLUMNS as u128 / u128::from(length_ns)) as usize
        };
        for cell in &mut highest[column_of(from)..=column_of(to - 1)] {
            *cell = cell.max(value);
        }
    };
    let points = points_in(context, id, time)?;
    let last_seen = track.lifetime().map_or(0, |(_, end)| end).max(track.horizon());
    for (index, point) in points.iter().enumerate() {
        let [_, most] = point.range;
        // The first may stand for all points before the tiles, whose range does not count.
        if process.run_from_local(point.first) >= time.start {
            raise(point.first..point.time + 1, if most.is_finite() { most } else { f64::NAN });
        }
        let held_until = points.get(index + 1).map_or(last_seen, |next| next.first);
        raise(point.time..held_until, point.value());
    }
    Ok(highest)
}

/// The points of a series in bins that are narrower than a column, after the last point before them.
fn points_in(context: &Context, id: SeriesId, time: &Range<RunNs>) -> Result<Vec<Point>, Cancelled> {
    let (process, track) = context.run.track(id.track);
    let Some(index) = context.points.get(id.track) else { return Ok(Vec::new()) };
    let level = TileKey::level_for(time.end.abs_diff(time.start), 4 * COLUMNS as u32);
    let keys = TileKey::covering(level, process.local_from_run(time.start), process.local_from_run(time.end));
    let mut points = Vec::new();
    for (number, key) in keys.enumerate() {
        let of_tile = index.tile(track, id.counter, key)?;
        points.extend(of_tile.into_iter().filter(|point| number == 0 || point.time >= key.start()));
    }
    Ok(points)
}
