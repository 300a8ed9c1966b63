//! From one clock's readings to the run's time axis.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{LocalNs, RunNs, TIME_LIMIT};

/// How often the inverse of an axis refines its guess. Clocks drift by parts in a thousand at most, so each
/// round gains three digits.
const INVERSE_ROUNDS: usize = 7;

/// What to add to a clock's readings: straight lines between a few points, which go on past both ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis(Arc<[AxisPoint]>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct AxisPoint {
    /// A reading of the clock.
    local: i64,
    /// What to add to that reading.
    correction: i64,
}

impl Axis {
    /// The axis that puts each of these readings at the run time beside it. The readings must rise.
    pub fn through(points: impl IntoIterator<Item = (LocalNs, RunNs)>) -> Self {
        let limit = TIME_LIMIT as i64 - 1;
        let mut kept: Vec<AxisPoint> = Vec::new();
        for (local, run) in points {
            let local = local.min(limit as u64) as i64;
            if kept.last().is_none_or(|last| last.local < local) {
                let correction = run.saturating_sub(local).clamp(-limit, limit);
                kept.push(AxisPoint { local, correction });
            }
        }
        Self(kept.into())
    }

    /// This axis with every run time later by `by` nanoseconds.
    pub fn shifted(&self, by: i64) -> Self {
        Self::through(self.0.iter().map(|point| {
            let run = point.local + point.correction;
            (point.local as u64, run.saturating_add(by))
        }))
    }

    /// What to add to the reading `local`.
    #[inline]
    fn correction(&self, local: i64) -> i64 {
        let points = &self.0;
        let next = points.partition_point(|point| point.local <= local).min(points.len().saturating_sub(1));
        match points[next.saturating_sub(1)..] {
            [] => 0,
            [only] => only.correction,
            [from, to, ..] => {
                let fraction = local.saturating_sub(from.local) as f64 / (to.local - from.local) as f64;
                let rise = to.correction.saturating_sub(from.correction) as f64;
                from.correction.saturating_add((rise * fraction).round() as i64)
            }
        }
    }

    /// The run time of a reading.
    #[inline]
    pub fn run_from_local(&self, time: LocalNs) -> RunNs {
        (time as i64).saturating_add(self.correction(time as i64))
    }

    /// The reading that is nearest to a run time.
    pub fn local_from_run(&self, time: RunNs) -> LocalNs {
        let rounds = if self.0.len() > 1 { INVERSE_ROUNDS } else { 1 };
        let mut guess = self.0.first().map_or(0, |point| point.local);
        for _ in 0..rounds {
            guess = time.saturating_sub(self.correction(guess)).clamp(0, TIME_LIMIT as i64);
        }
        guess as LocalNs
    }
}

/// A clock that some of a run's processes share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// Where the clock's readings are on the run's axis.
    pub axis: Axis,
    /// How far the axis may be from the first clock's truth. `None` if only the hosts' dates relate the two.
    pub error_ns: Option<u64>,
    /// How far the date of the clock's host was found to be ahead of the first clock's.
    pub offset_ns: i64,
    /// By how many parts in a million the clock was found to run faster than the first clock.
    pub drift_ppm: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_bends_at_its_points_and_goes_straight_on_past_them() {
        let axis = Axis::through([(1_000_000, 0), (2_000_000, 1_000_050), (4_000_000, 3_000_010)]);
        let cases = [(0, -1_000_050), (1_500_000, 500_025), (3_000_000, 2_000_030), (6_000_000, 4_999_970)];
        for (local, run) in cases {
            assert_eq!((axis.run_from_local(local), axis.local_from_run(run)), (run, local));
        }
        assert_eq!([i64::MIN, i64::MAX].map(|time| axis.local_from_run(time)), [0, TIME_LIMIT]);
    }
}
