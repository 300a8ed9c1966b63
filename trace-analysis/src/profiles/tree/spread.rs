//! Statistics across ranks. They are kept in integers, so how the ranks are shared out changes nothing.

use serde::{Deserialize, Serialize};

/// How one figure varies across ranks. A rank that never came this way counts with 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    /// The sum over all ranks, which saturates.
    pub sum: u64,
    /// The mean for one rank.
    pub mean: f64,
    /// The least of any rank.
    pub min: u64,
    /// The lowest rank that has `min`.
    pub min_rank: u32,
    /// The most of any rank.
    pub max: u64,
    /// The lowest rank that has `max`.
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

/// One figure on a rising list of ranks, from which a [`Spread`] follows. The default is that of ranks that all have 0,
/// so a rank need add nothing for the paths that it lacks.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moments {
    sum: u128,
    /// The sum of the squares. It may wrap: only its difference from a like sum is used.
    squares: u128,
    /// The least value that is not 0, or 0 if there is none.
    min_above_zero: u64,
    max: u64,
    min_rank: u32,
    max_rank: u32,
    /// How many ranks come before the first that has 0.
    ranks_before_zero: u32,
}

impl Moments {
    /// The moments of a list of one rank.
    pub fn of_rank(rank: u32, value: u64) -> Self {
        let sum = u128::from(value);
        Self {
            sum,
            squares: sum * sum,
            min_above_zero: value,
            max: value,
            min_rank: rank,
            max_rank: rank,
            ranks_before_zero: u32::from(value > 0),
        }
    }

    /// Adds the figures of ranks that follow these, which are of `rank_count` ranks.
    pub fn append(&mut self, rank_count: usize, later: &Self) {
        self.sum += later.sum;
        self.squares = self.squares.wrapping_add(later.squares);
        if later.min_above_zero > 0
            && (self.min_above_zero == 0 || later.min_above_zero < self.min_above_zero)
        {
            self.min_above_zero = later.min_above_zero;
            self.min_rank = later.min_rank;
        }
        if later.max > self.max {
            self.max = later.max;
            self.max_rank = later.max_rank;
        }
        if self.ranks_before_zero as usize == rank_count {
            self.ranks_before_zero += later.ranks_before_zero;
        }
    }

    /// The sum over all ranks, which saturates.
    pub fn sum(&self) -> u64 {
        self.sum.try_into().unwrap_or(u64::MAX)
    }

    /// `ranks` is the list that these moments are of.
    pub fn spread(&self, ranks: &[u32]) -> Spread {
        let Some(&first_rank) = ranks.first() else { return Spread::default() };
        let count = ranks.len() as u128;
        let mean_whole = self.sum / count;
        let mean_fraction = (self.sum % count) as f64 / count as f64;
        // The sum of the squared distances from `mean_whole`, which is small where the squares themselves are huge.
        let squared_distances = self
            .squares
            .wrapping_add(count.wrapping_mul(mean_whole * mean_whole))
            .wrapping_sub(self.sum.wrapping_mul(2 * mean_whole));
        let variance = squared_distances as f64 / count as f64 - mean_fraction * mean_fraction;
        let first_rank_with_zero = ranks.get(self.ranks_before_zero as usize).copied();
        Spread {
            sum: self.sum(),
            mean: mean_whole as f64 + mean_fraction,
            min: if first_rank_with_zero.is_some() { 0 } else { self.min_above_zero },
            min_rank: first_rank_with_zero.unwrap_or(self.min_rank),
            max: self.max,
            max_rank: if self.max == 0 { first_rank } else { self.max_rank },
            deviation: variance.max(0.0).sqrt(),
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
            moments.append(rank as usize, &Moments::of_rank(rank, (1 << 62) + 6 * u64::from(rank % 2)));
        }
        let spread = moments.spread(&ranks);
        assert_eq!((spread.deviation, spread.sum, spread.min_rank, spread.max_rank), (3.0, u64::MAX, 0, 1));
    }
}
