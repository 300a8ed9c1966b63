//! Whether a job is running, or has died.

use std::collections::BTreeMap;

use trace_analysis::base::{Liveness, has_failed, liveness};
use trace_core::read::Run;
use trace_core::text::{brief, signal_name};

use super::rank_sets::rank_list;

/// A sentence gives this many characters of a list of ranks.
const RANKS_CHARS: usize = 60;

/// What has become of a job, unless it has finished well: `The job died: SIGTERM killed ranks 0-3.`
pub fn job_state(run: &Run) -> Option<String> {
    let mut running = Vec::new();
    let mut unknown = Vec::new();
    let mut cut_short = Vec::new();
    let mut dead_by_signal = BTreeMap::<u32, Vec<u32>>::new();
    let mut failed_by_status = BTreeMap::<_, Vec<u32>>::new();
    for process in run.processes() {
        let rank = process.meta.rank;
        match liveness(process) {
            Liveness::Finished if has_failed(run, process) => {
                failed_by_status.entry(process.exit.map_or(0, |exit| exit.status)).or_default().push(rank);
            }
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
    // A launcher ends the others after one rank's death, so the smallest group comes first.
    let mut dead_by_signal = Vec::from_iter(dead_by_signal);
    dead_by_signal.sort_by_key(|(signal, ranks)| (*signal == 0, ranks.len()));
    let mut deaths = Vec::from_iter(dead_by_signal.iter().map(|&(signal, ref ranks)| match signal {
        0 => format!("{} did not finish", named(ranks)),
        _ => format!("{} killed {}", signal_name(signal), named(ranks)),
    }));
    let outcome = if deaths.is_empty() { "failed" } else { "died" };
    for (status, ranks) in &failed_by_status {
        deaths.push(format!("{} exited with status {status}", named(ranks)));
    }
    let deaths = deaths.join("; ");
    Some(match (deaths.is_empty(), running.is_empty()) {
        (false, true) => format!("The job {outcome}: {deaths}."),
        (false, false) => format!("The job is still running, but {deaths}."),
        (true, false) => "The job is still running.".into(),
        _ if !unknown.is_empty() => {
            format!("The trace of {} has no end: the job died, or runs on another host.", named(&unknown))
        }
        _ if !cut_short.is_empty() => format!("The recording of {} stopped early.", named(&cut_short)),
        _ => return None,
    })
}
