//! The manufactured solution: a sum of waves `amplitude * sin(kπx) * sin(lπy)`.

use std::f64::consts::PI;

/// The amplitude, `k` and `l` of each wave.
const WAVES: [(f64, f64, f64); 3] = [(1.0, 1.0, 1.0), (0.5, 2.0, 3.0), (0.1, 5.0, 4.0)];

/// The known solution on one grid.
pub struct Exact {
    spacing: f64,
    /// Each wave's `sin(kπx)` at the unknowns of a row.
    along_row: [Vec<f64>; WAVES.len()],
}

impl Exact {
    pub fn new(cells: usize) -> Self {
        let spacing = 1.0 / cells as f64;
        let along_row =
            WAVES.map(|(_, k, _)| (1..cells).map(|x| (k * PI * x as f64 * spacing).sin()).collect());
        Self { spacing, along_row }
    }

    /// The sum of the waves along row `y`, each multiplied by `factor(k, l)`.
    fn waves(&self, y: usize, factor: impl Fn(f64, f64) -> f64) -> impl Iterator<Item = f64> {
        let heights = WAVES
            .map(|(amplitude, k, l)| amplitude * factor(k, l) * (l * PI * y as f64 * self.spacing).sin());
        (0..self.along_row[0].len())
            .map(move |x| heights.iter().zip(&self.along_row).map(|(height, wave)| height * wave[x]).sum())
    }

    /// Fills row `y` of the right-hand side, which is scaled like [`crate::grid::Grid::stencil`].
    pub fn load(&self, y: usize, row: &mut [f64]) {
        let load = self.waves(y, |k, l| (k * k + l * l) * (PI * self.spacing).powi(2));
        row.iter_mut().zip(load).for_each(|(out, value)| *out = value);
    }

    /// The largest error in row `y`.
    pub fn error(&self, y: usize, row: &[f64]) -> f64 {
        self.waves(y, |_, _| 1.0).zip(row).map(|(exact, found)| (exact - found).abs()).fold(0.0, f64::max)
    }

    /// The bound from the discrete maximum principle: `h² / 96 * (max |u_xxxx| + max |u_yyyy|)`.
    pub fn error_bound(&self) -> f64 {
        let fourth = |(amplitude, k, l): (f64, f64, f64)| amplitude * ((k * PI).powi(4) + (l * PI).powi(4));
        self.spacing.powi(2) / 96.0 * WAVES.into_iter().map(fourth).sum::<f64>()
    }
}
