//! Lanes for intervals that overlap and arrive in any order.

use crate::model::{LocalNs, MAX_DEPTH};

/// A lane remembers this many intervals. Past that, the older half of them count as one.
const MAX_REMEMBERED: usize = 4096;
/// So many lanes can be passed over at once.
const LANES_PER_BLOCK: usize = 256;

/// A range of time in which a lane is taken.
#[derive(Clone, Copy)]
struct Taken {
    start: LocalNs,
    end: LocalNs,
}

impl Taken {
    fn keeps_out(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// What keeps out only the intervals that both keep out. It may end before it starts.
    fn in_common_with(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }
}

struct Lane {
    /// In time order.
    taken: Vec<Taken>,
    /// The range that the lane last took, or that last kept another out. It is the likeliest to keep out the next.
    obstacle: Taken,
}

impl Lane {
    /// Takes `wanted` if that range is free, and says whether it was.
    fn take(&mut self, wanted: Taken) -> bool {
        let next = self.taken.partition_point(|taken| taken.end <= wanted.start);
        if let Some(&taken) = self.taken.get(next).filter(|taken| taken.start < wanted.end) {
            self.obstacle = taken;
            return false;
        }
        self.obstacle = wanted;
        self.taken.insert(next, wanted);
        if self.taken.len() > MAX_REMEMBERED {
            self.taken[MAX_REMEMBERED / 2].start = self.taken[0].start;
            self.taken.drain(..MAX_REMEMBERED / 2);
        }
        true
    }
}

/// For each lane, the ranges that are taken.
#[derive(Default)]
pub struct Lanes {
    lanes: Vec<Lane>,
    /// For each full block of lanes, what their obstacles have in common.
    common_obstacles: Vec<Taken>,
}

impl Lanes {
    /// Takes `start..end` in the first lane where that range is free, and returns the lane.
    /// Once there are [`MAX_DEPTH`] lanes, an interval that fits in none shares the last.
    pub fn place(&mut self, start: LocalNs, end: LocalNs) -> u32 {
        let wanted = Taken { start, end };
        for (number, block) in self.lanes.chunks_mut(LANES_PER_BLOCK).enumerate() {
            let common_obstacle = self.common_obstacles.get_mut(number);
            if common_obstacle.as_ref().is_some_and(|obstacle| obstacle.keeps_out(wanted)) {
                continue;
            }
            let found =
                block.iter_mut().position(|lane| !lane.obstacle.keeps_out(wanted) && lane.take(wanted));
            if let Some(common_obstacle) = common_obstacle {
                *common_obstacle = common_obstacle_of(block);
            }
            if let Some(offset) = found {
                return (number * LANES_PER_BLOCK + offset) as u32;
            }
        }
        if self.lanes.len() < MAX_DEPTH {
            self.lanes.push(Lane { taken: vec![wanted], obstacle: wanted });
            if self.lanes.len().is_multiple_of(LANES_PER_BLOCK) {
                self.common_obstacles
                    .push(common_obstacle_of(&self.lanes[self.lanes.len() - LANES_PER_BLOCK..]));
            }
        }
        self.lanes.len() as u32 - 1
    }
}

fn common_obstacle_of(block: &[Lane]) -> Taken {
    let always = Taken { start: 0, end: LocalNs::MAX };
    block.iter().map(|lane| lane.obstacle).fold(always, Taken::in_common_with)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_interval_gets_the_first_lane_in_which_it_overlaps_none() {
        for seed in 0..6 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut lanes = Lanes::default();
            let mut model: Vec<Vec<(LocalNs, LocalNs)>> = Vec::new();
            for step in 0..2500 {
                // The intervals come by their starts, against them, or in no order.
                let start = [step, 2500 - step, random.u64(..2500)][seed as usize % 3];
                let end = start + random.u64(..2000);
                let is_free = |lane: &Vec<(LocalNs, LocalNs)>| {
                    lane.iter().all(|&(from, to)| to <= start || end <= from)
                };
                let expected = model.iter().position(is_free).unwrap_or(model.len());
                model.resize(model.len().max(expected + 1), Vec::new());
                model[expected].push((start, end));
                assert_eq!(lanes.place(start, end) as usize, expected, "seed {seed}, step {step}");
            }
            assert!(model.len() > 2 * LANES_PER_BLOCK);
        }
    }
}
