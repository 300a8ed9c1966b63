//! The stretches of a run that the flight recorder has kept whole.

use std::ops::Range;

use super::problem::{Problem, ProblemKind, ProblemPlace};
use super::process::Process;
use crate::RunNs;

/// A shorter time between two that are let go is only a crack between different tracks' gaps.
const SHORTEST_STRETCH_NS: RunNs = 1_000_000;

/// The times in which no track of `processes` lacks anything, in order. There are none if nothing has been let go.
pub(super) fn kept_stretches(processes: &[Process], duration: RunNs) -> Vec<Range<RunNs>> {
    let mut let_go = Vec::new();
    for process in processes {
        let periods = process.tracks.iter().flat_map(|track| track.let_go_periods());
        let_go.extend(periods.map(|(from, to)| (process.run_from_local(from), process.run_from_local(to))));
    }
    if let_go.is_empty() {
        return Vec::new();
    }
    let_go.sort_unstable();
    let mut kept = Vec::new();
    let mut start: RunNs = 0;
    for (from, to) in let_go {
        if from.saturating_sub(start) >= SHORTEST_STRETCH_NS {
            kept.push(start..from);
        }
        start = start.max(to);
    }
    kept.push(start.min(duration)..duration);
    kept
}

/// What tells users that a run has only these stretches, unless it has all its time.
pub(super) fn problem_of(kept: &[Range<RunNs>]) -> Option<Problem> {
    let kind = ProblemKind::LetGo { kept: kept.iter().map(|stretch| (stretch.start, stretch.end)).collect() };
    (!kept.is_empty()).then(|| Problem::new(kind, ProblemPlace::Run))
}
