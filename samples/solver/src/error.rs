//! The ways in which a solve can fail.

/// Why there is no solution.
#[derive(Debug, thiserror::Error)]
pub enum SolveError {
    /// Halving the grid does not lead to the coarsest one.
    #[error("{cells} cells cannot be coarsened: use 4, 5, 6 or 7 times a power of two")]
    UnsuitableGrid {
        /// The cells along each side.
        cells: usize,
    },
    /// The thread pool could not be made.
    #[error("cannot start {workers} workers: {cause}")]
    NoWorkers {
        /// How many threads were asked for.
        workers: usize,
        /// Why they did not start.
        cause: rayon::ThreadPoolBuildError,
    },
    /// The residual has not fallen far enough.
    #[error("no convergence in {iterations} iterations: the residual is {residual:.1e}")]
    NoConvergence {
        /// The most iterations that were allowed.
        iterations: usize,
        /// The last residual's norm, relative to the first.
        residual: f64,
    },
    /// The answer misses the known solution.
    #[error("the error, {error:.3e}, is above the bound for this grid, {bound:.3e}")]
    WrongAnswer {
        /// The largest difference from the known solution.
        error: f64,
        /// The most that the discretisation can account for.
        bound: f64,
    },
}
