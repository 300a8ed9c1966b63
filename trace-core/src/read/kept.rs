//! The stretches of a run that the flight recorder has kept whole.

use std::ops::Range;

use super::problem::{Problem, ProblemKind, ProblemPlace};
use super::process::Process;
use super::track::Track;
use crate::RunNs;

/// A shorter time between two that are let go is only a crack between different tracks' gaps.
const SHORTEST_STRETCH_NS: RunNs = 1_000_000;

/// The times in which no track of `processes` lacks anything, in order. There are none if nothing has been let go.
///
/// The time before a hang is the exception. It is a stretch for its events' sake, although its samples have gone.
pub(super) fn kept_stretches(processes: &[Process], duration: RunNs) -> Vec<Range<RunNs>> {
    let hang_start = processes.iter().filter_map(start_of_hang).max();
    let mut let_go = Vec::new();
    for process in processes {
        let in_run = |(from, to)| (process.run_from_local(from), process.run_from_local(to));
        for track in &process.tracks {
            let_go.extend(track.periods_without_events().map(in_run));
            for (from, to) in track.periods_without_samples().map(in_run) {
                let hang_start = hang_start.filter(|start| (from..=to).contains(start));
                let_go.push((hang_start.unwrap_or(from), to));
            }
        }
    }
    if let_go.is_empty() {
        return Vec::new();
    }
    let_go.sort_unstable();
    let mut kept = Vec::new();
    // The time before the first event is no stretch if that event has gone.
    let (first_from, _) = let_go[0];
    let keeps_start = processes.iter().filter_map(first_kept_event).any(|time| time < first_from);
    let mut start: RunNs = if keeps_start { 0 } else { first_from };
    for (from, to) in let_go {
        if from.saturating_sub(start) >= SHORTEST_STRETCH_NS {
            kept.push(start..from);
        }
        start = start.max(to);
    }
    kept.push(start.min(duration)..duration);
    kept
}

fn first_kept_event(process: &Process) -> Option<RunNs> {
    let first_chunks = process.tracks.iter().filter_map(|track| track.chunks().first());
    let starts = first_chunks.filter(|chunk| chunk.let_go.is_none()).map(|chunk| chunk.head.start.get());
    Some(process.run_from_local(starts.min()?))
}

/// The moment after the last event of a thread that has since been silent for so long that its samples have been let go.
fn start_of_hang(process: &Process) -> Option<RunNs> {
    if process.finished && process.fate.is_none() {
        return None;
    }
    let last_event = process.tracks.iter().filter_map(Track::last_event_without_samples).max()?;
    Some(process.run_from_local(last_event + 1))
}

/// What tells users that a run has only these stretches, unless it has all its time.
pub(super) fn problem_of(kept: &[Range<RunNs>]) -> Option<Problem> {
    let kind = ProblemKind::LetGo { kept: kept.iter().map(|stretch| (stretch.start, stretch.end)).collect() };
    (!kept.is_empty()).then(|| Problem::new(kind, ProblemPlace::Run))
}
