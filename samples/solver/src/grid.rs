//! Values at the nodes of a square grid.

/// The nodes row by row, with a border that stays zero: the boundary condition.
pub struct Grid {
    cells: usize,
    values: Vec<f64>,
}

impl Grid {
    pub fn new(cells: usize) -> Self {
        Self { cells, values: vec![0.0; (cells + 1).pow(2)] }
    }

    pub fn cells(&self) -> usize {
        self.cells
    }

    /// Row `y`, with its two border nodes.
    pub fn bordered_row(&self, y: usize) -> &[f64] {
        &self.values[y * (self.cells + 1)..][..self.cells + 1]
    }

    /// The unknowns of row `y`.
    pub fn row(&self, y: usize) -> &[f64] {
        &self.bordered_row(y)[1..self.cells]
    }

    /// The bordered rows from 1 to `cells - 1`, end to end.
    pub fn inner_rows_mut(&mut self) -> &mut [f64] {
        let width = self.cells + 1;
        &mut self.values[width..self.cells * width]
    }

    /// The five-point operator, times the square of the spacing, at each unknown of row `y`.
    pub fn stencil(&self, y: usize) -> impl Iterator<Item = f64> {
        let vertical = self.row(y - 1).iter().zip(self.row(y + 1));
        let across = self.bordered_row(y).windows(3);
        across.zip(vertical).map(|(row, (up, down))| 4.0 * row[1] - row[0] - row[2] - up - down)
    }
}
