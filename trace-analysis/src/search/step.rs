//! From one call to the next.

use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Run, Track};
use trace_core::{LocalNs, RunNs, Span, TIME_LIMIT};

use super::{Call, Matcher, visit_spans};
use crate::scope::Ranks;

/// Where a call's neighbour is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    /// The call that made it.
    Parent,
    /// The first call that it made.
    Child,
    /// The one before it at its level.
    Earlier,
    /// The one after it at its level.
    Later,
}

/// The chunks in which a span can start at `time` or past it, the nearest first. Each has the nearest time at
/// which one in it can.
fn chunks_from(track: &Track, time: LocalNs, forward: bool) -> Vec<(LocalNs, usize)> {
    let (from, to) = if forward { (time, TIME_LIMIT) } else { (0, time.saturating_add(1)) };
    let edge = |chunk: usize| {
        let head = &track.chunks()[chunk].head;
        (if forward { head.start } else { head.end }.get(), chunk)
    };
    let mut chunks: Vec<_> = track.chunks_in(from, to).map(edge).collect();
    if forward {
        chunks.sort_unstable()
    } else {
        chunks.sort_unstable_by_key(|&chunk| Reverse(chunk))
    }
    chunks
}

fn keep_nearer<T: Ord>(best: &mut Option<T>, other: T, forward: bool) {
    if best.as_ref().is_none_or(|best| (other < *best) == forward) {
        *best = Some(other);
    }
}

/// The neighbour of `span`, if it has one. On a track of intervals, only those in its lane are.
pub fn neighbour(track: &Track, span: Span, direction: Direction) -> Option<Span> {
    let (depth, forward) = match direction {
        Direction::Parent | Direction::Child if !track.is_nested() => return None,
        Direction::Parent => (span.depth.checked_sub(1)?, false),
        Direction::Child => (span.depth + 1, true),
        Direction::Earlier | Direction::Later => (span.depth, direction == Direction::Later),
    };
    let holds = |outer: Span, inner: Span| outer.start <= inner.start && inner.end <= outer.end;
    let fits = |other: Span| match direction {
        Direction::Parent => holds(other, span),
        // One of no length at its very start or end may belong to a sibling; nothing tells them apart.
        Direction::Child => holds(span, other),
        Direction::Earlier => other < span,
        Direction::Later => other > span,
    };
    let mut best: Option<Span> = None;
    for (edge, chunk) in chunks_from(track, span.start, forward) {
        let limit = best.map(|best| best.start).or((direction == Direction::Child).then_some(span.end));
        if limit.is_some_and(|limit| if forward { edge > limit } else { edge < limit }) {
            break;
        }
        let head = &track.chunks()[chunk].head;
        if head.max_depth.get() > depth && (head.min_depth.get() <= depth || !track.is_nested()) {
            visit_spans(
                track,
                chunk,
                true,
                |_| true,
                |other, _| {
                    if other.depth == depth && fits(other) {
                        keep_nearer(&mut best, other, forward);
                    }
                },
            );
        }
    }
    best
}

/// The match on `ranks` that starts next after `past`, or last before it. That is a time, and the call that
/// starts then if one is selected. At the run's end it goes on from the other.
pub fn next_match(
    run: &Run,
    ranks: &Ranks,
    matcher: &Matcher,
    past: (RunNs, Option<Call>),
    forward: bool,
) -> Option<Call> {
    let lit = matcher.names_in(run);
    let tracks: Vec<_> = run
        .track_indexes()
        .filter(|&index| lit[index.process].contains(&true) && ranks.contains(run.track(index).0.meta.rank))
        .collect();
    let from = |past: (RunNs, Option<Call>)| {
        let shared = Mutex::new(None::<(RunNs, Option<Call>)>);
        let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        tracks.par_iter().for_each(|&index| {
            let ((process, track), lit) = (run.track(index), &lit[index.process]);
            // A nanosecond more, since clocks that drift are rounded.
            let time = process.local_from_run(past.0.saturating_add(if forward { -1 } else { 1 }));
            for (edge, chunk) in chunks_from(track, time, forward) {
                let (edge, mut best) = (process.run_from_local(edge), *lock());
                if best.is_some_and(|(limit, _)| if forward { edge > limit } else { edge < limit }) {
                    break;
                }
                visit_spans(
                    track,
                    chunk,
                    true,
                    |name| lit[track.names().slot(name)],
                    |span, _| {
                        let key = (process.run_from_local(span.start), Some(Call { track: index, span }));
                        if if forward { key > past } else { key < past } {
                            keep_nearer(&mut best, key, forward);
                        }
                    },
                );
                best.into_iter().for_each(|best| keep_nearer(&mut lock(), best, forward));
            }
        });
        let best = *lock();
        best?.1
    };
    from(past).or_else(|| from((if forward { -1 } else { run.duration() + 1 }, None)))
}
