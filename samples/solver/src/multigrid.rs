//! The preconditioner: one V-cycle from a zero guess.
//!
//! Conjugate gradients needs the preconditioner to be symmetric. It is, because the smoother is the same polynomial
//! on the way down and up, and restriction is the transpose of prolongation.

use trace_writer::scope;

use crate::error::SolveError;
use crate::grid::Grid;
use crate::team::{Kernel, Team};

/// Jacobi weights at the Chebyshev points of the modes that the next level cannot represent.
const WEIGHTS: [f64; 2] = [0.5617, 1.3895];
const COARSEST_CELLS: std::ops::Range<usize> = 4..8;
/// Enough smoothing to solve the coarsest grid to about three digits.
const COARSEST_ROUNDS: usize = 32;

/// One grid of the hierarchy, and through it all coarser ones.
pub struct Level {
    depth: usize,
    correction: Grid,
    scratch: Grid,
    coarser: Option<Box<Coarser>>,
}

/// The next level of the hierarchy, with its right-hand side.
struct Coarser {
    level: Level,
    load: Grid,
}

impl Level {
    /// The levels from a grid with this many cells a side down to the coarsest.
    pub fn hierarchy(cells: usize) -> Result<Self, SolveError> {
        Self::new(cells, 0).ok_or(SolveError::UnsuitableGrid { cells })
    }

    fn new(cells: usize, depth: usize) -> Option<Self> {
        let mut coarser = None;
        if !COARSEST_CELLS.contains(&cells) {
            if cells < COARSEST_CELLS.start || cells % 2 == 1 {
                return None;
            }
            coarser = Some(Box::new(Coarser {
                level: Self::new(cells / 2, depth + 1)?,
                load: Grid::new(cells / 2),
            }));
        }
        Some(Self { depth, correction: Grid::new(cells), scratch: Grid::new(cells), coarser })
    }

    /// An approximate solution for the right-hand side `load`.
    pub fn cycle(&mut self, team: &Team, load: &Grid) -> &Grid {
        scope!("level", self.depth);
        let Self { correction, scratch, coarser, .. } = self;

        // From a zero guess, the first sweep needs no stencil.
        team.update(Kernel::Smooth, correction, |y, row| {
            for (out, load) in row.iter_mut().zip(load.row(y)) {
                *out = WEIGHTS[0] / 4.0 * load;
            }
        });
        smooth(team, correction, scratch, load, &WEIGHTS[1..]);

        let Some(Coarser { level: next, load: next_load }) = coarser.as_deref_mut() else {
            scope!("coarse solve");
            for _ in 1..COARSEST_ROUNDS {
                smooth(team, correction, scratch, load, &WEIGHTS);
            }
            return correction;
        };
        team.update(Kernel::Residual, scratch, |y, row| {
            for ((out, load), applied) in row.iter_mut().zip(load.row(y)).zip(correction.stencil(y)) {
                *out = load - applied;
            }
        });
        restrict(team, scratch, next_load);
        prolong(team, next.cycle(team, next_load), correction);
        smooth(team, correction, scratch, load, &WEIGHTS);
        correction
    }
}

/// One Jacobi sweep for each weight.
fn smooth(team: &Team, guess: &mut Grid, scratch: &mut Grid, load: &Grid, weights: &[f64]) {
    for weight in weights {
        team.update(Kernel::Smooth, scratch, |y, row| {
            let residuals = load.row(y).iter().zip(guess.stencil(y)).map(|(load, applied)| load - applied);
            for ((out, old), residual) in row.iter_mut().zip(guess.row(y)).zip(residuals) {
                *out = old + weight / 4.0 * residual;
            }
        });
        std::mem::swap(guess, scratch);
    }
}

/// Full weighting, times four because each level's equations are scaled by its own spacing.
fn restrict(team: &Team, fine: &Grid, coarse: &mut Grid) {
    team.update(Kernel::Restrict, coarse, |y, row| {
        let up = fine.bordered_row(2 * y - 1);
        let middle = fine.bordered_row(2 * y);
        let down = fine.bordered_row(2 * y + 1);
        let column = |x: usize| middle[x] + 0.5 * (up[x] + down[x]);
        for (x, out) in (1..).zip(row) {
            *out = column(2 * x) + 0.5 * (column(2 * x - 1) + column(2 * x + 1));
        }
    });
}

/// Adds the bilinear interpolation of `coarse` to `fine`.
fn prolong(team: &Team, coarse: &Grid, fine: &mut Grid) {
    team.update(Kernel::Prolong, fine, |y, row| {
        let up = coarse.bordered_row(y / 2);
        let down = coarse.bordered_row(y.div_ceil(2));
        let column = |x: usize| up[x] + down[x];
        for (x, out) in (1_usize..).zip(row) {
            *out += 0.25 * (column(x / 2) + column(x.div_ceil(2)));
        }
    });
}
