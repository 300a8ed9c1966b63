//! Bending the clocks' lines, where straight ones leave some message going backwards.
//!
//! That happens when the fits around a ring of hosts do not quite close, and when a clock's rate is
//! adjusted during a run.

use rustc_hash::FxHashMap;
use trace_core::RunNs;

/// More than rounding can take from a message.
const GUARD_NS: i64 = 4;
/// Anything steeper is no clock's doing.
const STEEPEST: f64 = 0.01;

/// An order between two clocks, as the straight lines have it.
pub struct Gap {
    pub from: usize,
    pub to: usize,
    pub before: RunNs,
    pub after: RunNs,
}

/// What to add to each clock at evenly spaced times.
pub struct Bends {
    start: RunNs,
    step: i64,
    /// By time, then by clock.
    shifts: Vec<Vec<i64>>,
}

impl Bends {
    /// Nothing if no order is broken, or if bending does not help.
    pub fn fit(gaps: &[Gap], clocks: usize) -> Option<Self> {
        let mut broken = gaps.iter().filter(|gap| gap.after < gap.before).count();
        let start = gaps.iter().map(|gap| gap.before.min(gap.after)).min()?;
        let length = gaps.iter().map(|gap| gap.before.max(gap.after)).max()?.checked_sub(start)?;
        let mut best = None;
        for pieces in [1, 4, 16, 64, 256, 1024] {
            if broken == 0 {
                break;
            }
            let bends = Self::with_pieces(gaps, clocks, start, length / pieces as i64 + 1, pieces);
            let time = |clock, time: RunNs| time.saturating_add(bends.at(clock, time));
            let left = gaps.iter().filter(|gap| time(gap.to, gap.after) < time(gap.from, gap.before)).count();
            if left < broken && bends.is_gentle() {
                (broken, best) = (left, Some(bends));
            }
        }
        best
    }

    fn with_pieces(gaps: &[Gap], clocks: usize, start: RunNs, step: i64, pieces: usize) -> Self {
        // If the shifts at both ends of a piece respect an order in it, so does the line between them.
        let mut slacks = vec![FxHashMap::<(usize, usize), i64>::default(); pieces + 1];
        for gap in gaps {
            let piece = ((gap.before - start) / step) as usize;
            for slacks in &mut slacks[piece..=piece + 1] {
                let slack = slacks.entry((gap.from, gap.to)).or_insert(i64::MAX);
                *slack = (gap.after - gap.before - GUARD_NS).min(*slack);
            }
        }
        let mut last = vec![0; clocks];
        let solve = |slacks| {
            last = nearest(&last, slacks).unwrap_or_else(|| last.clone());
            last.clone()
        };
        Self { start, step, shifts: slacks.iter().map(solve).collect() }
    }

    fn is_gentle(&self) -> bool {
        let changes =
            self.shifts.windows(2).flat_map(|pair| pair[0].iter().zip(&pair[1]).map(|(a, b)| a.abs_diff(*b)));
        changes.max().unwrap_or(0) as f64 <= STEEPEST * self.step as f64
    }

    fn at(&self, clock: usize, time: RunNs) -> i64 {
        let (piece, within) = ((time - self.start) / self.step, (time - self.start) % self.step);
        let [from, to] = [0, 1].map(|end| self.shifts[piece as usize + end][clock]);
        from.saturating_add((to.saturating_sub(from) as f64 * within as f64 / self.step as f64) as i64)
    }

    /// The times at which a clock's line bends, and its shift at each. It stays the same outside them.
    pub fn of(&self, clock: usize) -> impl Iterator<Item = (RunNs, i64)> {
        let last = self.shifts.len() as i64 - 1;
        (-1..=last + 1).map(move |index| {
            (
                self.start.saturating_add(index.saturating_mul(self.step)),
                self.shifts[index.clamp(0, last) as usize][clock],
            )
        })
    }
}

/// Shifts near `wanted` that use up no more than each slack, if there are any. The first clock's is 0.
fn nearest(wanted: &[i64], slacks: &FxHashMap<(usize, usize), i64>) -> Option<Vec<i64>> {
    // One solution moves senders back and the other moves receivers on. Their mean is a solution too.
    let (mut back, mut on) = (wanted.to_vec(), wanted.to_vec());
    for _ in 0..=wanted.len().min(128) {
        let mut moved = false;
        for (&(from, to), &slack) in slacks {
            let (latest, earliest) = (back[to].saturating_add(slack), on[from].saturating_sub(slack));
            moved |= back[from] > latest || on[to] < earliest;
            (back[from], on[to]) = (back[from].min(latest), on[to].max(earliest));
        }
        if !moved {
            let mean = |clock: usize| back[clock].midpoint(on[clock]);
            return Some((0..wanted.len()).map(|clock| mean(clock).saturating_sub(mean(0))).collect());
        }
    }
    None
}
