//! From each clock's readings to the run's one time axis.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Process, Run};
use crate::text::brief;
use crate::{LocalNs, RunNs, TIME_LIMIT};
use serde::{Deserialize, Serialize};

/// What to add to a clock's readings: straight lines between a few points, which go on past both ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis(Arc<[(i64, i64)]>);

impl Axis {
    /// The axis on which each of these readings, which rise, is at the time beside it.
    pub fn through(points: impl IntoIterator<Item = (LocalNs, RunNs)>) -> Self {
        let limit = TIME_LIMIT as i64 - 1;
        let point = |(local, run): (LocalNs, RunNs)| {
            let local = local.min(limit as u64) as i64;
            (local, run.saturating_sub(local).clamp(-limit, limit))
        };
        let mut points: Vec<_> = points.into_iter().map(point).collect();
        points.dedup_by(|later, earlier| later.0 <= earlier.0);
        Self(points.into())
    }

    /// The same, with every time so much later.
    pub fn shifted(&self, by: i64) -> Self {
        Self::through(self.0.iter().map(|&(local, add)| (local as u64, (local + add).saturating_add(by))))
    }

    #[inline]
    fn correction(&self, local: i64) -> i64 {
        let next = self.0.partition_point(|point| point.0 <= local).min(self.0.len().saturating_sub(1));
        match self.0[next.saturating_sub(1)..] {
            [] => 0,
            [(_, add)] => add,
            [from, to, ..] => {
                let part = local.saturating_sub(from.0) as f64 / (to.0 - from.0) as f64;
                from.1.saturating_add((to.1.saturating_sub(from.1) as f64 * part).round() as i64)
            }
        }
    }

    /// The time of a reading.
    #[inline]
    pub fn run_from_local(&self, time: LocalNs) -> RunNs {
        (time as i64).saturating_add(self.correction(time as i64))
    }

    /// The nearest reading to a time.
    pub fn local_from_run(&self, time: RunNs) -> LocalNs {
        let guess = |local| time.saturating_sub(self.correction(local)).clamp(0, TIME_LIMIT as i64);
        // Clocks drift by parts in a thousand at most, so each round gains three digits.
        let rounds = if self.0.len() > 1 { 7 } else { 1 };
        (0..rounds).fold(self.0.first().map_or(0, |point| point.0), |local, _| guess(local)) as LocalNs
    }
}

/// A clock that some of a run's processes share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// Where its readings are on the run's axis.
    pub axis: Axis,
    /// How far that may be from the first clock's truth. Nothing if only the hosts' dates relate the two.
    pub error_ns: Option<u64>,
    /// How far its host's date was found to be ahead of the first clock's.
    pub offset_ns: i64,
    /// By how many parts in a million it was found to run faster than the first clock.
    pub drift_ppm: f64,
}

/// Gives each process its clock. Different clocks meet through the real-time clock, and those without
/// one start with the run.
pub(super) fn by_dates(processes: &mut [Process]) -> Vec<Clock> {
    /// What the processes on one clock say about it.
    #[derive(Clone, Copy, Default)]
    struct Said {
        /// The real-time clock's reading less this one's.
        offset: Option<i128>,
        first_event: Option<i128>,
    }
    let mut clocks: Vec<Said> = Vec::new();
    let mut named: HashMap<String, usize> = HashMap::new();
    for process in processes {
        process.clock = match process.meta.clock.as_str() {
            "" => clocks.len(),
            name => *named.entry(name.into()).or_insert(clocks.len()),
        };
        clocks.resize(clocks.len().max(process.clock + 1), Said::default());
        let (clock, meta) = (&mut clocks[process.clock], &process.meta);
        if meta.started_unix_ns != 0 {
            clock.offset.get_or_insert(i128::from(meta.started_unix_ns) - i128::from(meta.started));
        }
        let first = process.extent().map(|(start, _)| i128::from(start));
        clock.first_event = clock.first_event.into_iter().chain(first).min();
    }
    let start = clocks.iter().filter_map(|clock| Some(clock.first_event? + clock.offset?)).min();
    let clock = |(index, Said { offset, first_event })| {
        let origin = start.zip(offset).map(|(start, offset)| start - offset).or(first_event).unwrap_or(0);
        let zero = (-origin).clamp(i64::MIN.into(), i64::MAX.into()) as RunNs;
        Clock { axis: Axis::through([(0, zero)]), error_ns: (index == 0).then_some(0), ..Clock::default() }
    };
    clocks.into_iter().enumerate().map(clock).collect()
}

/// Says so if nothing but dates places some of the run's hosts.
pub(super) fn warning(run: &Run) -> Option<String> {
    let is_loose = |process: &&Process| {
        !process.meta.clock.is_empty()
            && process.extent().is_some()
            && run.clocks()[process.clock].error_ns.is_none()
    };
    let first = run.processes().iter().find(is_loose)?;
    let (clocks, loose) =
        (run.clocks().len(), run.clocks().iter().filter(|clock| clock.error_ns.is_none()).count());
    let others = if loose > 1 { format!(" and {} more", loose - 1) } else { String::new() };
    Some(format!(
        "the processes ran on {clocks} clocks; that of rank {} on {}{others} is unaligned, and lines up only as well as the hosts' dates",
        first.meta.rank,
        brief(&first.meta.host, 64)
    ))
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
