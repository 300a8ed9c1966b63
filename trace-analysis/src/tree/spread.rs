//! Statistics across ranks. They are kept in integers, so how the ranks are shared out changes nothing.

use serde::{Deserialize, Serialize};

/// How one figure varies across ranks. A rank that never came this way counts with 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    /// Over all ranks. It saturates.
    pub sum: u64,
    /// For one rank.
    pub mean: f64,
    /// The least of any rank.
    pub min: u64,
    /// The lowest rank that has it.
    pub min_rank: u32,
    /// The most of any rank.
    pub max: u64,
    /// The lowest rank that has it.
    pub max_rank: u32,
    /// The standard deviation, with the ranks as the whole population.
    pub deviation: f64,
}

impl Spread {
    /// By what part of the mean the largest exceeds it.
    pub fn imbalance(&self) -> f64 {
        if self.mean > 0.0 { self.max as f64 / self.mean - 1.0 } else { 0.0 }
    }
}

/// One figure of a list of ranks that rises. The default is that of ranks that all have 0.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moments {
    sum: u128,
    /// It may wrap: only its difference from a like sum is used.
    squares: u128,
    /// The least that is not 0, if there is one.
    min: u64,
    max: u64,
    min_rank: u32,
    max_rank: u32,
    /// How many ranks come before the first that has 0.
    leading: u32,
}

impl Moments {
    pub fn of(rank: u32, value: u64) -> Self {
        let (sum, leading) = (u128::from(value), u32::from(value > 0));
        Self { sum, squares: sum * sum, min: value, max: value, min_rank: rank, max_rank: rank, leading }
    }

    /// Adds the figures of the ranks that follow this one's first `ranks`.
    pub fn append(&mut self, ranks: usize, later: &Self) {
        self.sum += later.sum;
        self.squares = self.squares.wrapping_add(later.squares);
        if later.min > 0 && (self.min == 0 || later.min < self.min) {
            (self.min, self.min_rank) = (later.min, later.min_rank);
        }
        if later.max > self.max {
            (self.max, self.max_rank) = (later.max, later.max_rank);
        }
        if self.leading as usize == ranks {
            self.leading += later.leading;
        }
    }

    pub fn spread(&self, ranks: &[u32]) -> Spread {
        let Some(&first) = ranks.first() else { return Spread::default() };
        let count = ranks.len() as u128;
        let (whole, fraction) = (self.sum / count, (self.sum % count) as f64 / count as f64);
        // The squares of the distances from `whole`, which are small where the squares themselves are huge.
        let distances = (self.squares.wrapping_add(count.wrapping_mul(whole * whole)))
            .wrapping_sub(self.sum.wrapping_mul(2 * whole));
        let (min, min_rank) =
            ranks.get(self.leading as usize).map_or((self.min, self.min_rank), |&rank| (0, rank));
        Spread {
            sum: self.sum.try_into().unwrap_or(u64::MAX),
            mean: whole as f64 + fraction,
            min,
            min_rank,
            max: self.max,
            max_rank: if self.max == 0 { first } else { self.max_rank },
            deviation: (distances as f64 / count as f64 - fraction * fraction).max(0.0).sqrt(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_deviation_survives_huge_values() {
        let ranks: Vec<u32> = (0..1000).collect();
        let mut moments = Moments::default();
        for &rank in &ranks {
            moments.append(rank as usize, &Moments::of(rank, (1 << 62) + 6 * u64::from(rank % 2)));
        }
        let spread = moments.spread(&ranks);
        assert_eq!((spread.deviation, spread.sum, spread.min_rank, spread.max_rank), (3.0, u64::MAX, 0, 1));
    }
}
