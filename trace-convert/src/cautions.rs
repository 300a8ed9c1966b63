//! What would mislead in an imported run, and shows only once all its files are open.

use trace_analysis::units::count;
use trace_core::read::{Problem, Run};

pub fn of(run: &Run) -> impl Iterator<Item = Problem> + use<> {
    shared_ranks(run).into_iter().map(|text| Problem { text, incomplete: false })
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
