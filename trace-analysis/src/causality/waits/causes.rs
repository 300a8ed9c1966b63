//! What a late rank did more of than the others, and what it would be worth to end that.

use std::collections::BTreeMap;

use trace_core::read::{Cancelled, Function, Run};

use super::accounting::Account;
use super::charges::{Charges, MOST_PAIRED_RANKS};
use super::excess::AllRanks;
use super::findings::{CauseState, Finding, HotCode};
use super::kind::WaitKind;
use super::ledger::Ledger;
use super::python_code;
use crate::base::readers::Readers;
use crate::base::sums::{median, scaled, total};
use crate::base::{Frame, Scope};
use crate::profiles::{FunctionProfile, passes};
use crate::training::{Activity, Times};

const STATES: [CauseState; 4] =
    [CauseState::Computing, CauseState::Io, CauseState::Blocked, CauseState::Preempted];
/// Only so many findings, from the costliest, get a function. Each takes a count of its rank's samples.
const FINDINGS_WITH_CODE: usize = 16;

/// What is known of the workers in the elapsed time.
pub struct Evidence<'a> {
    pub run: &'a Run,
    pub readers: &'a Readers<'a>,
    pub elapsed: &'a Scope,
    pub ledgers: &'a [Ledger],
    pub charges: &'a Charges,
    /// The samples of all ranks in scope.
    pub sampled: &'a FunctionProfile,
}

fn ns_in_state(ledger: &Ledger, state: CauseState) -> u64 {
    match state {
        CauseState::Computing => ledger.ns(Account::Useful),
        CauseState::Io => ledger.ns(Account::Io),
        CauseState::Blocked => {
            total([Account::Blocked, Account::Idle, Account::Lock].map(|account| ledger.ns(account)))
        }
        CauseState::Preempted => ledger.ns(Account::Preempted),
    }
}

