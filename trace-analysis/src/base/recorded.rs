//! The part of a run that has its own events. The analysis of waits looks only at that, so that scripts, service threads
//! and samples change none of its results.

use std::ops::Range;

use trace_core::RunNs;
use trace_core::read::{Contents, Process, Run, Track};

/// Whether `run` has only what every program gives: samples, calls on files, and threads' waits.
pub fn is_only_watched(run: &Run) -> bool {
    !run.processes().is_empty() && run.processes().iter().all(Process::is_only_watched)
}

/// Whether a track has events beyond what every thread gives.
pub(crate) fn has_own_events(track: &Track) -> bool {
    track.contents() == Contents::OwnEvents
}

/// The time from the first event to the last, of the tracks that have their own. Samples and states last longer.
pub(crate) fn time_of_events(run: &Run) -> Range<RunNs> {
    if run.processes().iter().all(|process| process.samples.is_none()) {
        return 0..run.duration();
    }
    let mut from = run.duration();
    let mut to = 0;
    for process in run.processes() {
        for (first, last) in
            process.tracks.iter().filter(|track| has_own_events(track)).filter_map(Track::extent)
        {
            from = from.min(process.run_from_local(first));
            to = to.max(process.run_from_local(last));
        }
    }
    from..to
}

/// The index of the first track that the program itself recorded. It stands for the main thread, which may have no events.
pub(crate) fn first_recorded_track(process: &Process) -> usize {
    let is_recorded = |track: &Track| {
        if track.extent().is_some() { has_own_events(track) } else { track.sampled.is_none() }
    };
    process.tracks.iter().position(is_recorded).unwrap_or(0)
}
