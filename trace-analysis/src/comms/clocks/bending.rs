//! Bending the clocks' lines, where straight ones leave some message going backwards.
//!
//! That happens when the fits around a ring of hosts do not quite close, and when a clock's rate is adjusted during a
//! run. The run is cut into equal pieces, and at each *knot* between two pieces every clock gets a shift.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_core::RunNs;
use trace_core::read::{Axis, Clock};

use super::moment::{Moment, Precedence};

/// More than rounding can take from a message.
const GUARD_NS: i64 = 4;
/// Anything steeper is no clock's doing.
const MAX_SLOPE: f64 = 0.01;
/// The numbers of pieces that are tried, until no precedence is broken.
const PIECE_COUNTS: [usize; 6] = [1, 4, 16, 64, 256, 1024];
/// Constraints that still move a clock after this many rounds are taken to contradict each other.
const MAX_RELAXATION_ROUNDS: usize = 128;

/// Bends the axes of `clocks` if that mends any of `precedences`, whose times are on the axes of `dated`.
pub fn bend_clocks(clocks: &mut [Clock], dated: &[Clock], precedences: &[Precedence]) {
    let correct = |Moment { clock, time }| {
        let reading = dated[clock].axis.local_from_run(time);
        Moment { clock, time: clocks[clock].axis.run_from_local(reading) }
    };
    let correct_both =
        |pair: &Precedence| Precedence { before: correct(pair.before), after: correct(pair.after) };
    let corrected: Vec<Precedence> = precedences.par_iter().map(correct_both).collect();
    let Some(bends) = Bends::fit(&corrected, clocks.len()) else { return };

    for (index, clock) in clocks.iter_mut().enumerate() {
        let mut points = Vec::new();
        let mut largest_shift = 0;
        for Knot { time, shift } in bends.knots_of(index) {
            let reading = clock.axis.local_from_run(time);
            points.push((reading, clock.axis.run_from_local(reading).saturating_add(shift)));
            largest_shift = shift.unsigned_abs().max(largest_shift);
        }
        clock.axis = Axis::through(points);
        clock.error_ns = clock.error_ns.map(|ns| ns.saturating_add(largest_shift));
    }
}

/// What to add to one clock at one time.
struct Knot {
    time: RunNs,
    shift: i64,
}

/// By the clocks of a precedence, earlier and later: by how much the earlier's shift may exceed the later's.
type Slacks = FxHashMap<(usize, usize), i64>;

/// What to add to each clock at evenly spaced times.
struct Bends {
    start: RunNs,
    piece_ns: i64,
    /// By knot, then by clock.
    shifts: Vec<Vec<i64>>,
}

impl Bends {
    /// `None` if no precedence is broken, or if bending does not help.
    fn fit(precedences: &[Precedence], clock_count: usize) -> Option<Self> {
        let times = || precedences.iter().flat_map(|pair| [pair.before.time, pair.after.time]);
        let start = times().min()?;
        let length = times().max()?.checked_sub(start)?;

        let mut broken = precedences.iter().filter(|pair| pair.after.time < pair.before.time).count();
        let mut best = None;
        for piece_count in PIECE_COUNTS {
            if broken == 0 {
                break;
            }
            let piece_ns = length / piece_count as i64 + 1;
            let bends = Self::with_pieces(precedences, clock_count, start, piece_ns, piece_count);
            let still_broken =
                precedences.iter().filter(|pair| bends.bent(pair.after) < bends.bent(pair.before)).count();
            if still_broken < broken && bends.is_gentle() {
                broken = still_broken;
                best = Some(bends);
            }
        }
        best
    }

    fn with_pieces(
        precedences: &[Precedence],
        clock_count: usize,
        start: RunNs,
        piece_ns: i64,
        piece_count: usize,
    ) -> Self {
        // If the shifts at both ends of a piece respect a precedence in it, so does the line between them.
        let mut slacks_by_knot = vec![Slacks::default(); piece_count + 1];
        for Precedence { before, after } in precedences {
            let piece = ((before.time - start) / piece_ns) as usize;
            for slacks in &mut slacks_by_knot[piece..=piece + 1] {
                let slack = slacks.entry((before.clock, after.clock)).or_insert(i64::MAX);
                *slack = (after.time - before.time - GUARD_NS).min(*slack);
            }
        }
        let mut shifts = Vec::new();
        let mut latest = vec![0; clock_count];
        for slacks in &slacks_by_knot {
            if let Some(solution) = nearest_solution(&latest, slacks) {
                latest = solution;
            }
            shifts.push(latest.clone());
        }
        Self { start, piece_ns, shifts }
    }

    /// Whether no clock's shift changes faster than a clock could.
    fn is_gentle(&self) -> bool {
        let mut largest_change = 0;
        for (earlier, later) in self.shifts.iter().zip(&self.shifts[1..]) {
            for (from, to) in earlier.iter().zip(later) {
                largest_change = from.abs_diff(*to).max(largest_change);
            }
        }
        largest_change as f64 <= MAX_SLOPE * self.piece_ns as f64
    }

    /// The time of `moment` once its clock is bent.
    fn bent(&self, moment: Moment) -> RunNs {
        let piece = ((moment.time - self.start) / self.piece_ns) as usize;
        let within_ns = (moment.time - self.start) % self.piece_ns;
        let from = self.shifts[piece][moment.clock];
        let to = self.shifts[piece + 1][moment.clock];
        let change = to.saturating_sub(from) as f64 * within_ns as f64 / self.piece_ns as f64;
        moment.time.saturating_add(from.saturating_add(change as i64))
    }

    /// One clock's knots. One more at each end repeats the shift there, so that it stays the same outside them.
    fn knots_of(&self, clock: usize) -> impl Iterator<Item = Knot> {
        let last = self.shifts.len() as i64 - 1;
        (-1..=last + 1).map(move |index| Knot {
            time: self.start.saturating_add(index.saturating_mul(self.piece_ns)),
            shift: self.shifts[index.clamp(0, last) as usize][clock],
        })
    }
}

/// Shifts near `wanted` that use up no more than each slack, if there are any. The first clock's is 0.
///
/// The slacks are difference constraints, which Bellman-Ford relaxation solves. One solution moves senders back and
/// another moves receivers on. Their mean is a solution too.
fn nearest_solution(wanted: &[i64], slacks: &Slacks) -> Option<Vec<i64>> {
    let mut moved_back = wanted.to_vec();
    let mut moved_on = wanted.to_vec();
    for _ in 0..=wanted.len().min(MAX_RELAXATION_ROUNDS) {
        let mut has_moved = false;
        for (&(sender, receiver), &slack) in slacks {
            let latest = moved_back[receiver].saturating_add(slack);
            if moved_back[sender] > latest {
                moved_back[sender] = latest;
                has_moved = true;
            }
            let earliest = moved_on[sender].saturating_sub(slack);
            if moved_on[receiver] < earliest {
                moved_on[receiver] = earliest;
                has_moved = true;
            }
        }
        if !has_moved {
            let mean = |clock: usize| moved_back[clock].midpoint(moved_on[clock]);
            return Some((0..wanted.len()).map(|clock| mean(clock).saturating_sub(mean(0))).collect());
        }
    }
    None
}
