//! The questions that the timeline asks, and their answers. Both are plain data.

use trace_analysis::{Launch, attributes, launches};
use trace_core::read::{Run, TrackIndex};
use trace_core::zoom::{BINS, Tile, TileKey};
use trace_core::{Category, Field, LocalNs, NameId, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// A stretch of one track.
    Tile(TrackIndex, TileKey),
    /// A stretch of all tracks of the process with this index.
    Activity(usize, TileKey),
    /// The call behind a pixel.
    Span(Probe),
    /// What is attached to a span.
    Attributes(TrackIndex, Span),
    /// Every launch of the process with this index.
    Launches(usize),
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
    Attributes(Vec<(NameId, Field)>),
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
            Self::Attributes(track, span) => Answer::Attributes(attributes(run.track(track).1, span, 100)),
            Self::Launches(process) => Answer::Launches(launches(&run.processes()[process])),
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
                Self::Attributes(attributes) => size_of_val(&attributes[..]),
                Self::Launches(launches) => size_of_val(&launches[..]),
            }
    }
}
