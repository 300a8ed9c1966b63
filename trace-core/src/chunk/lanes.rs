//! Lanes for intervals that overlap and arrive in any order.

use crate::{LocalNs, MAX_DEPTH};

/// A lane remembers this many stretches. Past that, its older half counts as one.
const REMEMBERED: usize = 4096;

/// For each lane, the stretches that are taken, in time order.
#[derive(Default)]
pub struct Lanes(Vec<Vec<(LocalNs, LocalNs)>>);

impl Lanes {
    /// Takes `start..end` in the first lane where it is free.
    pub fn place(&mut self, start: LocalNs, end: LocalNs) -> u32 {
        for (index, lane) in self.0.iter_mut().enumerate() {
            let next = lane.partition_point(|&(_, taken_end)| taken_end <= start);
            if lane.get(next).is_none_or(|&(taken_start, _)| end <= taken_start) {
                lane.insert(next, (start, end));
                if lane.len() > REMEMBERED {
                    lane[REMEMBERED / 2].0 = lane[0].0;
                    lane.drain(..REMEMBERED / 2);
                }
                return index as u32;
            }
        }
        if self.0.len() < MAX_DEPTH {
            self.0.push(vec![(start, end)]);
        }
        self.0.len() as u32 - 1
    }
}
