//! Solves Poisson's equation on the unit square, and shows how to annotate a program for rtrace.
//!
//! The method is conjugate gradients on the five-point stencil, preconditioned with one symmetric
//! multigrid V-cycle. The right-hand side comes from a known solution, so the answer is checked.

mod error;
mod exact;
mod grid;
mod multigrid;
mod team;

use std::fmt;
use std::ops::Add;

use trace_writer::{counter, end, mark, scope, start};

pub use crate::error::SolveError;
use crate::exact::Exact;
use crate::grid::Grid;
use crate::multigrid::Level;
use crate::team::{Kernel, Team};

/// What to solve, and on how many threads.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    /// Cells along each side: 4, 5, 6 or 7 times a power of two.
    pub cells: usize,
    /// Threads in the pool.
    pub workers: usize,
    /// Stop when the residual's norm has fallen by this factor.
    pub tolerance: f64,
    /// Give up after this many iterations.
    pub max_iterations: usize,
}

impl Default for Problem {
    fn default() -> Self {
        Self { cells: 1536, workers: 4, tolerance: 1e-10, max_iterations: 50 }
    }
}

/// How a solve went.
#[derive(Clone, Copy, Debug)]
pub struct Solution {
    /// The number of unknowns.
    pub unknowns: usize,
    /// The conjugate-gradient iterations that it took.
    pub iterations: usize,
    /// The final residual's norm, relative to the first.
    pub residual: f64,
    /// The largest difference from the known solution.
    pub error: f64,
    /// The most that the discretisation can account for.
    pub error_bound: f64,
}

impl fmt::Display for Solution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { unknowns, iterations, residual, error, error_bound } = self;
        write!(
            f,
            "solved for {unknowns} unknowns in {iterations} iterations: \
             residual {residual:.1e}, error {error:.3e} (bound {error_bound:.3e})"
        )
    }
}

/// Solves `problem`. It is an error not to converge, or to miss the known solution by more than the
/// discretisation allows.
pub fn solve(problem: &Problem) -> Result<Solution, SolveError> {
    scope!("solve");
    let cells = problem.cells;

    start!("setup");
    let built = set_up(problem);
    end!("setup");
    let (mut levels, team) = built?;

    let exact = Exact::new(cells);
    let mut load = Grid::new(cells);
    team.update(Kernel::Assemble, &mut load, |y, row| exact.load(y, row));
    mark!("assembled");

    let Converged { mut answer, iterations, residual } =
        conjugate_gradients(problem, &team, &mut levels, load)?;
    mark!("converged");

    let error = team.reduce(Kernel::Verify, &mut answer, f64::max, |y, row| exact.error(y, row));
    let error_bound = exact.error_bound();
    if error > error_bound {
        return Err(SolveError::WrongAnswer { error, bound: error_bound });
    }
    Ok(Solution { unknowns: (cells - 1).pow(2), iterations, residual, error, error_bound })
}

fn set_up(problem: &Problem) -> Result<(Level, Team), SolveError> {
    let levels = Level::hierarchy(problem.cells)?;
    let team = Team::new(problem.workers)?;
    Ok((levels, team))
}

/// What conjugate gradients has found.
struct Converged {
    answer: Grid,
    iterations: usize,
    /// The final residual's norm, relative to the first.
    residual: f64,
}

fn conjugate_gradients(
    problem: &Problem,
    team: &Team,
    levels: &mut Level,
    mut residual: Grid,
) -> Result<Converged, SolveError> {
    let mut answer = Grid::new(problem.cells);
    let mut direction = Grid::new(problem.cells);
    let mut product = Grid::new(problem.cells);
    let first_norm = norm(team, &mut residual);
    let mut relative = 1.0;
    let mut last_rho = f64::INFINITY;
    counter!("log10 residual", 0.0);

    for iteration in 1..=problem.max_iterations {
        scope!("CG iteration");
        let correction = {
            scope!("V-cycle");
            levels.cycle(team, &residual)
        };
        let rho = dot(team, &mut residual, correction);
        combine(team, &mut direction, rho / last_rho, correction, 1.0);
        last_rho = rho;

        team.update(Kernel::Matvec, &mut product, |y, row| {
            for (out, value) in row.iter_mut().zip(direction.stencil(y)) {
                *out = value;
            }
        });
        let step = rho / dot(team, &mut product, &direction);
        combine(team, &mut answer, 1.0, &direction, step);
        combine(team, &mut residual, 1.0, &product, -step);

        relative = norm(team, &mut residual) / first_norm;
        counter!("log10 residual", relative.log10());
        if relative <= problem.tolerance {
            return Ok(Converged { answer, iterations: iteration, residual: relative });
        }
    }
    Err(SolveError::NoConvergence { iterations: problem.max_iterations, residual: relative })
}

fn dot(team: &Team, a: &mut Grid, b: &Grid) -> f64 {
    team.reduce(Kernel::Dot, a, f64::add, |y, row| row.iter().zip(b.row(y)).map(|(a, b)| a * b).sum())
}

fn norm(team: &Team, a: &mut Grid) -> f64 {
    team.reduce(Kernel::Dot, a, f64::add, |_, row| row.iter().map(|a| a * a).sum()).sqrt()
}

/// `target = keep * target + add * other`
fn combine(team: &Team, target: &mut Grid, keep: f64, other: &Grid, add: f64) {
    team.update(Kernel::Axpy, target, |y, row| {
        for (out, other) in row.iter_mut().zip(other.row(y)) {
            *out = keep * *out + add * other;
        }
    });
}
