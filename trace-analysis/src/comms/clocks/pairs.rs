//! Sorting the evidence by pairs of clocks, and fitting a line to each pair.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rayon::prelude::*;
use trace_core::RunNs;

use super::evidence::Evidence;
use super::moment::Precedence;
use super::pair_fit::{Fit, Lead, LeadBounds};

/// Two clocks, the lower first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClockPair {
    pub first: usize,
    pub second: usize,
}

/// The line between two clocks.
pub struct FittedPair {
    pub clocks: ClockPair,
    pub fit: Fit,
}

/// A line for each pair of clocks that `evidence` relates.
pub fn fit_pairs(evidence: &Evidence, clock_count: usize) -> Vec<FittedPair> {
    let mut bounds_by_pair = bounds_of(&evidence.certain);
    // What is only likely serves where the certain leaves a side without a bound.
    for (pair, likely) in bounds_of(&evidence.likely) {
        let bounds = bounds_by_pair.entry(pair).or_default();
        if bounds.upper.is_empty() || bounds.lower.is_empty() {
            bounds.upper.extend(likely.upper);
            bounds.lower.extend(likely.lower);
        }
    }
    for Precedence { before, after } in &evidence.simultaneous {
        let bounds =
            bounds_by_pair.entry(ClockPair { first: before.clock, second: after.clock }).or_default();
        bounds.hint_ns = Some(after.time.saturating_sub(before.time));
    }
    // NCCL and gloo serve the pairs that MPI leaves without a bound.
    let mut group_ends = bounds_of(&evidence.group_ends);
    for (pair, mut of_groups) in bounds_of(&evidence.of_groups) {
        let bounds = bounds_by_pair.entry(pair).or_default();
        if bounds.upper.is_empty() && bounds.lower.is_empty() {
            of_groups.estimates = group_ends.remove(&pair).unwrap_or_default().upper;
            *bounds = of_groups;
        }
    }
    let periods = active_periods(evidence, clock_count);
    let fit_pair = |(clocks, bounds): (ClockPair, LeadBounds)| {
        let fit = Fit::new(&bounds, periods[clocks.first].as_ref()?)?;
        Some(FittedPair { clocks, fit })
    };
    bounds_by_pair.into_par_iter().filter_map(fit_pair).collect()
}

fn bounds_of(precedences: &[Precedence]) -> BTreeMap<ClockPair, LeadBounds> {
    let mut bounds = BTreeMap::<ClockPair, LeadBounds>::new();
    for &Precedence { before, after } in precedences {
        if before.clock < after.clock {
            let lead = Lead { time: before.time, ns: after.time.saturating_sub(before.time) };
            bounds
                .entry(ClockPair { first: before.clock, second: after.clock })
                .or_default()
                .upper
                .push(lead);
        } else {
            let lead = Lead { time: after.time, ns: before.time.saturating_sub(after.time) };
            bounds
                .entry(ClockPair { first: after.clock, second: before.clock })
                .or_default()
                .lower
                .push(lead);
        }
    }
    bounds
}

/// For each clock, the time in which it takes part in anything.
fn active_periods(evidence: &Evidence, clock_count: usize) -> Vec<Option<RangeInclusive<RunNs>>> {
    let mut periods = vec![None; clock_count];
    for pair in evidence.certain.iter().chain(&evidence.simultaneous).chain(&evidence.group_ends) {
        for moment in [pair.before, pair.after] {
            let period = periods[moment.clock].get_or_insert(moment.time..=moment.time);
            *period = moment.time.min(*period.start())..=moment.time.max(*period.end());
        }
    }
    periods
}
