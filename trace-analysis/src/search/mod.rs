//! Finding single calls: by name, or from one to the next.

mod pattern;
mod step;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::chunk::Visitor;
use trace_core::read::{Run, Track, TrackIndex};
use trace_core::{Detail, LocalNs, NameId, Open, RunNs, Span};

use crate::profile::add;
use crate::scope::Scope;
pub use pattern::{Matcher, Pattern};
pub use step::{Direction, neighbour, next_match};

/// A bucket of lengths is at most one part in two to this power wide.
const BUCKET_BITS: u32 = 5;

/// One span on one track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Call {
    /// The track.
    pub track: TrackIndex,
    /// The span.
    pub span: Span,
}

impl Call {
    /// When it starts and ends, on the run's axis.
    pub fn times_in(&self, run: &Run) -> (RunNs, RunNs) {
        let process = run.track(self.track).0;
        (process.run_from_local(self.span.start), process.run_from_local(self.span.end))
    }

    /// The longer of the two. Which of two equals that is does not depend on their order.
    fn or_longer(self, other: Self) -> Self {
        let key = |call: &Self| (call.span.duration(), std::cmp::Reverse(*call));
        std::cmp::max_by_key(self, other, key)
    }
}

/// Finished calls of nearly one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    /// How many there are.
    pub calls: u64,
    /// The sum of their lengths.
    pub total_ns: u64,
    /// The length of the shortest.
    pub min_ns: u64,
    /// The longest.
    pub longest: Call,
}

impl Bucket {
    /// Adds other calls.
    pub fn add(&mut self, more: &Self) {
        self.calls += more.calls;
        add(&mut self.total_ns, more.total_ns);
        self.min_ns = self.min_ns.min(more.min_ns);
        if more.longest.span.duration() >= self.longest.span.duration() {
            self.longest = self.longest.or_longer(more.longest);
        }
    }

    fn index_of(ns: u64) -> usize {
        let shift = ns.max(1).ilog2().saturating_sub(BUCKET_BITS);
        ((shift as usize) << BUCKET_BITS) + (ns >> shift) as usize
    }
}

/// The spans that match a pattern and touch a scope, each with its whole length. A polling loop is one span.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matches {
    /// The finished ones, from the shortest. None is empty.
    pub buckets: Vec<Bucket>,
    /// How many never end.
    pub unfinished: u64,
    /// The longest, finished or not.
    pub longest: Option<Call>,
    /// By track, the time in the scope during which any is open. On a track of intervals, their sum.
    pub ns_by_track: BTreeMap<TrackIndex, u64>,
    /// For each of [`Matches::PLACES`] equal parts of the run, whether one starts in it.
    pub places: Vec<bool>,
}

impl Matches {
    /// How many parts [`Matches::places`] has.
    pub const PLACES: usize = 1024;

    /// How many there are, finished or not.
    pub fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.calls).sum::<u64>() + self.unfinished
    }
}

/// What some chunks add.
#[derive(Default)]
struct Found {
    buckets: Vec<Option<Bucket>>,
    rest: Matches,
}

impl Found {
    fn add_bucket(&mut self, more: Bucket) {
        let index = Bucket::index_of(more.min_ns);
        self.buckets.resize(self.buckets.len().max(index + 1), None);
        match &mut self.buckets[index] {
            Some(bucket) => bucket.add(&more),
            empty => *empty = Some(more),
        }
    }

    fn merge(mut self, Self { buckets, rest }: Self) -> Self {
        buckets.into_iter().flatten().for_each(|bucket| self.add_bucket(bucket));
        let own = &mut self.rest;
        own.unfinished += rest.unfinished;
        own.longest = own.longest.into_iter().chain(rest.longest).reduce(Call::or_longer);
        rest.ns_by_track
            .into_iter()
            .for_each(|(track, ns)| add(own.ns_by_track.entry(track).or_default(), ns));
        own.places.resize(Matches::PLACES, false);
        own.places.iter_mut().zip(rest.places).for_each(|(own, other)| *own |= other);
        self
    }
}

