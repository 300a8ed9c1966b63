//! The thread pool, which runs a kernel over a grid in blocks of rows.
//!
//! A kernel is a span on the calling thread. Each block, and each row within it, is a span on the
//! worker that took it.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use trace_writer::Region;

use crate::error::SolveError;
use crate::grid::Grid;

const BLOCK_ROWS: usize = 48;
/// Below this many cells a side, waking the workers costs more than the work.
const PARALLEL_CELLS: usize = 192;

/// One pass over a grid.
#[derive(Clone, Copy)]
pub enum Kernel {
    Assemble,
    Smooth,
    Residual,
    Restrict,
    Prolong,
    Matvec,
    Dot,
    Axpy,
    Verify,
}

/// The kernels' names, in the order of [`Kernel`].
const NAMES: [&str; 9] =
    ["assemble", "smooth", "residual", "restrict", "prolong", "matvec", "dot", "axpy", "verify"];

/// The regions of one kernel.
#[derive(Clone, Copy)]
struct KernelRegions {
    pass: Region,
    block: Region,
    row: Region,
}

impl KernelRegions {
    fn named(name: &str) -> Self {
        Self {
            pass: Region::named(name),
            block: Region::named(&format!("{name} block")),
            row: Region::named(&format!("{name} row")),
        }
    }
}

/// The workers, and the regions that they record.
pub struct Team {
    pool: ThreadPool,
    regions: [KernelRegions; NAMES.len()],
}

impl Team {
    pub fn new(workers: usize) -> Result<Self, SolveError> {
        let name = |index: usize| format!("worker {}", index + 1);
        let pool = ThreadPoolBuilder::new()
            .num_threads(workers)
            .start_handler(move |index| trace_writer::thread_name(&name(index)))
            .thread_name(name)
            .build()
            .map_err(|cause| SolveError::NoWorkers { workers, cause })?;
        Ok(Self { pool, regions: NAMES.map(KernelRegions::named) })
    }

    /// Calls `work` with the number and the unknowns of each row.
    pub fn update(&self, kernel: Kernel, grid: &mut Grid, work: impl Fn(usize, &mut [f64]) + Sync) {
        self.reduce(kernel, grid, |(), ()| (), work);
    }

    /// Like [`Team::update`], and joins the results in an order that scheduling does not affect.
    pub fn reduce<T: Default + Send>(
        &self,
        kernel: Kernel,
        grid: &mut Grid,
        join: impl Fn(T, T) -> T + Sync,
        work: impl Fn(usize, &mut [f64]) -> T + Sync,
    ) -> T {
        let regions = self.regions[kernel as usize];
        let _pass = regions.pass.scope();
        let cells = grid.cells();
        let width = cells + 1;
        if cells < PARALLEL_CELLS {
            let rows = (1..).zip(grid.inner_rows_mut().chunks_mut(width));
            return rows.map(|(y, row)| work(y, &mut row[1..cells])).fold(T::default(), join);
        }

        let run_row = |(y, row): (usize, &mut [f64])| {
            let _row = regions.row.scope();
            work(y, &mut row[1..cells])
        };
        let run_block = |(index, block): (usize, &mut [f64])| {
            let _block = regions.block.scope();
            let first_row = 1 + index * BLOCK_ROWS;
            let rows = (first_row..).zip(block.chunks_mut(width));
            rows.map(run_row).fold(T::default(), &join)
        };
        let blocks = grid.inner_rows_mut().par_chunks_mut(BLOCK_ROWS * width).enumerate();
        let results: Vec<T> = self.pool.install(|| blocks.map(run_block).collect());
        results.into_iter().fold(T::default(), &join)
    }
}
