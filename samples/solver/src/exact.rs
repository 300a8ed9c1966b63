//! The manufactured solution: a sum of waves `amplitude * sin(kπx) * sin(lπy)`.

use std::f64::consts::PI;

/// One term of the solution.
struct Wave {
    amplitude: f64,
    k: f64,
    l: f64,
}

const WAVES: [Wave; 3] = [
    Wave { amplitude: 1.0, k: 1.0, l: 1.0 },
    Wave { amplitude: 0.5, k: 2.0, l: 3.0 },
    Wave { amplitude: 0.1, k: 5.0, l: 4.0 },
];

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
            WAVES.map(|wave| (1..cells).map(|x| (wave.k * PI * x as f64 * spacing).sin()).collect());
        Self { spacing, along_row }
    }

    /// The sum of the waves along row `y`, each multiplied by its `factor`.
    fn waves(&self, y: usize, factor: impl Fn(&Wave) -> f64) -> impl Iterator<Item = f64> {
        let heights =
            WAVES.map(|wave| wave.amplitude * factor(&wave) * (wave.l * PI * y as f64 * self.spacing).sin());
        let sum_at =
            move |x: usize| heights.iter().zip(&self.along_row).map(|(height, wave)| height * wave[x]).sum();
        (0..self.along_row[0].len()).map(sum_at)
    }

    /// Fills row `y` of the right-hand side, which is scaled like [`crate::grid::Grid::stencil`].
    pub fn load(&self, y: usize, row: &mut [f64]) {
        let load = self.waves(y, |wave| (wave.k * wave.k + wave.l * wave.l) * (PI * self.spacing).powi(2));
        for (out, value) in row.iter_mut().zip(load) {
            *out = value;
        }
    }

    /// The largest error in row `y`.
    pub fn error(&self, y: usize, row: &[f64]) -> f64 {
        let errors = self.waves(y, |_| 1.0).zip(row).map(|(exact, found)| (exact - found).abs());
        errors.fold(0.0, f64::max)
    }

    /// The bound from the discrete maximum principle: `h² / 96 * (max |u_xxxx| + max |u_yyyy|)`.
    pub fn error_bound(&self) -> f64 {
        let fourth_derivatives =
            |wave: &Wave| wave.amplitude * ((wave.k * PI).powi(4) + (wave.l * PI).powi(4));
        self.spacing.powi(2) / 96.0 * WAVES.iter().map(fourth_derivatives).sum::<f64>()
    }
}