/// Gives each span that ends in a chunk, with the spans around it, if `wants` takes its name.
struct Ended<W, F> {
    wants: W,
    visit: F,
}

impl<W: Fn(NameId) -> bool, F: FnMut(Span, &[Open])> Visitor for Ended<W, F> {
    #[inline]
    fn leave(&mut self, end: LocalNs, Open { name, start }: Open, stack: &[Open]) {
        if (self.wants)(name) {
            let around = &stack[..stack.len() - 1];
            (self.visit)(Span { depth: around.len() as u32, start, end, name, finished: true }, around);
        }
    }

    fn detail(&mut self, start: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::Interval { name, duration_ns, lane, .. } = detail
            && (self.wants)(name)
        {
            (self.visit)(Span { depth: lane, start, end: start + duration_ns, name, finished: true }, &[]);
        }
    }
}

/// Visits the spans that end in a chunk, and with `and_open` those that it leaves open.
fn visit_spans(
    track: &Track,
    chunk: usize,
    and_open: bool,
    wants: impl Fn(NameId) -> bool,
    visit: impl FnMut(Span, &[Open]),
) {
    let Some(mut replay) = track.replay(chunk) else { return };
    let mut ended = Ended { wants, visit };
    track.advance(chunk, &mut replay, LocalNs::MAX, &mut ended);
    for span in if and_open { track.open_spans(chunk, &replay) } else { Vec::new() } {
        if (ended.wants)(span.name) {
            (ended.visit)(span, &replay.stack()[..span.depth as usize]);
        }
    }
}

/// Counts and measures the spans in `scope` whose names match.
pub fn matches(run: &Run, scope: &Scope, matcher: &Matcher) -> Matches {
    let (lit, mut jobs) = (matcher.names_in(run), Vec::new());
    for index in run.track_indexes().filter(|index| lit[index.process].contains(&true)) {
        let (process, track) = run.track(index);
        let Some(window) = scope.window(process) else { continue };
        let mut chunks = track.chunks_in(window.from, window.to).peekable();
        while let Some(chunk) = chunks.next() {
            jobs.push((index, window, chunk, chunks.peek().is_none()));
        }
    }
    let per_place = Matches::PLACES as f64 / (run.duration() + 1) as f64;
    let found = jobs.into_par_iter().fold(Found::default, |mut found, (index, window, chunk, is_last)| {
        let ((process, track), lit) = (run.track(index), &lit[index.process]);
        let (wants, mut open_ns) = (|name| lit[track.names().slot(name)], 0);
        found.rest.places.resize(Matches::PLACES, false);
        visit_spans(track, chunk, is_last, wants, |span, around| {
            if !span.touches(window.from, window.to) {
                return;
            }
            let (call, ns) = (Call { track: index, span }, span.duration());
            if span.finished {
                found.add_bucket(Bucket { calls: 1, total_ns: ns, min_ns: ns, longest: call });
            } else {
                found.rest.unfinished += 1;
                found.rest.longest = Some(found.rest.longest.map_or(call, |other| call.or_longer(other)));
            }
            if !around.iter().rev().any(|open| wants(open.name)) {
                add(&mut open_ns, window.clip(span.end) - window.clip(span.start));
            }
            let place = process.run_from_local(span.start) as f64 * per_place;
            found.rest.places[(place as usize).min(Matches::PLACES - 1)] = true;
        });
        add(found.rest.ns_by_track.entry(index).or_default(), open_ns);
        found
    });
    let Found { buckets, rest } = found.reduce(Found::default, Found::merge);
    let buckets: Vec<Bucket> = buckets.into_iter().flatten().collect();
    let longest = buckets.last().map(|bucket| bucket.longest).into_iter().chain(rest.longest);
    Matches { longest: longest.reduce(Call::or_longer), buckets, ..rest }
}
