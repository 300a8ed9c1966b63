//! Telling a job's own processes from the launchers and small tools around them.

use std::collections::BTreeMap;

use crate::model::launchers;
use crate::read::process::Process;
use crate::samples::Helpers;

/// A program is a helper if its processes together ran for less than all processes' time divided by this.
const SLIGHT_DIVISOR: u64 = 20;
/// A process that ran for less than this has too few samples to show.
const BRIEF_NS: u64 = 20_000_000;
/// A process that ran for longer than this, and for most of its life, is no launcher, whatever its name.
const BUSY_NS: u64 = 1_000_000_000;

fn running_ns(process: &Process) -> u64 {
    let threads = process.tracks.iter().filter_map(|track| track.sampled.as_ref());
    threads.fold(0, |sum, thread| sum.saturating_add(thread.summary.states.running_ns))
}

/// Whether the process's program is a launcher, and has behaved like one.
fn is_launcher(process: &Process) -> bool {
    let life_ns = process.lifetime().map_or(0, |(start, end)| end - start);
    // A launcher in Python is busy for seconds with its imports.
    let is_python = process.meta.program().starts_with("python");
    if !is_python && running_ns(process) > BUSY_NS.max(life_ns / 2) {
        return false;
    }
    launchers::is_launcher(&process.meta.command)
}

/// For each process of one sampler, whether it is a helper. A process that has a trace never is.
pub(super) fn find(processes: &[Process], has_trace: &[bool]) -> Vec<bool> {
    let mut ns_by_program: BTreeMap<&str, u64> = BTreeMap::new();
    let mut total_ns: u64 = 0;
    for process in processes.iter().filter(|process| !is_launcher(process)) {
        let of_program = ns_by_program.entry(process.meta.program()).or_default();
        *of_program = of_program.saturating_add(running_ns(process));
        total_ns = total_ns.saturating_add(running_ns(process));
    }
    let is_slight = |process: &Process| {
        let of_program = ns_by_program.get(process.meta.program()).copied().unwrap_or(0);
        // A rank that does little is still a rank of its program.
        let is_brief =
            running_ns(process) < BRIEF_NS && !(process.meta.world_size > 1 && of_program >= BRIEF_NS);
        is_launcher(process) || is_brief || of_program < total_ns / SLIGHT_DIVISOR
    };
    processes.iter().zip(has_trace).map(|(process, has_trace)| !has_trace && is_slight(process)).collect()
}

/// Whether a launcher has started the process as one of several ranks, and it is no launcher itself.
pub(super) fn is_rank(process: &Process) -> bool {
    process.meta.world_size > 1 && !is_launcher(process)
}

/// The count of one helper.
pub(super) fn count(process: &Process) -> Helpers {
    Helpers { processes: 1, running_ns: running_ns(process), program: process.meta.program().into() }
}

/// One count for each program.
pub(super) fn sum_by_program(counts: Vec<Helpers>) -> Vec<Helpers> {
    let mut sums: BTreeMap<String, Helpers> = BTreeMap::new();
    for count in counts {
        let empty = |program: &String| Helpers { program: program.clone(), ..Helpers::default() };
        let sum = sums.entry(count.program).or_insert_with_key(empty);
        sum.processes = sum.processes.saturating_add(count.processes);
        sum.running_ns = sum.running_ns.saturating_add(count.running_ns);
    }
    sums.into_values().collect()
}
