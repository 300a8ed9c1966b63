//! Lanes for intervals that overlap and arrive in any order.

use crate::model::{LocalNs, MAX_DEPTH};

/// A lane remembers this many intervals. Past that, the older half of them count as one.
const MAX_REMEMBERED: usize = 4096;

/// A range of time in which a lane is taken.
#[derive(Clone, Copy)]
struct Taken {
    start: LocalNs,
    end: LocalNs,
}

/// For each lane, the ranges that are taken, in time order.
#[derive(Default)]
pub struct Lanes(Vec<Vec<Taken>>);

impl Lanes {
    /// Takes `start..end` in the first lane where that range is free, and returns the lane.
    /// Once there are [`MAX_DEPTH`] lanes, an interval that fits in none shares the last.
    pub fn place(&mut self, start: LocalNs, end: LocalNs) -> u32 {
        for (index, lane) in self.0.iter_mut().enumerate() {
            let next = lane.partition_point(|taken| taken.end <= start);
            if lane.get(next).is_none_or(|taken| end <= taken.start) {
                lane.insert(next, Taken { start, end });
                if lane.len() > MAX_REMEMBERED {
                    lane[MAX_REMEMBERED / 2].start = lane[0].start;
                    lane.drain(..MAX_REMEMBERED / 2);
                }
                return index as u32;
            }
        }
        if self.0.len() < MAX_DEPTH {
            self.0.push(vec![Taken { start, end }]);
        }
        self.0.len() as u32 - 1
    }
}
