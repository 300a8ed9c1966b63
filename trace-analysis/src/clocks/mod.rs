//! Putting the clocks of several hosts on one axis, by the messages and collectives between them.
//!
//! Each pair of clocks that exchange any gets a straight line. The best known of those lines make a
//! tree, along which every clock is related to the first. Times in the files are never changed.

mod evidence;
mod mend;
mod pair;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::path::Path;

use rayon::prelude::*;
use trace_core::RunNs;
use trace_core::read::{Axis, Clock, Error, Options, Run};

use evidence::{Evidence, Order};
use mend::{Bends, Gap};
use pair::{Bounds, Fit};

/// Opens a run as [`Run::open`] does, and corrects its clocks if it has several.
pub fn open(paths: &[impl AsRef<Path>], options: &Options) -> Result<Run, Error> {
    let mut run = Run::open(paths, options)?;
    align(&mut run);
    Ok(run)
}

/// Corrects the clocks of a run that has just been opened, if it has several. That reads all its messages.
pub fn align(run: &mut Run) {
    if run.clocks().len() > 1 {
        let clocks = corrected(run);
        run.set_clocks(clocks);
    }
}

/// Two clocks, the lower first.
type Pair = (usize, usize);

fn add_order(pairs: &mut BTreeMap<Pair, Bounds>, &(before, after): &Order) {
    if before.clock < after.clock {
        let lead = (before.time, after.time.saturating_sub(before.time));
        pairs.entry((before.clock, after.clock)).or_default().upper.push(lead);
    } else {
        let lead = (after.time, before.time.saturating_sub(after.time));
        pairs.entry((after.clock, before.clock)).or_default().lower.push(lead);
    }
}

fn fits(evidence: &Evidence, clocks: usize) -> Vec<(Pair, Fit)> {
    let (mut pairs, mut likely) = (BTreeMap::new(), BTreeMap::new());
    evidence.orders.iter().for_each(|order| add_order(&mut pairs, order));
    evidence.likely.iter().for_each(|order| add_order(&mut likely, order));
    for (pair, Bounds { upper, lower, .. }) in likely {
        let bounds = pairs.entry(pair).or_default();
        if bounds.upper.is_empty() || bounds.lower.is_empty() {
            bounds.upper.extend(upper);
            bounds.lower.extend(lower);
        }
    }
    for (first, second) in &evidence.near {
        pairs.entry((first.clock, second.clock)).or_default().hint =
            Some(second.time.saturating_sub(first.time));
    }
    // The time in which each clock takes part in anything.
    let mut periods: Vec<Option<[RunNs; 2]>> = vec![None; clocks];
    let moments = evidence.orders.iter().chain(&evidence.near).flat_map(|&(before, after)| [before, after]);
    for moment in moments {
        let [from, to] = periods[moment.clock].unwrap_or([moment.time; 2]);
        periods[moment.clock] = Some([from.min(moment.time), to.max(moment.time)]);
    }
    pairs
        .into_par_iter()
        .filter_map(|(pair, bounds)| Some((pair, Fit::new(&bounds, periods[pair.0]?)?)))
        .collect()
}

/// The run's clocks, each related to the first by the path with the least error.
fn along_tree(run: &Run, fits: &[(Pair, Fit)]) -> Vec<Clock> {
    let dated = run.clocks();
    let mut neighbours = vec![Vec::new(); dated.len()];
    for (index, &((first, second), _)) in fits.iter().enumerate() {
        neighbours[first].push((second, index));
        neighbours[second].push((first, index));
    }
    // Two readings of each clock, far enough apart to carry its drift exactly.
    let mut readings = vec![[0, 1 << 40]; dated.len()];
    for (process, (start, _)) in
        run.processes().iter().filter_map(|process| Some((process, process.extent()?))).rev()
    {
        readings[process.clock] = [start, start + (1 << 40)];
    }
    let mut clocks: Vec<Option<Clock>> = vec![None; dated.len()];
    // Each has its error, the clock, and the fit by which it is reached. Those that none reaches come last.
    let mut next: BinaryHeap<_> = (0..dated.len())
        .map(|clock| Reverse((if clock == 0 { 0 } else { u64::MAX }, clock, None::<usize>)))
        .collect();
    const UNBOUNDED: u64 = u64::MAX / 2;
    while let Some(Reverse((error, clock, by))) = next.pop() {
        if clocks[clock].is_some() {
            continue;
        }
        let place = |reading| {
            let time = dated[clock].axis.run_from_local(reading);
            let Some(&((first, second), ref fit)) = by.map(|index| &fits[index]) else { return time };
            let (parent, time) = if clock == second {
                (first, fit.first_from_second(time))
            } else {
                (second, fit.second_from_first(time))
            };
            // The dates move a clock by a constant, which the parent's axis has in it already.
            let axis = clocks[parent].as_ref().map_or(&dated[parent].axis, |parent| &parent.axis);
            // The time may be from before the parent's clock began to count.
            let reading = dated[parent].axis.local_from_run(time);
            let before = dated[parent].axis.run_from_local(reading).saturating_sub(time);
            axis.run_from_local(reading).saturating_sub(before)
        };
        let ([early, late], times) = (readings[clock], readings[clock].map(place));
        clocks[clock] = Some(Clock {
            axis: Axis::through([(early, times[0]), (late, times[1])]),
            error_ns: (error < UNBOUNDED).then_some(error),
            offset_ns: dated[clock].axis.run_from_local(early).saturating_sub(times[0]),
            drift_ppm: ((late - early) as f64 / times[1].saturating_sub(times[0]).max(1) as f64 - 1.0) * 1e6,
        });
        for &(other, index) in &neighbours[clock] {
            let more = fits[index].1.error_ns.map_or(UNBOUNDED, |ns| ns.ceil() as u64);
            next.push(Reverse((error.saturating_add(more).min(u64::MAX - 1), other, Some(index))));
        }
    }
    clocks.into_iter().flatten().collect()
}

fn corrected(run: &Run) -> Vec<Clock> {
    let evidence = Evidence::of(run);
    let mut clocks = along_tree(run, &fits(&evidence, run.clocks().len()));
    let time = |moment: evidence::Moment| {
        clocks[moment.clock].axis.run_from_local(run.clocks()[moment.clock].axis.local_from_run(moment.time))
    };
    let gap = |&(before, after): &Order| Gap {
        from: before.clock,
        to: after.clock,
        before: time(before),
        after: time(after),
    };
    let gaps: Vec<Gap> = evidence.orders.par_iter().map(gap).collect();
    if let Some(bends) = Bends::fit(&gaps, clocks.len()) {
        for (index, clock) in clocks.iter_mut().enumerate() {
            let most = bends.of(index).map(|(_, shift)| shift.unsigned_abs()).max().unwrap_or(0);
            let bent = bends.of(index).map(|(time, shift)| {
                let reading = clock.axis.local_from_run(time);
                (reading, clock.axis.run_from_local(reading).saturating_add(shift))
            });
            (clock.axis, clock.error_ns) =
                (Axis::through(bent), clock.error_ns.map(|ns| ns.saturating_add(most)));
        }
    }
    clocks
}
