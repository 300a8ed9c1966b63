//! Counting and measuring the spans whose names match a pattern.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Cancelled, Run, TrackIndex};

use super::call::Call;
use super::chunk_spans::{WhichSpans, visit_spans};
use super::pattern::{Matcher, MatchingNames};
use crate::base::Scope;
use crate::base::chunks::ChunkTask;
use crate::base::sums::add;

/// A bucket of lengths is at most one part in two to this power wide.
const BUCKET_BITS: u32 = 5;

/// Finished calls of nearly one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    /// How many calls there are.
    pub calls: u64,
    /// The sum of the calls' lengths.
    pub total_ns: u64,
    /// The length of the shortest call.
    pub min_ns: u64,
    /// The longest call.
    pub longest: Call,
}

impl Bucket {
    /// Adds the calls of another bucket.
    pub fn add(&mut self, more: &Self) {
        self.calls += more.calls;
        add(&mut self.total_ns, more.total_ns);
        self.min_ns = self.min_ns.min(more.min_ns);
        if more.longest.span.duration() >= self.longest.span.duration() {
            self.longest = self.longest.or_longer(more.longest);
        }
    }

    /// The bucket of a length. As in a float, its high bits are an exponent and its low bits a mantissa.
    fn index_of(ns: u64) -> usize {
        let shift = ns.max(1).ilog2().saturating_sub(BUCKET_BITS);
        ((shift as usize) << BUCKET_BITS) + (ns >> shift) as usize
    }
}

/// The spans that match a pattern and touch a scope, each with its whole length. A polling loop is one span.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matches {
    /// The finished spans, from the shortest. No bucket is empty.
    pub buckets: Vec<Bucket>,
    /// How many spans never end.
    pub unfinished: u64,
    /// The longest span, finished or not.
    pub longest: Option<Call>,
    /// By track, the time in the scope during which any of the spans is open. On a track of intervals, their sum.
    pub ns_by_track: BTreeMap<TrackIndex, u64>,
    /// For each of [`Matches::PLACES`] equal parts of the run, whether one of the spans starts in it.
    pub places: Vec<bool>,
}

impl Matches {
    /// How many parts [`Matches::places`] has.
    pub const PLACES: usize = 1024;

    /// How many spans there are, finished or not.
    pub fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.calls).sum::<u64>() + self.unfinished
    }
}

/// Counts and measures the spans in `scope` whose names match.
pub fn matches(run: &Run, scope: &Scope, matcher: &Matcher) -> Result<Matches, Cancelled> {
    let names_by_process = matcher.names_by_process(run);
    let mut tasks = Vec::new();
    for index in run.track_indexes() {
        let (process, track) = run.track(index);
        if !names_by_process[index.process].is_empty()
            && let Some(window) = scope.window(process)
        {
            tasks.extend(ChunkTask::list(track, window).into_iter().map(|task| (index, task)));
        }
    }
    let add_chunk = |mut sums: MatchSums, (index, task): (TrackIndex, ChunkTask)| {
        sums.add_chunk(run, index, &task, &names_by_process[index.process]);
        sums
    };
    Cancel::whole_or_cancelled(|| {
        let partial_sums = tasks.into_par_iter().fold(MatchSums::default, add_chunk);
        partial_sums.reduce(MatchSums::default, MatchSums::merge).into_matches()
    })
}

/// The [`Matches`] of some chunks.
#[derive(Default)]
struct MatchSums {
    /// By [`Bucket::index_of`].
    buckets: Vec<Option<Bucket>>,
    unfinished: u64,
    longest_unfinished: Option<Call>,
    ns_by_track: BTreeMap<TrackIndex, u64>,
    places: Vec<bool>,
}

impl MatchSums {
    fn add_chunk(&mut self, run: &Run, index: TrackIndex, task: &ChunkTask, names: &MatchingNames) {
        let (process, _) = run.track(index);
        let places_per_ns = Matches::PLACES as f64 / (run.duration() + 1) as f64;
        let which = if task.is_last_in_window { WhichSpans::EndingOrOpen } else { WhichSpans::Ending };
        let is_match = |name| names.contains(name);
        let mut open_ns = 0;
        self.places.resize(Matches::PLACES, false);
        visit_spans(task.track, task.chunk, which, is_match, |span, around| {
            if !task.window.touches(&span) {
                return;
            }
            let call = Call { track: index, span };
            if span.finished {
                let ns = span.duration();
                self.add_bucket(Bucket { calls: 1, total_ns: ns, min_ns: ns, longest: call });
            } else {
                self.unfinished += 1;
                self.longest_unfinished = longer(self.longest_unfinished, Some(call));
            }
            let is_within_match = around.iter().rev().any(|open| is_match(open.name));
            if !is_within_match {
                add(&mut open_ns, task.window.overlap_ns(&span));
            }
            let place = process.run_from_local(span.start) as f64 * places_per_ns;
            self.places[(place as usize).min(Matches::PLACES - 1)] = true;
        });
        add(self.ns_by_track.entry(index).or_default(), open_ns);
    }

    fn add_bucket(&mut self, more: Bucket) {
        let index = Bucket::index_of(more.min_ns);
        self.buckets.resize(self.buckets.len().max(index + 1), None);
        match &mut self.buckets[index] {
            Some(bucket) => bucket.add(&more),
            empty => *empty = Some(more),
        }
    }

    fn merge(mut self, other: Self) -> Self {
        for bucket in other.buckets.into_iter().flatten() {
            self.add_bucket(bucket);
        }
        self.unfinished += other.unfinished;
        self.longest_unfinished = longer(self.longest_unfinished, other.longest_unfinished);
        for (track, ns) in other.ns_by_track {
            add(self.ns_by_track.entry(track).or_default(), ns);
        }
        self.places.resize(Matches::PLACES, false);
        for (own, other) in self.places.iter_mut().zip(other.places) {
            *own |= other;
        }
        self
    }

    fn into_matches(self) -> Matches {
        let buckets: Vec<Bucket> = self.buckets.into_iter().flatten().collect();
        let longest = longer(buckets.last().map(|bucket| bucket.longest), self.longest_unfinished);
        Matches {
            buckets,
            unfinished: self.unfinished,
            longest,
            ns_by_track: self.ns_by_track,
            places: self.places,
        }
    }
}

fn longer(one: Option<Call>, other: Option<Call>) -> Option<Call> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.or_longer(other)),
        _ => one.or(other),
    }
}
