//! The POP project's figures of parallel efficiency.

use serde::{Deserialize, Serialize};
use trace_core::read::Run;

use super::ledger::between;
use super::replay::Replayed;
use crate::scope::Scope;
use crate::units::percent;

/// How well the workers were used. A worker is a rank's main thread, or a thread of an OpenMP team.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    /// How many there are.
    pub workers: usize,
    /// From the first return of `MPI_Init` to the last call of `MPI_Finalize`. Without those, from the workers'
    /// first event to their last.
    pub elapsed_ns: u64,
    /// The mean of their useful times over the largest. Time is useful outside MPI and OpenMP's waits.
    pub load_balance: f64,
    /// The largest useful time over the elapsed time.
    pub communication: f64,
    /// The product of the two.
    pub parallel: f64,
}

impl Efficiency {
    /// Its three figures as an equation.
    pub fn in_words(&self) -> String {
        let [parallel, load_balance, communication] =
            [self.parallel, self.load_balance, self.communication].map(percent);
        format!(
            "Parallel efficiency {parallel} = load balance {load_balance} × communication efficiency {communication}"
        )
    }
}

/// Each worker's rank and useful time, and the figures if there are two or more.
pub fn of(run: &Run, scope: &Scope, replayed: &Replayed) -> (Vec<(u32, u64)>, Option<Efficiency>) {
    let has_mpi = run.processes().iter().any(|process| !process.communicators.is_empty());
    let (mut workers, mut from, mut to) = (Vec::new(), i64::MAX, 0);
    for (lane, own) in (0..).zip(&replayed.lanes.all) {
        let (process, life) = (run.track(own.index).0, replayed.lives[own.index.process]);
        let is_main = life.started.map_or(own.index.track == 0, |started| started.0 == lane);
        let takes_part = scope.ranks.contains(own.rank) && has_mpi != process.communicators.is_empty();
        if takes_part && (is_main || own.is_worker) && process.extent().is_some() {
            workers.push((own.rank, own.useful_ns));
            // Not its process's times: PyTorch's profiler has a track of its own that outlasts all the work.
            let Some((start, end)) = run.track(own.index).1.extent() else { continue };
            from = from.min(life.started.map_or(process.run_from_local(start), |started| started.1));
            to = to.max(life.ended.or(own.now).unwrap_or(process.run_from_local(end)));
        }
    }
    let elapsed_ns = between(from.max(scope.from.unwrap_or(0)), to.min(scope.to.unwrap_or(i64::MAX)));
    let most = workers.iter().map(|worker| worker.1).max().unwrap_or(0) as f64;
    let mean = workers.iter().map(|worker| worker.1 as f64).sum::<f64>() / workers.len() as f64;
    // Useful time is on each host's own clock, which may run a little fast.
    let (load_balance, communication) = (mean / most, (most / elapsed_ns as f64).min(1.0));
    let parallel = load_balance * communication;
    let figures = Efficiency { workers: workers.len(), elapsed_ns, load_balance, communication, parallel };
    let is_defined = workers.len() > 1 && most > 0.0;
    (workers, is_defined.then_some(figures))
}
