//! The questions that the timeline asks, and their answers. Both are plain data.

use std::ops::Range;

use trace_analysis::{Launch, Listing, Message, details_of, flows, launches, messages};
use trace_core::read::{Run, TrackIndex};
use trace_core::zoom::{BINS, Tile, TileKey};
use trace_core::{Category, Detail, LocalNs, RunNs, Span};

/// Of more messages than this, an answer holds a sample.
const MOST_ARROWS: usize = if cfg!(test) { 1 << 11 } else { 1 << 18 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// A stretch of one track.
    Tile(TrackIndex, TileKey),
    /// A stretch of all tracks of the process with this index.
    Activity(usize, TileKey),
    /// The call behind a pixel.
    Span(Probe),
    /// What is attached to a span.
    Details(TrackIndex, Span),
    /// Every launch of the process with this index.
    Launches(usize),
    /// The messages of the whole run, or those within a stretch.
    Messages(Option<Stretch>),
}

/// A stretch of the run: the `index`th to the one after next, of `2^level` nanoseconds each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stretch {
    pub level: u32,
    pub index: i64,
}

impl Stretch {
    pub fn range(self) -> Range<RunNs> {
        self.index.saturating_mul(1 << self.level)..(self.index + 3).saturating_mul(1 << self.level)
    }
}

pub struct Arrow {
    pub message: Message,
    /// When it was sent, and when it arrived.
    pub times: [RunNs; 2],
}

pub struct Arrows {
    /// Any number from the start are a fair sample.
    pub all: Vec<Arrow>,
    /// What part of the messages they are.
    pub part: f64,
}

/// Asks for the span at `depth` that is open at `sample`, or else the first in `from..to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Probe {
    pub track: TrackIndex,
    pub depth: u32,
    pub sample: LocalNs,
    pub from: LocalNs,
    pub to: LocalNs,
}

/// For each bin, the nanoseconds that a process's tracks spend in each category.
pub struct Activity {
    pub shares: Vec<[u64; Category::ALL.len()]>,
    /// How many tracks have begun and not yet ended in the bin.
    pub tracks: Vec<u32>,
    /// Whether the bin holds any part of a span, however short.
    pub touched: Vec<bool>,
}

pub enum Answer {
    Tile(Tile),
    Activity(Activity),
    Span(Option<Span>),
    Details(Vec<Detail>),
    Arrows(Arrows),
    Launches(Vec<Launch>),
}

impl Query {
    pub fn answer(self, run: &Run) -> Answer {
        match self {
            Self::Tile(track, key) => Answer::Tile(run.track(track).1.tile(key)),
            Self::Activity(process, key) => {
                let mut sum = Activity {
                    shares: vec![Default::default(); BINS],
                    tracks: vec![0; BINS],
                    touched: vec![false; BINS],
                };
                for track in &run.processes()[process].tracks {
                    let Some((start, end)) = track.extent() else { continue };
                    let tile = track.tile(key);
                    let exists =
                        |bin: &usize| tile.depths[*bin] > 0 || (start..=end).contains(&key.bin_start(*bin));
                    (0..BINS).filter(exists).for_each(|bin| sum.tracks[bin] += 1);
                    sum.add(&tile);
                }
                Answer::Activity(sum)
            }
            Self::Details(track, span) => Answer::Details(details_of(run.track(track).1, span, 100)),
            Self::Messages(stretch) => {
                let mut found = messages(
                    run,
                    &Listing { most: MOST_ARROWS, within: stretch.map(Stretch::range), seed: 0 },
                );
                found.listed.sort_unstable_by_key(|message| message.lot);
                let arrow = |message: Message| Arrow {
                    message,
                    times: [message.sent, message.received].map(|end| end.time_in(run)),
                };
                Answer::Arrows(Arrows {
                    all: found.listed.into_iter().map(arrow).collect(),
                    part: found.part,
                })
            }
            Self::Launches(process) => {
                let process = &run.processes()[process];
                let mut all = launches(process);
                if process.meta.is_imported() {
                    all.extend(flows(process));
                    all.sort_by_key(|launch| launch.work.start);
                }
                Answer::Launches(all)
            }
            Self::Span(Probe { track, depth, sample, from, to }) => {
                let track = run.track(track).1;
                let sampled = track.first_span(depth, sample, sample + 1);
                Answer::Span(sampled.or_else(|| track.first_span(depth, from, to)))
            }
        }
    }
}

impl Activity {
    fn add(&mut self, tile: &Tile) {
        for (category, bins) in &tile.shares {
            for (sum, &ns) in self.shares.iter_mut().zip(bins) {
                sum[*category as usize] = sum[*category as usize].saturating_add(ns);
            }
        }
        self.touched.iter_mut().zip(&tile.depths).for_each(|(touched, &depth)| *touched |= depth > 0);
    }
}

impl Answer {
    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Tile(tile) => tile.bytes(),
                Self::Activity(activity) => size_of_val(&activity.shares[..]) + 5 * BINS,
                Self::Span(_) => 0,
                Self::Details(details) => size_of_val(&details[..]),
                Self::Arrows(arrows) => size_of_val(&arrows.all[..]),
                Self::Launches(launches) => size_of_val(&launches[..]),
            }
    }
}
