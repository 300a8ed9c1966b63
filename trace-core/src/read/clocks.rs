//! Finds a run's distinct clocks, and lines them up by their hosts' dates.
//!
//! `trace-analysis` may then fit the clocks more closely, from the run's messages.

use std::collections::HashMap;

use super::axis::{Axis, Clock};
use super::problem::{Problem, ProblemKind, ProblemPlace};
use super::process::Process;
use crate::RunNs;

/// What the processes on one clock say about that clock.
#[derive(Clone, Copy, Default)]
struct ClockFacts {
    /// The real-time clock's reading less this clock's.
    date_offset: Option<i128>,
    /// This clock's reading at the earliest event.
    first_event: Option<i128>,
}

impl ClockFacts {
    fn learn_from(&mut self, process: &Process) {
        let meta = &process.meta;
        if self.date_offset.is_none() && meta.started_unix_ns != 0 {
            self.date_offset = Some(i128::from(meta.started_unix_ns) - i128::from(meta.started));
        }
        if let Some((start, _)) = process.lifetime() {
            let start = i128::from(start);
            self.first_event = Some(self.first_event.map_or(start, |known| known.min(start)));
        }
    }

    fn date_of_first_event(&self) -> Option<i128> {
        Some(self.first_event? + self.date_offset?)
    }

    /// The axis of this clock in a run whose first event has the date `run_start`.
    fn axis(&self, run_start: Option<i128>) -> Axis {
        let reading_at_run_start = match (run_start, self.date_offset) {
            (Some(run_start), Some(date_offset)) => run_start - date_offset,
            _ => self.first_event.unwrap_or(0),
        };
        let run_time_of_zero = (-reading_at_run_start).clamp(i64::MIN.into(), i64::MAX.into()) as RunNs;
        Axis::through([(0, run_time_of_zero)])
    }
}

/// Gives each process its clock. Different clocks meet through the real-time clock, and a clock with no date
/// starts with the run.
pub(super) fn align_by_dates(processes: &mut [Process]) -> Vec<Clock> {
    let mut facts: Vec<ClockFacts> = Vec::new();
    let mut index_by_name: HashMap<String, usize> = HashMap::new();
    for process in processes {
        let new_index = facts.len();
        process.clock = match process.meta.clock.as_str() {
            "" => new_index,
            name => *index_by_name.entry(name.into()).or_insert(new_index),
        };
        if process.clock == new_index {
            facts.push(ClockFacts::default());
        }
        facts[process.clock].learn_from(process);
    }
    let run_start = facts.iter().filter_map(ClockFacts::date_of_first_event).min();
    let mut clocks = Vec::new();
    for clock in &facts {
        clocks.push(Clock { axis: clock.axis(run_start), ..Clock::default() });
    }
    if let Some(reference) = clocks.first_mut() {
        reference.error_ns = Some(0);
    }
    clocks
}

/// The problem of a run in which nothing but dates places some hosts.
pub(super) fn unaligned_clocks(processes: &[Process], clocks: &[Clock]) -> Option<Problem> {
    let is_unaligned = |clock: &Clock| clock.error_ns.is_none();
    let first = processes.iter().find(|process| {
        !process.meta.clock.is_empty() && process.lifetime().is_some() && is_unaligned(&clocks[process.clock])
    })?;
    let kind = ProblemKind::UnalignedClocks {
        clocks: clocks.len() as u64,
        first_rank: first.meta.rank,
        first_host: first.meta.host.clone(),
    };
    let count = clocks.iter().filter(|clock| is_unaligned(clock)).count();
    Some(Problem::new(kind, ProblemPlace::Run).with_count(count as u64))
}
