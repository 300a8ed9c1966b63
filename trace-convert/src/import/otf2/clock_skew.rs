//! Archives whose processes are on different clocks, and do not say so.
//!
//! EZTrace counts from each process's own start, and gives no offsets. A barrier that one process leaves well before
//! another comes shows that. Each process then gets a clock of its own, which is fitted as a host's would be.

use std::collections::BTreeMap;

use trace_core::{LocalNs, meta};
use trace_report::units::duration;

use super::read_process::ImportedProcess;
use crate::sink::Sink;

/// Clocks that disagree by no more than this are taken for one.
const MAX_SKEW_NS: u64 = 10_000;

/// The time in which all members of a synchronisation are in it. On one clock, it does not end before it starts.
struct Overlap {
    last_start: LocalNs,
    first_end: LocalNs,
}

/// Defines each process again with a clock of its own, if their times show that they need one.
pub fn separate_skewed_clocks(processes: &[ImportedProcess], sink: &Sink) {
    if processes.iter().any(|process| process.has_clock_offsets) {
        return;
    }
    let skew_ns = proven_skew(processes);
    if skew_ns <= MAX_SKEW_NS {
        return;
    }
    for (slot, process) in (0..).zip(processes) {
        let clock = format!("{} {slot}", process.about.clock);
        sink.begin_process::<()>(slot, &meta::Process { clock, ..process.about.clone() }).pause();
    }
    let skew = duration(skew_ns);
    sink.note(format!("its processes' clocks are {skew} or more apart, and are aligned by their MPI calls"));
}

/// The longest time by which one process seems to leave a synchronisation before another has come.
fn proven_skew(processes: &[ImportedProcess]) -> u64 {
    let mut overlaps = BTreeMap::new();
    for part in processes.iter().flat_map(|process| &process.synchronisations) {
        let own = Overlap { last_start: part.start, first_end: part.end };
        let overlap = overlaps.entry((part.communicator, part.number)).or_insert(own);
        overlap.last_start = overlap.last_start.max(part.start);
        overlap.first_end = overlap.first_end.min(part.end);
    }
    overlaps.values().map(|overlap| overlap.last_start.saturating_sub(overlap.first_end)).max().unwrap_or(0)
}
