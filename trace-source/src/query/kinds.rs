//! Every query and its answer. They are enums, since the viewer keeps all answers in one cache with one budget.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_analysis::lookup::{details_of, neighbour, work_period};
use trace_analysis::{Call, Direction, Point, SeriesId};
use trace_core::read::{Cancelled, Run, TrackIndex};
use trace_core::zoom::{Tile, TileKey};
use trace_core::{Detail, NameId, RunNs, Span, TIME_LIMIT};

use super::activity::Activity;
use super::band::{Band, BandImage};
use super::probe::Probe;
use super::sample_tile::{SampleTile, StackView};
use super::source_lines::{SourceLines, lines_around};
use super::stretch::{Stretch, StretchFacts};
use crate::point_cache::PointCache;
use crate::samples::SampleCache;

/// The most details of one span that are listed.
const MAX_DETAILS: usize = 100;

/// A quick question.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    /// A stretch of one track.
    Tile(TrackIndex, TileKey),
    /// A stretch of all tracks of the process with this index.
    Activity(usize, TileKey),
    /// A stretch of many tracks.
    Band(Band),
    /// A stretch of a counter, or of a track's marks, that [`crate::request::Series`] has found.
    Points(SeriesId, TileKey),
    /// The call behind a pixel.
    Span(Probe),
    /// The work behind a pixel of a [`Ribbon::Device`](super::Ribbon). The probe's track is any stream of the device.
    DeviceWork(Probe),
    /// The call next to another.
    Neighbour(Call, Direction),
    /// What is attached to a span.
    Details(Call),
    /// The lines around the source location of a name, in the process with this index.
    Lines(usize, NameId),
    /// A stretch of one thread's sampled stacks and states.
    Samples(TrackIndex, TileKey, StackView),
    /// What is known of a sampled box, or of a piece of a thread's states.
    Stretch(Stretch),
    /// The part of the run between MPI's start-up and its end.
    WorkPeriod,
}

/// What the [`Query`] of the same name asks for.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Answer {
    Tile(Tile),
    Activity(Activity),
    Band(BandImage),
    Points(Vec<Point>),
    /// The answer to [`Query::Span`] and to [`Query::Neighbour`].
    Span(Option<Span>),
    DeviceWork(Option<Call>),
    Details(Vec<Detail>),
    Lines(SourceLines),
    Samples(SampleTile),
    Stretch(StretchFacts),
    WorkPeriod(Option<Range<RunNs>>),
}

impl Query {
    /// Whether all that the query refers to is in `run`.
    pub(crate) fn is_valid(&self, run: &Run) -> bool {
        match *self {
            Self::Tile(track, key) | Self::Samples(track, key, _) => run.has(track) && key.is_valid(),
            Self::Points(series, key) => run.has(series.track) && key.is_valid(),
            Self::Activity(process, key) => process < run.processes().len() && key.is_valid(),
            Self::Band(ref band) => band.is_valid(run),
            Self::Span(probe) | Self::DeviceWork(probe) => probe.is_valid(run),
            Self::WorkPeriod => true,
            Self::Neighbour(Call { track, span }, _) | Self::Details(Call { track, span }) => {
                run.has(track) && span.start <= span.end && span.end < TIME_LIMIT && span.depth < u32::MAX
            }
            Self::Lines(process, _) => process < run.processes().len(),
            Self::Stretch(stretch) => stretch.is_valid(run),
        }
    }

    /// Answers a query that is valid for `run`.
    pub(crate) fn answer(
        &self,
        run: &Run,
        points: &PointCache,
        samples: &SampleCache,
    ) -> Result<Answer, Cancelled> {
        let track_at = |index: TrackIndex| {
            let (_, track) = run.track(index);
            track
        };
        Ok(match *self {
            Self::Tile(track, key) => Answer::Tile(track_at(track).tile(key)),
            Self::Activity(process, key) => Answer::Activity(Activity::of(run, samples, process, key)),
            Self::Band(ref band) => Answer::Band(band.image(run, samples)),
            Self::Points(SeriesId { track, counter }, key) => match points.get(track) {
                Some(points) => Answer::Points(points.tile(track_at(track), counter, key)?),
                None => Answer::Points(Vec::new()),
            },
            Self::Span(probe) => Answer::Span(probe.find_span(track_at(probe.track))),
            Self::DeviceWork(probe) => Answer::DeviceWork(probe.find_device_work(run)),
            Self::WorkPeriod => Answer::WorkPeriod(work_period(run)),
            Self::Neighbour(call, direction) => {
                Answer::Span(neighbour(track_at(call.track), call.span, direction)?)
            }
            Self::Details(call) => Answer::Details(details_of(track_at(call.track), call.span, MAX_DETAILS)?),
            Self::Lines(process, name) => {
                let name = run.processes()[process].names().get(name);
                Answer::Lines(lines_around(name).unwrap_or_default())
            }
            Self::Samples(track, key, view) => Answer::Samples(
                samples.track(run, track).map(|track| SampleTile::of(&track, key, view)).unwrap_or_default(),
            ),
            Self::Stretch(stretch) => Answer::Stretch(
                samples.track(run, stretch.track).map(|track| stretch.facts(&track)).unwrap_or_default(),
            ),
        })
    }
}

impl Answer {
    /// Roughly the memory that the answer takes.
    pub fn bytes(&self) -> usize {
        let on_heap = match self {
            Self::Tile(tile) => tile.bytes(),
            Self::Activity(activity) => activity.heap_bytes(),
            Self::Band(image) => image.heap_bytes(),
            Self::Points(points) => size_of_val(&points[..]),
            Self::Span(_) | Self::DeviceWork(_) | Self::WorkPeriod(_) => 0,
            Self::Details(details) => size_of_val(&details[..]),
            Self::Lines(lines) => lines.iter().map(|(_, text)| text.len()).sum(),
            Self::Samples(tile) => tile.heap_bytes(),
            Self::Stretch(facts) => size_of_val(&facts.stack[..]),
        };
        size_of::<Self>() + on_heap
    }
}
