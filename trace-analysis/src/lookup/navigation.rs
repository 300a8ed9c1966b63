//! From one call to the next: to a neighbour on its track, or to the next match in the run.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Cancelled, Run, Track, TrackIndex};
use trace_core::{LocalNs, RunNs, Span, TIME_LIMIT};

use super::call::Call;
use super::chunk_spans::{WhichSpans, visit_spans};
use super::pattern::{Matcher, MatchingNames};
use crate::base::Ranks;

/// Where a call's neighbour is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    /// The call that made this one.
    Parent,
    /// The first call that this one made.
    Child,
    /// The call before this one at its level.
    Earlier,
    /// The call after this one at its level.
    Later,
}

/// Which way a search goes through time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sweep {
    Forward,
    Backward,
}

/// A chunk that a sweep reaches.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ChunkAhead {
    /// The nearest time at which a span in the chunk can start.
    edge: LocalNs,
    chunk: usize,
}

impl Sweep {
    /// Whether the sweep comes to `one` only after it has passed `other`.
    fn is_beyond<T: Ord>(self, one: T, other: T) -> bool {
        match self {
            Self::Forward => one > other,
            Self::Backward => one < other,
        }
    }

    /// Replaces `nearest` if the sweep comes to `other` first.
    fn keep_nearer<T: Ord + Copy>(self, nearest: &mut Option<T>, other: T) {
        if nearest.is_none_or(|nearest| self.is_beyond(nearest, other)) {
            *nearest = Some(other);
        }
    }

    /// The chunks in which a span can start at `time` or beyond it, the nearest first.
    fn chunks_from(self, track: &Track, time: LocalNs) -> Vec<ChunkAhead> {
        let head = |chunk: usize| &track.chunks()[chunk].head;
        let mut chunks = Vec::new();
        if self == Self::Forward {
            let later = track.chunks_in(time, TIME_LIMIT);
            chunks.extend(later.map(|chunk| ChunkAhead { edge: head(chunk).start.get(), chunk }));
            chunks.sort_unstable();
        } else {
            let earlier = track.chunks_in(0, time.saturating_add(1));
            chunks.extend(earlier.map(|chunk| ChunkAhead { edge: head(chunk).end.get(), chunk }));
            chunks.sort_unstable();
            chunks.reverse();
        }
        chunks
    }
}

/// The neighbour of `span`, if it has one. On a track of intervals, only those in its lane are neighbours.
pub fn neighbour(track: &Track, span: Span, direction: Direction) -> Result<Option<Span>, Cancelled> {
    Cancel::whole_or_cancelled(|| find_neighbour(track, span, direction))
}

fn find_neighbour(track: &Track, span: Span, direction: Direction) -> Option<Span> {
    let (depth, sweep) = match direction {
        Direction::Parent | Direction::Child if !track.is_nested() => return None,
        Direction::Parent => (span.depth.checked_sub(1)?, Sweep::Backward),
        Direction::Child => (span.depth + 1, Sweep::Forward),
        Direction::Earlier => (span.depth, Sweep::Backward),
        Direction::Later => (span.depth, Sweep::Forward),
    };
    let encloses = |outer: Span, inner: Span| outer.start <= inner.start && inner.end <= outer.end;
    let fits = |other: Span| match direction {
        Direction::Parent => encloses(other, span),
        // A span of no length at the very start or end may belong to a sibling; nothing tells them apart.
        Direction::Child => encloses(span, other),
        Direction::Earlier | Direction::Later => sweep.is_beyond(other, span),
    };
    let mut nearest: Option<Span> = None;
    for ChunkAhead { edge, chunk } in sweep.chunks_from(track, span.start) {
        let is_past_nearest = nearest.is_some_and(|nearest| sweep.is_beyond(edge, nearest.start));
        let is_past_children = direction == Direction::Child && edge > span.end;
        if is_past_nearest || is_past_children {
            break;
        }
        let head = &track.chunks()[chunk].head;
        let has_events_at_depth =
            head.max_depth.get() > depth && (head.min_depth.get() <= depth || !track.is_nested());
        if has_events_at_depth {
            let consider = |other: Span, _: &[_]| {
                if other.depth == depth && fits(other) {
                    sweep.keep_nearer(&mut nearest, other);
                }
            };
            visit_spans(track, chunk, WhichSpans::EndingOrOpen, |_| true, consider);
        }
    }
    nearest
}

/// The match on `ranks` that starts next after `past`, or last before it. `past` is a time, and the call that starts
/// then if one is selected. At one end of the run, the search goes on from the other.
pub fn next_match(
    run: &Run,
    ranks: &Ranks,
    matcher: &Matcher,
    past: (RunNs, Option<Call>),
    forward: bool,
) -> Result<Option<Call>, Cancelled> {
    let names_by_process = matcher.names_by_process(run);
    let may_match = |index: &TrackIndex| {
        !names_by_process[index.process].is_empty()
            && ranks.contains(run.processes()[index.process].meta.rank)
    };
    let tracks = run.track_indexes().filter(may_match).collect();
    let sweep = if forward { Sweep::Forward } else { Sweep::Backward };
    let search = MatchSearch { run, names_by_process, tracks, sweep };

    let (time, call) = past;
    let other_end = Cursor { time: if forward { -1 } else { run.duration() + 1 }, call: None };
    Cancel::whole_or_cancelled(|| {
        search.first_beyond(Cursor { time, call }).or_else(|| search.first_beyond(other_end))
    })
}

/// A position among a run's calls, which are ordered by their starts. With no call, it is before all that start then.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cursor {
    time: RunNs,
    call: Option<Call>,
}

struct MatchSearch<'a> {
    run: &'a Run,
    names_by_process: Vec<MatchingNames<'a>>,
    tracks: Vec<TrackIndex>,
    sweep: Sweep,
}

impl MatchSearch<'_> {
    /// Searches the tracks in parallel. They share the nearest match so far, so that each can stop early.
    fn first_beyond(&self, start: Cursor) -> Option<Call> {
        let nearest = Mutex::new(None);
        self.tracks.par_iter().for_each(|&index| self.search_track(index, start, &nearest));
        nearest.into_inner().unwrap_or_else(PoisonError::into_inner)?.call
    }

    fn search_track(&self, index: TrackIndex, start: Cursor, shared_nearest: &Mutex<Option<Cursor>>) {
        let lock = || shared_nearest.lock().unwrap_or_else(PoisonError::into_inner);
        let (process, track) = self.run.track(index);
        let names = &self.names_by_process[index.process];
        // The sweep starts a nanosecond early, since clocks that drift are rounded.
        let margin = if self.sweep == Sweep::Forward { -1 } else { 1 };
        let start_time = process.local_from_run(start.time.saturating_add(margin));
        for ChunkAhead { edge, chunk } in self.sweep.chunks_from(track, start_time) {
            let mut nearest = *lock();
            if nearest.is_some_and(|nearest| self.sweep.is_beyond(process.run_from_local(edge), nearest.time))
            {
                break;
            }
            let consider = |span: Span, _: &[_]| {
                let cursor = Cursor {
                    time: process.run_from_local(span.start),
                    call: Some(Call { track: index, span }),
                };
                if self.sweep.is_beyond(cursor, start) {
                    self.sweep.keep_nearer(&mut nearest, cursor);
                }
            };
            visit_spans(track, chunk, WhichSpans::EndingOrOpen, |name| names.contains(name), consider);
            if let Some(nearest) = nearest {
                self.sweep.keep_nearer(&mut lock(), nearest);
            }
        }
    }
}
