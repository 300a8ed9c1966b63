//! Which ranks cannot go on by themselves, and how sure that is.

use std::collections::BTreeMap;
use std::rc::Rc;

use trace_core::read::Process;
use trace_core::{Role, RunNs};

use super::end_state::{SETTLED_NS, WaitingCall};
use super::needs::{CallNeeds, CollectiveNeeds, MpiJob, MpiProcess, Need};
use super::result::{AwaitedAction, Blocked};
use crate::base::Frame;

/// What one rank needs, over all its threads.
pub struct RankNeeds {
    pub needs: Vec<Rc<Need>>,
    /// Whether any one of `needs` would let the rank go on.
    pub is_freed_by_any: bool,
}

/// A need, and the call that has it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CallNeed<'a> {
    pub need: Rc<Need>,
    pub call: &'a Frame,
}

/// Who waits for what in a job.
#[derive(Default)]
pub struct Waiting<'a> {
    /// The ranks that have each need, rising, once for each of their threads that has it.
    pub waiters: BTreeMap<CallNeed<'a>, Vec<u32>>,
    /// The ranks of which the trace proves that they cannot go on by themselves.
    pub certainly: BTreeMap<u32, RankNeeds>,
    /// The ranks that cannot if every open request is waited for and no poll is given up. They include `certainly`.
    pub probably: BTreeMap<u32, RankNeeds>,
}

impl<'a> Waiting<'a> {
    /// `now` is the present, if the run is going on.
    pub fn find(job: &MpiJob<'a>, now: Option<RunNs>) -> Self {
        let mut waiting = Self::default();
        let mut known = CollectiveNeeds::default();
        for own in job.processes.values() {
            waiting.add_rank(job, own, now, &mut known);
        }
        waiting.add_finalizing_ranks(job);
        waiting
    }

    fn add_rank(
        &mut self,
        job: &MpiJob<'a>,
        own: &MpiProcess<'a>,
        now: Option<RunNs>,
        known: &mut CollectiveNeeds<'a>,
    ) {
        let rank = own.process.meta.rank;
        let mut rank_needs = Vec::new();
        let mut is_freed_by_any = false;
        let mut is_certain = true;
        let mut has_free_thread = false;
        for thread in own.state.mpi_threads() {
            let CallNeeds { needs, is_blocked } = job.needs_of(own, thread, known);
            if needs.is_empty() {
                // A thread with no region open may as well have ended.
                has_free_thread |= !thread.stack.is_empty();
                is_certain = false;
                continue;
            }
            let Some(call) = &thread.call else {
                is_certain = false;
                continue;
            };
            for need in &needs {
                self.add_waiter(need, call, rank);
            }
            is_certain &= is_blocked && !thread.is_polling && !has_only_just_begun(own.process, call, now);
            // One thread that goes on may be enough, and so may one request of a call that takes only some.
            let takes_some_requests =
                thread.operations.is_empty() && !matches!(call.role, Role::WaitAll | Role::TestAll);
            is_freed_by_any |= !rank_needs.is_empty() || takes_some_requests;
            rank_needs.extend(needs);
        }
        if has_free_thread || rank_needs.is_empty() {
            return;
        }
        if is_certain {
            // Which requests a wait is for is not known, so only the lack of all of them is proof.
            let waits_for_requests = own.state.mpi_threads().any(|thread| thread.operations.is_empty());
            let is_freed_by_any = is_freed_by_any || waits_for_requests;
            self.certainly.insert(rank, RankNeeds { needs: rank_needs.clone(), is_freed_by_any });
        }
        self.probably.insert(rank, RankNeeds { needs: rank_needs, is_freed_by_any });
    }

    /// `MPI_Finalize` waits for all ranks. Those that wait themselves are told of already.
    fn add_finalizing_ranks(&mut self, job: &MpiJob<'a>) {
        let mut busy_ranks = Vec::new();
        for (&rank, process) in &job.processes {
            if !process.state.has_finalized && !self.probably.contains_key(&rank) {
                busy_ranks.push(rank);
            }
        }
        if busy_ranks.is_empty() {
            return;
        }
        let need = Rc::new(Need::new(busy_ranks, AwaitedAction::Join { substitutes: Vec::new() }));
        for (&rank, process) in &job.processes {
            if let Some(call) = process.state.finalize_call() {
                self.add_waiter(&need, call, rank);
            }
        }
    }

    fn add_waiter(&mut self, need: &Rc<Need>, call: &'a WaitingCall, rank: u32) {
        self.waiters.entry(CallNeed { need: need.clone(), call: &call.frame }).or_default().push(rank);
    }

    /// The waits, by their lowest rank.
    pub fn into_blocked(self) -> Vec<Blocked> {
        let mut waits = Vec::new();
        for (CallNeed { need, call }, mut ranks) in self.waiters {
            ranks.dedup();
            waits.push(Blocked {
                ranks,
                call: call.clone(),
                awaited: need.ranks.clone(),
                any: need.is_met_by_any && need.ranks.len() > 1,
                action: need.action.clone(),
            });
        }
        waits.sort_by_key(|wait| wait.ranks[0]);
        waits
    }
}

/// Whether a running process has been in `call` too briefly for that to mean anything.
fn has_only_just_begun(process: &Process, call: &WaitingCall, now: Option<RunNs>) -> bool {
    let Some(now) = now else { return false };
    process.running && now.saturating_sub(process.run_from_local(call.since)) < SETTLED_NS as RunNs
}
