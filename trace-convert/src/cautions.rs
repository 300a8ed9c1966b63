//! What would mislead in an imported run, and shows only once all its files are open.

use trace_analysis::units::{count, duration};
use trace_core::read::{Problem, Process, Run};

/// The track of the span that PyTorch's profiler draws around its whole session.
const PROFILER: &str = "PyTorch Profiler";

pub fn of(run: &Run) -> impl Iterator<Item = Problem> + use<> {
    [shared_ranks(run), idle_profiler(run)]
        .into_iter()
        .flatten()
        .map(|text| Problem { text, incomplete: false })
}

/// PyTorch writes a file for each rank and each window of its schedule.
fn shared_ranks(run: &Run) -> Option<String> {
    let imported = run.processes().iter().filter(|process| process.meta.is_imported());
    let ranks = Vec::from_iter(imported.map(|process| process.meta.rank));
    let shared = Vec::from_iter(ranks.chunk_by(|a, b| a == b).filter(|same| same.len() > 1));
    let first = shared.first()?;
    Some(format!(
        "ranks that come as several processes, which count as separate workers: {}. Rank {} has {}; if they are \
         files of one process, open one file for each rank",
        count(shared.len() as u64),
        first[0],
        first.len()
    ))
}

/// Says so if the profiler's span makes the run a tenth longer than its work.
fn idle_profiler(run: &Run) -> Option<String> {
    let is_profiled = |process: &Process| process.tracks.iter().any(|track| track.meta.name == PROFILER);
    run.processes().iter().find(|process| is_profiled(process))?;
    let work = run.track_indexes().map(|index| run.track(index)).filter_map(|(process, track)| {
        let (start, end) = track.extent().filter(|_| track.depth() > 0 && track.meta.name != PROFILER)?;
        Some((process.run_from_local(start), process.run_from_local(end)))
    });
    let (start, end) = work.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    let (all, busy) = (run.duration().max(0) as u64, end.abs_diff(start));
    (all.saturating_sub(busy) > busy / 10).then(|| {
        format!(
            "PyTorch's profiler was on for {}, around {} of work; for efficiencies and shares of the work alone, add \
             --from {}us --to {}us",
            duration(all),
            duration(busy),
            start / 1000,
            (end + 999) / 1000
        )
    })
}
