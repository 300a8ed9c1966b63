//! The processes whose threads take turns at Python's interpreter lock, and so can use only one processor each.

use std::collections::{BTreeMap, BTreeSet};

use trace_core::RunNs;
use trace_core::read::Run;
use trace_core::text::GIL;

use super::accounting::Account;
use super::ledger::Ledger;
use crate::base::Scope;
use crate::base::sums::{add, between, total};
use crate::base::thread_waits::for_each_wait;

/// The indexes of the processes that have several workers, which wait longer for the lock than for processors.
///
/// Such a thread lacks a processor whenever it wakes to ask for the lock while the holder runs. A free one would not help it.
pub fn bound_processes(run: &Run, elapsed: &Scope, ledgers: &[Ledger]) -> BTreeSet<usize> {
    let mut by_process = BTreeMap::<usize, Vec<&Ledger>>::new();
    for ledger in ledgers {
        by_process.entry(ledger.index.process).or_default().push(ledger);
    }
    let mut bound = BTreeSet::new();
    for (index, workers) in by_process {
        let has_gil = run.processes()[index].names().all().iter().any(|name| name.text == GIL);
        if workers.len() < 2 || !has_gil {
            continue;
        }
        let gil_ns = total(workers.iter().map(|worker| ns_waited(run, elapsed, worker)));
        if gil_ns > total(workers.iter().map(|worker| worker.ns(Account::Preempted))) {
            bound.insert(index);
        }
    }
    bound
}

/// How long a worker has waited for the lock in the elapsed time.
fn ns_waited(run: &Run, elapsed: &Scope, worker: &Ledger) -> u64 {
    let (process, track) = run.track(worker.index);
    let from = elapsed.from.unwrap_or(0);
    let to = elapsed.to.unwrap_or(RunNs::MAX);
    let mut sum_ns = 0;
    for_each_wait(
        track,
        |_| true,
        |wait| {
            if track.names().get(wait.call).text == GIL {
                let start = process.run_from_local(wait.start).max(from);
                let end = process.run_from_local(wait.end).min(to);
                add(&mut sum_ns, between(start, end));
            }
        },
    );
    sum_ns
}
