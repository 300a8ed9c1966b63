//! Whether a job is running, or has died.

use std::collections::BTreeMap;

use trace_analysis::base::{Liveness, liveness};
use trace_core::read::Run;
use trace_core::text::{brief, signal_name};

use super::rank_sets::rank_list;

/// A sentence gives this many characters of a list of ranks.
const RANKS_CHARS: usize = 60;

/// What has become of a job, unless all its processes have finished: `The job died: SIGTERM killed ranks 0-3.`
pub fn job_state(run: &Run) -> Option<String> {
    let mut running = Vec::new();
    let mut unknown = Vec::new();
    let mut cut_short = Vec::new();
    let mut dead_by_signal = BTreeMap::<u32, Vec<u32>>::new();
    for process in run.processes() {
        let rank = process.meta.rank;
        match liveness(process) {
            Liveness::Finished => {}
            Liveness::Running => running.push(rank),
            Liveness::Unknown => unknown.push(rank),
            Liveness::NoLongerRecorded => cut_short.push(rank),
            Liveness::Dead => {
                dead_by_signal.entry(process.exit.map_or(0, |exit| exit.signal)).or_default().push(rank);
            }
        }
    }
    let named = |ranks: &[u32]| brief(&rank_list(ranks), RANKS_CHARS);
    let deaths = Vec::from_iter(dead_by_signal.iter().rev().map(|(&signal, ranks)| match signal {
        0 => format!("{} did not finish", named(ranks)),
        _ => format!("{} killed {}", signal_name(signal), named(ranks)),
    }));
    let deaths = deaths.join("; ");
    Some(match (deaths.is_empty(), running.is_empty()) {
        (false, true) => format!("The job died: {deaths}."),
        (false, false) => format!("The job is still running, but {deaths}."),
        (true, false) => "The job is still running.".into(),
        _ if !unknown.is_empty() => {
            format!("The trace of {} has no end: the job died, or runs on another host.", named(&unknown))
        }
        _ if !cut_short.is_empty() => format!("The recording of {} stopped early.", named(&cut_short)),
        _ => return None,
    })
}
