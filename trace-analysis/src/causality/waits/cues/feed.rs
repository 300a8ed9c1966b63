//! The cues of some processes in time order, a batch at a time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_core::LocalNs;

use super::batch::Batch;
use super::cue::Turn;
use super::lookahead::Lookahead;
use super::path_map::ReportedPaths;
use super::process::ProcessCues;
use crate::base::paths::RegionClass;
use crate::base::readers::OwnProcess;
use crate::base::sync_events::{PathRoles, SyncEvents};
use crate::base::{Frame, RegionKind, Scope};

/// What the replay wants of one process besides its own events.
#[derive(Default, Serialize, Deserialize)]
pub struct ProcessPlan {
    /// See [`SyncEvents::with_marks`].
    pub marks: BTreeMap<usize, Vec<LocalNs>>,
    /// A thread, and its calls that have no spans.
    pub unseen_calls: Option<(usize, Vec<Range<LocalNs>>)>,
}

/// How the cues are to be made.
#[derive(Serialize, Deserialize)]
pub struct CuePlan {
    pub scope: Scope,
    /// How many events each process may read ahead.
    pub max_ahead: usize,
    /// The class of each name that any process defines as more than the program's own code. Where definitions differ, a feed
    /// would otherwise go by those that it happens to have.
    pub classes: Vec<(String, RegionClass)>,
    /// By the process's index, for those that have any.
    pub processes: BTreeMap<usize, ProcessPlan>,
}

pub struct Feed<'a> {
    plan: &'a CuePlan,
    processes: &'a [OwnProcess<'a>],
    /// By process, from its first event to its last.
    readers: Vec<Option<Box<ProcessCues<'a>>>>,
    /// For each process, a place that is no later than its next event.
    turns: BinaryHeap<Reverse<Turn>>,
    roles: PathRoles,
    reported: ReportedPaths,
    batch_len: usize,
}

impl<'a> Feed<'a> {
    /// The feed of successive `processes`, whose batches have about `batch_len` cues.
    pub fn new(plan: &'a CuePlan, processes: &'a [OwnProcess<'a>], batch_len: usize) -> Self {
        let first_turn = |own: &OwnProcess| {
            let time = own.process.run_from_local(own.process.extent()?.0);
            Some(Reverse(Turn { time, comes_last: false, process: own.index as u32 }))
        };
        let mut roles = PathRoles::default();
        for (name, class) in &plan.classes {
            roles.paths.label(&Frame::plain(name, RegionKind::Host), *class);
        }
        Self {
            plan,
            processes,
            readers: processes.iter().map(|_| None).collect(),
            turns: processes.iter().filter_map(first_turn).collect(),
            roles,
            reported: ReportedPaths::default(),
            batch_len,
        }
    }

    /// Fills `batch` anew. Its room is used again.
    pub fn read(&mut self, batch: &mut Batch) {
        batch.cues.clear();
        batch.spent.clear();
        while !batch.is_full(self.batch_len)
            && let Some(Reverse(Turn { process, .. })) = self.turns.pop()
        {
            let place = process as usize - self.processes[0].index;
            let reader = self.readers[place]
                .get_or_insert_with(|| Box::new(reader_of(self.plan, &self.processes[place])));
            let rival = self.turns.peek().map_or(Turn::NEVER, |rival| rival.0);
            match reader.take_until(rival, &mut self.roles, batch, self.batch_len) {
                Some(turn) => self.turns.push(Reverse(turn)),
                None => self.readers[place] = None,
            }
        }
        batch.paths = self.reported.news_of(&self.roles.paths);
    }
}

fn reader_of<'a>(plan: &CuePlan, own: &'a OwnProcess<'a>) -> ProcessCues<'a> {
    let of_process = plan.processes.get(&own.index);
    let mut events = SyncEvents::new(own.process, plan.scope.window_ignoring_ranks(own.process), 0)
        .with_marks(|thread| of_process?.marks.get(&thread).map(Vec::as_slice));
    if let Some((thread, periods)) = of_process.and_then(|of_process| of_process.unseen_calls.as_ref()) {
        events = events.with_unseen_calls(*thread, periods.iter().cloned());
    }
    ProcessCues::new(own, Lookahead::new(events, own.index, &own.addresses, plan.max_ahead))
}
