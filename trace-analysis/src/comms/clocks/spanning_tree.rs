//! Relating every clock to the first, by the chain of fits with the least error. That is Dijkstra's algorithm.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use trace_core::read::{Axis, Clock, Run};
use trace_core::{LocalNs, RunNs};

use super::pairs::FittedPair;

/// The error of a fit that is bounded on one side only. Any sum from here on counts as unknown.
const UNBOUNDED_ERROR: u64 = u64::MAX / 2;
/// The error of a clock that no chain of fits reaches. Such clocks come last, and stay where the dates put them.
const UNREACHED_ERROR: u64 = u64::MAX;
/// Two readings this far apart carry a clock's drift exactly.
const BASELINE_NS: u64 = 1 << 40;

/// One way to reach a clock.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    error_ns: u64,
    clock: usize,
    /// The index of the last fit on the way, if there is one.
    by_fit: Option<usize>,
}

/// The run's clocks, each related to the first that has a trace.
pub fn relate_clocks(run: &Run, fits: &[FittedPair]) -> Vec<Clock> {
    let dated = run.clocks();
    let mut fits_by_clock = vec![Vec::new(); dated.len()];
    for (index, fitted) in fits.iter().enumerate() {
        fits_by_clock[fitted.clocks.first].push(index);
        fits_by_clock[fitted.clocks.second].push(index);
    }
    let first_readings = first_readings(run);

    // No message reaches a host whose processes were only sampled, so the others cannot be related to its clock.
    let first_traced = run.processes().iter().find(|process| !process.is_only_watched());
    let reference = first_traced.map_or(0, |process| process.clock);

    let mut candidates = BinaryHeap::new();
    for clock in 0..dated.len() {
        let error_ns = if clock == reference { 0 } else { UNREACHED_ERROR };
        candidates.push(Reverse(Candidate { error_ns, clock, by_fit: None }));
    }
    let mut tree = Tree { dated, related: vec![None; dated.len()] };
    while let Some(Reverse(Candidate { error_ns, clock, by_fit })) = candidates.pop() {
        if tree.related[clock].is_some() {
            continue;
        }
        tree.attach(clock, by_fit.map(|index| &fits[index]), first_readings[clock], error_ns);
        for &index in &fits_by_clock[clock] {
            let FittedPair { clocks, fit } = &fits[index];
            let fit_error_ns = fit.error_ns.map_or(UNBOUNDED_ERROR, |ns| ns.ceil() as u64);
            candidates.push(Reverse(Candidate {
                error_ns: error_ns.saturating_add(fit_error_ns).min(UNREACHED_ERROR - 1),
                clock: if clocks.first == clock { clocks.second } else { clocks.first },
                by_fit: Some(index),
            }));
        }
    }
    tree.related.into_iter().flatten().collect()
}

/// For each clock, the first time of its first process that has events or states, or 0.
fn first_readings(run: &Run) -> Vec<LocalNs> {
    let mut readings = vec![0; run.clocks().len()];
    for process in run.processes().iter().rev() {
        if let Some((start, _)) = process.extent().or(process.lifetime()) {
            readings[process.clock] = start;
        }
    }
    readings
}

struct Tree<'a> {
    /// The clocks as the hosts' dates place them. The fits are between these axes.
    dated: &'a [Clock],
    /// The clocks that are in the tree so far.
    related: Vec<Option<Clock>>,
}

impl Tree<'_> {
    /// Adds `clock`. The other clock of `fit` is its parent, and is in the tree already.
    fn attach(&mut self, clock: usize, fit: Option<&FittedPair>, early_reading: LocalNs, error_ns: u64) {
        let late_reading = early_reading + BASELINE_NS;
        let early = self.corrected_time(clock, fit, early_reading);
        let late = self.corrected_time(clock, fit, late_reading);
        self.related[clock] = Some(Clock {
            axis: Axis::through([(early_reading, early), (late_reading, late)]),
            error_ns: if error_ns < UNBOUNDED_ERROR { Some(error_ns) } else { None },
            offset_ns: self.dated[clock].axis.run_from_local(early_reading).saturating_sub(early),
            drift_ppm: (BASELINE_NS as f64 / late.saturating_sub(early).max(1) as f64 - 1.0) * 1e6,
        });
    }

    /// Where a reading of `clock` belongs on the run's axis.
    fn corrected_time(&self, clock: usize, fit: Option<&FittedPair>, reading: LocalNs) -> RunNs {
        let dated_time = self.dated[clock].axis.run_from_local(reading);
        match fit {
            None => dated_time,
            Some(FittedPair { clocks, fit }) if clock == clocks.second => {
                self.corrected_from_dated(clocks.first, fit.first_from_second(dated_time))
            }
            Some(FittedPair { clocks, fit }) => {
                self.corrected_from_dated(clocks.second, fit.second_from_first(dated_time))
            }
        }
    }

    /// Moves a time from the dated axis of `parent` to its corrected one.
    fn corrected_from_dated(&self, parent: usize, time: RunNs) -> RunNs {
        let dated = &self.dated[parent].axis;
        // The dates move a clock by a constant, which the parent's corrected axis has in it already.
        let corrected = self.related[parent].as_ref().map_or(dated, |parent| &parent.axis);
        let reading = dated.local_from_run(time);
        // The time may be from before the parent's clock began to count, where it has no reading.
        let before_reading_ns = dated.run_from_local(reading).saturating_sub(time);
        corrected.run_from_local(reading).saturating_sub(before_reading_ns)
    }
}
