//! The points of a counter, or a track's marks, that are in view.

use trace_analysis::{Point, SeriesId};
use trace_core::LocalNs;
use trace_core::zoom::TileKey;
use trace_source::{Answer, Query};

use super::cover::{Piece, cover};
use crate::data::Queries;

/// A stretch of a series whose points are known.
pub struct KnownStretch<'a> {
    pub from: LocalNs,
    pub to: LocalNs,
    /// The last point before the stretch, whose value a counter still has when the stretch begins.
    pub before: Option<&'a Point>,
    pub points: &'a [Point],
}

/// What is known of a series in the tiles `keys`, in the order of time. It asks for the rest.
pub fn known_stretches<'a>(
    queries: &'a mut Queries,
    series: SeriesId,
    keys: &[TileKey],
) -> Vec<KnownStretch<'a>> {
    let pieces = cover(queries, keys, |key| Query::Points(series, key));
    let mut stretches = Vec::new();
    for Piece { source, part } in pieces {
        let Some(Answer::Points(all)) = queries.get(&Query::Points(series, source)) else { continue };
        let first = all.partition_point(|point| point.time < part.start());
        let end = all.partition_point(|point| point.time < part.end());
        stretches.push(KnownStretch {
            from: part.start(),
            to: part.end(),
            before: all[..first].last(),
            points: &all[first..end.max(first)],
        });
    }
    stretches
}
