//! The time that a cut keeps, on one process's clock.

use std::ops::Range;

use trace_analysis::Scope;
use trace_core::codec::Visitor;
use trace_core::read::{Process, Track};
use trace_core::{Detail, LocalNs, Open, TIME_LIMIT};

/// Whether `scope` leaves out any time.
pub fn limits_time(scope: &Scope) -> bool {
    scope.from.is_some() || scope.to.is_some()
}

/// The scope's time on a process's clock.
pub fn window_of(process: &Process, scope: &Scope) -> Range<LocalNs> {
    let local = |time| process.local_from_run(time);
    scope.from.map_or(0, local)..scope.to.map_or(TIME_LIMIT, local)
}

/// Gives `take` the details of a track that are within these times.
pub fn visit_details(track: &Track, within: Range<LocalNs>, take: impl FnMut(LocalNs, Detail)) {
    let chunks = track.chunks_in(within.start, within.end);
    let mut visitor = DetailsWithin { within, take };
    for chunk in chunks {
        if track.chunks()[chunk].has_details() {
            track.visit_chunk(chunk, &mut visitor);
        }
    }
}

struct DetailsWithin<F> {
    within: Range<LocalNs>,
    take: F,
}

impl<F: FnMut(LocalNs, Detail)> Visitor for DetailsWithin<F> {
    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        if self.within.contains(&time) {
            (self.take)(time, detail);
        }
    }
}
