//! The questions that cost about what their pixels do.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use trace_analysis::{Call, Direction, Point, SeriesId, details_of, neighbour};
use trace_core::meta::Name;
use trace_core::read::{Process, Run, TrackIndex};
use trace_core::text::brief;
use trace_core::zoom::{BINS, Tile, TileKey};
use trace_core::{Category, Detail, LocalNs, NameId, Span, TIME_LIMIT};

use crate::band::{Band, BandImage};
use crate::local::Local;

/// A quick question.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    /// A stretch of one track.
    Tile(TrackIndex, TileKey),
    /// A stretch of all tracks of the process with this index.
    Activity(usize, TileKey),
    /// A stretch of many tracks.
    Band(Band),
    /// A stretch of a counter, or of a track's marks, that a study has found.
    Points(SeriesId, TileKey),
    /// The call behind a pixel.
    Span(Probe),
    /// The call next to another.
    Neighbour(Call, Direction),
    /// What is attached to a span.
    Details(Call),
    /// The lines around the source place of a name, in the process with this index.
    Lines(usize, NameId),
}

/// Asks for the span at `depth` that is open at `sample`, or else the first in `from..to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Probe {
    pub track: TrackIndex,
    /// Nothing asks for the innermost at `sample`.
    pub depth: Option<u32>,
    pub sample: LocalNs,
    pub from: LocalNs,
    pub to: LocalNs,
}

/// What a process's tracks do in each bin.
#[derive(Debug, Serialize, Deserialize)]
pub struct Activity {
    /// The nanoseconds that they spend in each category.
    pub shares: Vec<[u64; Category::ALL.len()]>,
    /// How many have begun and not yet ended.
    pub tracks: Vec<u32>,
    /// Whether the bin holds any part of a span, however short.
    pub touched: Vec<bool>,
}

/// Lines of a source file, each with its number. There are none if it cannot be read.
pub type SourceLines = Vec<(u32, String)>;

/// What the [`Query`] of the same name asks for.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Answer {
    Tile(Tile),
    Activity(Activity),
    Band(BandImage),
    Points(Vec<Point>),
    /// Also for [`Query::Neighbour`].
    Span(Option<Span>),
    Details(Vec<Detail>),
    Lines(SourceLines),
}

impl Query {
    /// Whether all that it refers to is in `run`.
    pub(crate) fn is_valid(&self, run: &Run) -> bool {
        match *self {
            Self::Tile(track, key) | Self::Points(SeriesId { track, .. }, key) => {
                run.has(track) && key.is_valid()
            }
            Self::Activity(process, key) => process < run.processes().len() && key.is_valid(),
            Self::Band(ref band) => band.is_valid(run),
            Self::Span(probe) => run.has(probe.track) && probe.sample <= TIME_LIMIT,
            Self::Neighbour(Call { track, span }, _) | Self::Details(Call { track, span }) => {
                run.has(track) && span.start <= span.end && span.end < TIME_LIMIT && span.depth < u32::MAX
            }
            Self::Lines(process, _) => process < run.processes().len(),
        }
    }

    pub(crate) fn answer(&self, local: &Local) -> Answer {
        let run = &*local.run;
        match *self {
            Self::Tile(track, key) => Answer::Tile(run.track(track).1.tile(key)),
            Self::Activity(process, key) => Answer::Activity(Activity::of(&run.processes()[process], key)),
            Self::Band(ref band) => Answer::Band(band.image(run)),
            Self::Points(SeriesId { track, counter }, key) => Answer::Points(
                local
                    .points(track)
                    .map(|points| points.tile(run.track(track).1, counter, key))
                    .unwrap_or_default(),
            ),
            Self::Span(Probe { track, depth, sample, from, to }) => {
                let track = run.track(track).1;
                let open_at = |depth| track.first_span(depth, sample, sample + 1);
                Answer::Span(match depth {
                    Some(depth) => open_at(depth).or_else(|| track.first_span(depth, from, to)),
                    None => TileKey::covering(0, sample, sample + 1).next().and_then(|key| {
                        let path = track.tile(key).path(key.bin_of(sample)).len();
                        open_at(path.checked_sub(1)? as u32)
                    }),
                })
            }
            Self::Neighbour(call, direction) => {
                Answer::Span(neighbour(run.track(call.track).1, call.span, direction))
            }
            Self::Details(call) => Answer::Details(details_of(run.track(call.track).1, call.span, 100)),
            Self::Lines(process, name) => {
                Answer::Lines(lines_around(run.processes()[process].names().get(name)).unwrap_or_default())
            }
        }
    }
}

fn lines_around(name: &Name) -> Option<SourceLines> {
    const AROUND: u32 = 3;
    // A trace may name anything, such as a pipe that never ends.
    let path = Some(Path::new(&name.file)).filter(|path| name.line > 0 && path.is_file())?;
    let lines =
        (1..).zip(BufReader::new(File::open(path).ok()?.take(64 << 20)).split(b'\n').map_while(Result::ok));
    let near = lines
        .take(name.line.saturating_add(AROUND) as usize)
        .skip(name.line.saturating_sub(AROUND + 1) as usize);
    let shown = |bytes: &[u8]| brief(String::from_utf8_lossy(bytes).replace('\t', "    ").trim_end(), 200);
    let lines: SourceLines = near.map(|(number, bytes)| (number, shown(&bytes))).collect();
    lines.iter().any(|line| line.0 == name.line).then_some(lines)
}

impl Activity {
    fn of(process: &Process, key: TileKey) -> Self {
        let mut sum = Self {
            shares: vec![Default::default(); BINS],
            tracks: vec![0; BINS],
            touched: vec![false; BINS],
        };
        for track in &process.tracks {
            let Some((start, end)) = track.extent() else { continue };
            let tile = track.tile(key);
            for bin in 0..BINS {
                sum.touched[bin] |= tile.depths[bin] > 0;
                sum.tracks[bin] +=
                    u32::from(tile.depths[bin] > 0 || (start..=end).contains(&key.bin_start(bin)));
                for (category, ns) in &tile.shares {
                    let share = &mut sum.shares[bin][*category as usize];
                    *share = share.saturating_add(ns[bin]);
                }
            }
        }
        sum
    }
}

impl Answer {
    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Tile(tile) => tile.bytes(),
                Self::Activity(activity) => size_of_val(&activity.shares[..]) + 5 * BINS,
                Self::Band(image) => 3 * image.sampled.len() + size_of_val(&image.regions[..]),
                Self::Points(points) => size_of_val(&points[..]),
                Self::Span(_) => 0,
                Self::Details(details) => size_of_val(&details[..]),
                Self::Lines(lines) => lines.iter().map(|line| line.1.len()).sum(),
            }
    }
}
