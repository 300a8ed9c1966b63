//! Requests for the sampled functions whose names match a pattern.
//!
//! A *match* is a run of one thread's samples that share a matching frame, with no long break between them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_analysis::{Matcher, Matches, Pattern, Ranks, Scope};
use trace_core::read::{Cancel, TrackIndex};
use trace_core::samples::PathId;
use trace_core::{Category, RunNs};

use super::context::Context;
use crate::failure::Failure;
use crate::query::{Stretch, Subject};
use crate::samples::{FrameId, SampledTrack};

/// Samples that are more than this many periods apart are in different matches.
const MAX_PERIODS_APART: u64 = 8;

/// A run of samples that share a matching frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampledMatch {
    /// Where the samples are. Its subject is the outermost frame that matches.
    pub stretch: Stretch,
    /// The depth of that frame.
    pub depth: u32,
    /// How many samples there are.
    pub samples: u64,
}

/// All that a pattern matches among the samples.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SampledTotals {
    /// The samples that have a matching frame.
    pub samples: u64,
    /// The match with the most samples.
    pub longest: Option<SampledMatch>,
    /// By track, the time that its matching samples stand for.
    pub ns_by_track: BTreeMap<TrackIndex, u64>,
    /// For each of [`Matches::PLACES`] equal parts of the run, whether a matching sample is in it.
    pub places: Vec<bool>,
}

impl SampledTotals {
    fn merge(mut self, other: Self) -> Self {
        self.samples += other.samples;
        self.longest = longer(self.longest, other.longest);
        self.ns_by_track.extend(other.ns_by_track);
        self.places.resize(Matches::PLACES, false);
        for (own, other) in self.places.iter_mut().zip(other.places) {
            *own |= other;
        }
        self
    }
}

/// The match with more samples, or else the first.
fn longer(one: Option<SampledMatch>, other: Option<SampledMatch>) -> Option<SampledMatch> {
    let order = |found: &SampledMatch| (Reverse(found.samples), found.stretch.track, found.stretch.first);
    one.into_iter().chain(other).min_by_key(order)
}

/// Asks for the totals of the matches that touch a scope, each counted whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SampledMatches {
    /// The names to look for.
    pub pattern: Pattern,
    /// The part of the run to search.
    pub scope: Scope,
}

impl SampledMatches {
    pub(super) fn answer(&self, context: &Context) -> Result<SampledTotals, Failure> {
        let matcher = self.pattern.compile().map_err(Failure::refused)?;
        let tracks = context.sampled_tracks(&self.scope.ranks);
        let totals = || {
            let of_tracks = tracks.par_iter().map(|track| self.totals_of(context, track, &matcher));
            of_tracks.reduce(SampledTotals::default, SampledTotals::merge)
        };
        Ok(Cancel::whole_or_cancelled(totals)?)
    }

    fn totals_of(&self, context: &Context, track: &SampledTrack, matcher: &Matcher) -> SampledTotals {
        let places_per_ns = Matches::PLACES as f64 / (context.run.duration() as f64 + 1.0);
        let place_of = |time: RunNs| ((time as f64 * places_per_ns) as usize).min(Matches::PLACES - 1);
        let mut totals = SampledTotals { places: vec![false; Matches::PLACES], ..SampledTotals::default() };
        visit_matches(track, matcher, |found| {
            let (start, end) = found.stretch.times_in(context.run);
            if self.scope.from.is_some_and(|from| end <= from) || self.scope.to.is_some_and(|to| start >= to)
            {
                return;
            }
            totals.samples += found.samples;
            totals.longest = longer(totals.longest, Some(found));
            totals.places[place_of(start.min(end))..=place_of(end)].fill(true);
        });
        totals.ns_by_track.insert(track.index, totals.samples.saturating_mul(track.period_ns));
        totals
    }
}

/// Asks for the nearest match in one direction. At one end of the run, the search goes on from the other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NextSampledMatch {
    /// The names to look for.
    pub pattern: Pattern,
    /// The ranks to search.
    pub ranks: Ranks,
    /// The time to search from, and the track to search from among the matches that start then. With no track, the
    /// search is from before all of those.
    pub past: (RunNs, Option<TrackIndex>),
    /// Whether to search later times, and not earlier ones.
    pub forward: bool,
}

impl NextSampledMatch {
    pub(super) fn answer(&self, context: &Context) -> Result<Option<SampledMatch>, Failure> {
        let matcher = self.pattern.compile().map_err(Failure::refused)?;
        let distance_of = |found: &SampledMatch| {
            let (start, _) = found.stretch.times_in(context.run);
            let position = (start, Some(found.stretch.track));
            if self.forward {
                (position <= self.past, Some(position), None)
            } else {
                (position >= self.past, None, Some(Reverse(position)))
            }
        };
        let nearest_in = |track: &SampledTrack| {
            let mut nearest = None;
            visit_matches(track, &matcher, |found| {
                nearest = nearest.into_iter().chain([found]).min_by_key(distance_of)
            });
            nearest
        };
        let tracks = context.sampled_tracks(&self.ranks);
        Ok(Cancel::whole_or_cancelled(|| tracks.par_iter().filter_map(nearest_in).min_by_key(distance_of))?)
    }
}

/// Visits a thread's matches in order. A function that is recorded exactly is found as its calls, and not here.
fn visit_matches(track: &SampledTrack, matcher: &Matcher, mut visit: impl FnMut(SampledMatch)) {
    if track.thread.summary.samples == 0 {
        return;
    }
    let is_match = Vec::from_iter(track.functions().iter().map(|function| {
        matches!(function.category, Category::User | Category::Tracer) && matcher.takes(&function.name)
    }));
    if !is_match.contains(&true) {
        return;
    }
    let matching_frame_of = |path: PathId| {
        let frames = track.frames(path);
        let depth = frames.iter().position(|frame| is_match[frame.place.function.0 as usize])?;
        Some((frames[depth].id, depth as u32))
    };
    let mut matching_frames: FxHashMap<PathId, Option<(FrameId, u32)>> = FxHashMap::default();
    let mut open: Option<SampledMatch> = None;
    let mut previous_time = 0;
    for sample in track.samples_from(1) {
        let frame = *matching_frames.entry(sample.path).or_insert_with(|| matching_frame_of(sample.path));
        let subject = frame.map(|(id, _)| Subject::Frame(id));
        let is_near = sample.time.saturating_sub(previous_time) / MAX_PERIODS_APART <= track.period_ns;
        if let Some(ended) = open.take_if(|open| !is_near || Some(open.stretch.subject) != subject) {
            visit(ended);
        }
        if let Some((id, depth)) = frame {
            let last = sample.time - 1;
            let first = sample.time.saturating_sub(track.period_ns).max(previous_time).min(last);
            let stretch = Stretch { track: track.index, first, last, subject: Subject::Frame(id) };
            let found = open.get_or_insert(SampledMatch { stretch, depth, samples: 0 });
            found.stretch.last = found.stretch.last.max(last);
            found.samples += 1;
        }
        previous_time = sample.time;
    }
    if let Some(last) = open {
        visit(last);
    }
}
