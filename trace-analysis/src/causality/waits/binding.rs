//! Whether workers lack processors because too many are bound to too few.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use trace_core::read::Run;

use super::ledger::Ledger;
use crate::base::Ranks;

/// The processors that one worker may use, and the workers that can use no others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// The host of those processors.
    pub host: String,
    /// Their numbers, in order.
    pub cpus: Vec<u32>,
    /// How many workers there are on them. The threads that take turns at one GIL count as one.
    pub workers: usize,
    /// The ranks of those workers.
    pub ranks: Ranks,
}

impl Binding {
    /// The binding of `worker`, if it is known. No more than `at_a_time` of `all` are alive at once.
    ///
    /// `gil_bound` has the indexes of the processes whose threads take turns at the GIL.
    pub(super) fn around(
        run: &Run,
        all: &[Ledger],
        worker: &Ledger,
        at_a_time: usize,
        gil_bound: &BTreeSet<usize>,
    ) -> Option<Self> {
        let place_of = |ledger: &Ledger| {
            let (process, track) = run.track(ledger.index);
            let cpus = &track.sampled.as_ref()?.summary.thread.allowed_cpus;
            (!cpus.is_empty()).then_some((&process.meta.host, cpus))
        };
        let (host, cpus) = place_of(worker)?;
        let is_confined = |ledger: &&Ledger| {
            place_of(ledger).is_some_and(|(own_host, own)| {
                own_host == host && own.iter().all(|cpu| cpus.binary_search(cpu).is_ok())
            })
        };
        let mut ranks = Vec::new();
        let mut counted_processes = BTreeSet::new();
        for ledger in all.iter().filter(is_confined) {
            let is_first_of_process = counted_processes.insert(ledger.index.process);
            if is_first_of_process || !gil_bound.contains(&ledger.index.process) {
                ranks.push(ledger.rank);
            }
        }
        Some(Self {
            host: host.clone(),
            cpus: cpus.clone(),
            workers: ranks.len().min(at_a_time),
            ranks: ranks.into_iter().collect(),
        })
    }

    /// Whether there are more workers than processors.
    pub fn is_crowded(&self) -> bool {
        self.workers > self.cpus.len()
    }
}
