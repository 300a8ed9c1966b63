//! What both a cut and an export must pass on about a whole run.

use trace_core::LocalNs;
use trace_core::read::Run;

/// The first clock's reading when the run starts. Formats whose times need not start at 0 keep it.
pub fn origin(run: &Run) -> LocalNs {
    run.processes().first().map_or(0, |process| process.local_from_run(0))
}

/// Whether no events of the run are known to be missing.
pub fn is_complete(run: &Run) -> bool {
    run.kept_stretches().is_empty() && !run.problems().iter().any(|problem| problem.is_incomplete())
}

/// Whether any process of the run was sampled.
pub fn is_sampled(run: &Run) -> bool {
    run.processes().iter().any(|process| process.samples.is_some())
}
