//! What would mislead in an imported run, and shows only once all its files are open.

use trace_core::read::Run;
use trace_core::read::problem::{Problem, ProblemKind, ProblemPlace};

/// The problem of ranks that come as several processes, if there are any, as where a folder holds two jobs.
pub fn shared_ranks(run: &Run) -> Option<Problem> {
    let imported = run.processes().iter().filter(|process| process.meta.is_imported());
    let ranks: Vec<u32> = imported.map(|process| process.meta.rank).collect();
    let shared: Vec<&[u32]> = ranks.chunk_by(|a, b| a == b).filter(|same| same.len() > 1).collect();
    let first = shared.first()?;
    let kind = ProblemKind::SharedRanks { first_rank: first[0], first_rank_processes: first.len() as u64 };
    Some(Problem::new(kind, ProblemPlace::Run).with_count(shared.len() as u64))
}