impl Evidence<'_> {
    /// Gives each finding its gain and its cause. They come with the costliest first.
    pub fn explain(&self, findings: &mut [Finding]) -> Result<(), Cancelled> {
        let mains: Vec<&Ledger> = self.ledgers.iter().filter(|ledger| !ledger.is_team_worker).collect();
        let mut caused_ns = BTreeMap::<u32, u64>::new();
        for (key, &ns) in self.charges.lost_ns.iter().filter(|(key, _)| key.kind.is_between_ranks()) {
            let sum = caused_ns.entry(key.cause_rank).or_default();
            *sum = sum.saturating_add(ns);
        }
        for (index, finding) in findings.iter_mut().enumerate() {
            finding.gain_ns = self.gain_ns(finding, &mains, &caused_ns);
            if mains.iter().any(|main| main.training.is_some()) {
                self.explain_by_training(finding);
            } else if finding.kind.is_between_ranks() {
                self.compare_ranks(finding, &mains);
            }
            finding.balanced_gain_ns = self.balanced_gain_ns(finding, mains.len());
            if finding.cause_state == Some(CauseState::Computing) && index < FINDINGS_WITH_CODE {
                finding.cause_code = self.function_in_excess(finding.cause_rank, mains.len())?;
            }
        }
        Ok(())
    }

    /// A run gets shorter only as far as every other rank was held up. One that was nearly as late keeps its pace.
    fn gain_ns(&self, finding: &Finding, mains: &[&Ledger], caused_ns: &BTreeMap<u32, u64>) -> u64 {
        let rank = finding.cause_rank;
        let others = mains.iter().map(|main| main.rank).filter(|&other| other != rank);
        let waiters = match finding.kind {
            WaitKind::OpenMpBarrier => {
                self.ledgers.iter().filter(|ledger| ledger.rank == rank && ledger.is_team_worker).count()
            }
            WaitKind::DeviceStarved if mains.iter().any(|main| main.training.is_some()) => mains.len(),
            WaitKind::OpenMpTasks | WaitKind::HostWaiting | WaitKind::DeviceStarved => 1,
            _ if finding.other_cause_ranks > 0 || mains.iter().any(|main| main.rank >= MOST_PAIRED_RANKS) => {
                others.count()
            }
            _ => {
                let least_ns = others
                    .map(|other| self.charges.ns_by_pair.get(&[rank, other]).copied().unwrap_or(0))
                    .min();
                let all_ns = caused_ns.get(&rank).copied().unwrap_or(finding.lost_ns);
                return scaled(least_ns.unwrap_or(0), finding.lost_ns, all_ns);
            }
        };
        finding.lost_ns / waiters.max(1) as u64
    }

    /// Work that is shared evenly fills the others' waits, and leaves each worker with the mean of them.
    fn balanced_gain_ns(&self, finding: &Finding, rank_count: usize) -> Option<u64> {
        let sharers = match finding.cause_state {
            _ if finding.kind.is_within_teams() => {
                self.ledgers.iter().filter(|ledger| ledger.rank == finding.cause_rank).count()
            }
            _ if !matches!(finding.cause_activity, None | Some(Activity::Kernels | Activity::HostCode)) => {
                return None;
            }
            None | Some(CauseState::Computing) if finding.kind.is_between_ranks() => rank_count,
            _ => return None,
        };
        (sharers > 1).then(|| finding.gain_ns.min(finding.lost_ns / sharers as u64))
    }

    /// Gives a training job's finding its cause. A wait that compute hides gains nothing.
    fn explain_by_training(&self, finding: &mut Finding) {
        let sum = |ns_of: fn(Times) -> u64| {
            total(self.ledgers.iter().filter_map(|ledger| ledger.training).map(ns_of))
        };
        if finding.kind == WaitKind::DeviceStarved {
            let is_by_synchronising = sum(|times| times.synchronising_ns) > sum(|times| times.launches_ns);
            finding.cause_activity =
                Some(if is_by_synchronising { Activity::Synchronising } else { Activity::Launches });
            return;
        }
        let (own, others): (Vec<&Ledger>, Vec<&Ledger>) =
            self.ledgers.iter().partition(|ledger| ledger.rank == finding.cause_rank);
        let others: Vec<Times> = others.iter().filter_map(|ledger| ledger.training).collect();
        if finding.kind == WaitKind::Collective {
            finding.gain_ns = Times::exposed_part(finding.gain_ns, &others);
            finding.hidden_ns = finding.lost_ns - Times::exposed_part(finding.lost_ns, &others);
        }
        let Some(own) = own.first().filter(|_| finding.kind.is_between_ranks() && !others.is_empty()) else {
            return;
        };
        if finding.other_cause_ranks == 0 {
            let has_device = !self.run.track(own.index).1.is_nested();
            let late_ns = (finding.lost_ns - finding.hidden_ns) / others.len() as u64;
            finding.cause_activity =
                own.training.and_then(|times| times.cause_of_delay(&others, late_ns, has_device));
        }
        finding.takes_turns = finding.cause_activity.is_none();
        // A late start delays only the first collective, and is in no region.
        if finding.path != [Frame::outside()] {
            finding.cause_activity.take_if(|activity| *activity == Activity::LateStart);
        }
    }

    /// Finds the state in which the cause spent the most time beyond the other ranks' median.
    fn compare_ranks(&self, finding: &mut Finding, mains: &[&Ledger]) {
        let (own, others): (Vec<&Ledger>, Vec<&Ledger>) =
            mains.iter().partition(|main| main.rank == finding.cause_rank);
        let Some(own) = own.first().filter(|_| !others.is_empty()) else { return };
        let usual_ns =
            |ns_of: &dyn Fn(&Ledger) -> u64| median(others.iter().map(|other| ns_of(other))).unwrap_or(0);
        let usual_in = |state| usual_ns(&|ledger| ns_in_state(ledger, state));
        let excess_ns = |state| ns_in_state(own, state).saturating_sub(usual_in(state));
        let mean_loss_ns = finding.lost_ns / others.len() as u64;
        if finding.other_cause_ranks > 0 {
            finding.takes_turns = true;
            return;
        }
        if total(STATES.map(excess_ns)) < mean_loss_ns / 2 {
            // A rank may also be late because its own MPI calls take long, which is none of the states.
            let transfer_ns = |ledger: &Ledger| ledger.ns(Account::Transfer);
            finding.takes_turns = transfer_ns(own).saturating_sub(usual_ns(&transfer_ns)) < mean_loss_ns / 2;
            return;
        }
        // On busy cores, more work brings more preemption with it. Only the rest of that is a cause of its own.
        let with_work_ns = scaled(
            excess_ns(CauseState::Computing),
            usual_in(CauseState::Preempted),
            usual_in(CauseState::Computing),
        )
        .min(excess_ns(CauseState::Preempted));
        let weight_ns = |state| match state {
            CauseState::Computing => excess_ns(state).saturating_add(with_work_ns),
            CauseState::Preempted => excess_ns(state) - with_work_ns,
            _ => excess_ns(state),
        };
        // Without states, useful time may be sleep or preemption too.
        let is_known =
            |state: &CauseState| *state != CauseState::Computing || own.without_processor_ns.is_some();
        finding.cause_state = STATES.into_iter().max_by_key(|&state| weight_ns(state)).filter(is_known);
        finding.slow_host = self.slow_host(own, mains, mean_loss_ns);
    }

    /// The host of `own`, if it has several ranks and each has more useful time than ranks elsewhere usually have.
    fn slow_host(&self, own: &Ledger, mains: &[&Ledger], mean_loss_ns: u64) -> Option<String> {
        let host_of = |ledger: &Ledger| &self.run.track(ledger.index).0.meta.host;
        let (near, far): (Vec<&Ledger>, Vec<&Ledger>) =
            mains.iter().partition(|main| host_of(main) == host_of(own));
        let usual_ns = median(far.iter().map(|main| main.ns(Account::Useful)))?;
        let is_slow = |main: &&Ledger| main.ns(Account::Useful).saturating_sub(usual_ns) > mean_loss_ns / 2;
        (near.len() > 1 && near.iter().all(is_slow)).then(|| host_of(own).clone())
    }

    /// The function in which `rank` spent the most time beyond the other ranks' mean, if the samples can tell.
    fn function_in_excess(&self, rank: u32, rank_count: usize) -> Result<Option<HotCode>, Cancelled> {
        let own = passes::functions(
            self.readers,
            &Scope { ranks: [rank].into_iter().collect(), ..self.elapsed.clone() },
        )?;
        let other_ranks = rank_count as u64 - 1;
        let all =
            AllRanks::new(self.sampled.functions.iter().map(|row| (&row.function, row.self_ns)), other_ranks);
        let is_known = |function: &Function| !function.binary.is_empty() && !python_code::is_unread(function);
        let known = own.functions.iter().filter(|row| is_known(&row.function));
        let excesses = known.map(|row| (all.excess_ns(&&row.function, row.self_ns), &row.function));
        let largest = excesses.max().filter(|&(excess_ns, _)| !own.has_too_few_samples(excess_ns));
        let Some((excess_ns, function)) = largest else { return Ok(None) };
        if !python_code::is_python(function)
            && let Some(line) = python_code::line_in_excess(&own, self.sampled, other_ranks, excess_ns)
        {
            return Ok(Some(line));
        }
        Ok(Some(HotCode::of(&own, function)))
    }
}
