//! Finding the symptoms: each is a large account, with what the trace says of its cause.

use std::collections::BTreeSet;

use trace_core::read::Cancelled;

use super::accounting::{Account, Accounting};
use super::binding::Binding;
use super::causes::Evidence;
use super::findings::{CauseState, Finding, HotCode};
use super::gil;
use super::kind::WaitKind;
use super::ledger::Ledger;
use super::symptoms::{Symptom, SymptomKind};
use crate::base::may_have_hung;
use crate::base::sums::{between, scaled, total};
use crate::causality::hangs::{SETTLED_NS, present_time, stuck};
use crate::profiles::passes;

/// In a run that loses over a tenth, an account is a finding from this share on.
const NOTABLE_SHARE: f64 = 0.05;
/// A lack of processors is a finding from this share on, in and out of calls.
const CROWDED_SHARE: f64 = 0.2;
/// Smaller ones are findings too, until at most the lost time divided by this is in none.
const UNEXPLAINED_DIVISOR: u64 = 10;
/// In a run that is well, a function is a finding from this share on.
const HOT_SHARE: f64 = 0.2;
/// So many calls are a flood, if they move at most so many bytes on average.
const FLOOD_CALLS: u64 = 1000;
const SMALL_MESSAGE_BYTES: u64 = 1024;
const SMALL_ACCESS_BYTES: u64 = 16 << 10;

/// The symptoms of a run whose `findings` have been explained, by their gains from the most. If `is_thorough`, small
/// accounts and small waits are added until little of the lost time is left.
pub fn find(
    evidence: &Evidence,
    accounting: &Accounting,
    findings: &[Finding],
    is_thorough: bool,
) -> Result<Vec<Symptom>, Cancelled> {
    if accounting.is_well() {
        return Ok(Vec::from_iter(hot_function(evidence, accounting).filter(|_| findings.is_empty())));
    }
    let finder = Finder { evidence, accounting, findings, deadlock: deadlocked_ranks(evidence)? };
    let mut rests = unexplained_accounts(accounting, findings);
    let mut rest_ns = total(rests.iter().map(|&(ns, _)| ns));
    rests.retain(|&(ns, account)| ns > 0 && (is_thorough || !matches!(account, Account::Wait(_))));
    let mut symptoms = Vec::new();
    for (lost_ns, account) in rests {
        let Some(worst) = evidence.ledgers.iter().rev().max_by_key(|ledger| ledger.ns(account)) else {
            continue;
        };
        let is_needed = is_thorough && rest_ns > accounting.lost_ns() / UNEXPLAINED_DIVISOR;
        // Workers that yield lack a processor mostly within their calls, which have that time. A hang's spinning is no loss.
        let lacks_processors = account == Account::Preempted
            && accounting
                .share(accounting.without_processor_ns.saturating_sub(accounting.ns(Account::Unfinished)))
                >= CROWDED_SHARE;
        if (is_needed || lacks_processors || accounting.share(lost_ns) >= NOTABLE_SHARE)
            && let Some((kind, gain_ns)) = finder.diagnose(account, lost_ns, worst)?
        {
            rest_ns = rest_ns.saturating_sub(lost_ns);
            let gain_ns = gain_ns.min(accounting.elapsed_ns);
            let rank = match (&kind, finder.busiest()) {
                (SymptomKind::UnevenWork { .. }, Some(busiest)) => busiest.rank,
                _ => worst.rank,
            };
            symptoms.push(Symptom { kind, lost_ns, share: accounting.share(lost_ns), rank, gain_ns });
        }
    }
    symptoms.sort_by_key(|symptom| std::cmp::Reverse(symptom.gain_ns));
    symptoms.dedup_by(|later, earlier| later.kind == earlier.kind);
    Ok(symptoms)
}

/// The lost time that `findings` do not have, by account and from the most.
fn unexplained_accounts(accounting: &Accounting, findings: &[Finding]) -> Vec<(u64, Account)> {
    let found_ns = |account| {
        let of_account = findings.iter().filter(|finding| Account::Wait(finding.kind) == account);
        total(of_account.map(|finding| finding.lost_ns))
    };
    let mut rests = Vec::new();
    for account in
        Account::ALL.into_iter().filter(|account| !matches!(account, Account::Useful | Account::Blocked))
    {
        // The finding of starved devices has their time after a synchronisation too.
        let starved = Account::Wait(WaitKind::DeviceStarved);
        let explained_ns = match account {
            Account::Synchronising => found_ns(starved).saturating_sub(accounting.ns(starved)),
            _ => found_ns(account),
        };
        rests.push((accounting.ns(account).saturating_sub(explained_ns), account));
    }
    rests.sort_by_key(|&(ns, _)| std::cmp::Reverse(ns));
    rests
}

/// The ranks that are in a deadlock with each other, and those whose threads are in one.
struct Deadlock {
    between_ranks: Vec<u32>,
    within_ranks: Vec<u32>,
}

fn deadlocked_ranks(evidence: &Evidence) -> Result<Deadlock, Cancelled> {
    let run = evidence.run;
    // A handler of signals may exit from within a call that hangs.
    let has_open_calls = evidence.ledgers.iter().any(|ledger| ledger.ns(Account::Unfinished) > 0);
    let stuck = if has_open_calls || may_have_hung(run) {
        stuck(run, present_time(run))?
    } else {
        Default::default()
    };
    let within_ranks = stuck.thread_cycles.iter().map(|cycle| stuck.threads[cycle[0]].rank).collect();
    Ok(Deadlock { between_ranks: stuck.cycles.concat(), within_ranks })
}

struct Finder<'a> {
    evidence: &'a Evidence<'a>,
    accounting: &'a Accounting,
    findings: &'a [Finding],
    deadlock: Deadlock,
}

impl Finder<'_> {
    /// What is behind a large account, and its gain. `worst` is the worker that has most of it.
    fn diagnose(
        &self,
        account: Account,
        lost_ns: u64,
        worst: &Ledger,
    ) -> Result<Option<(SymptomKind, u64)>, Cancelled> {
        let Evidence { run, elapsed, ledgers, .. } = *self.evidence;
        let mean_ns = lost_ns / self.accounting.workers as u64;
        let most_ns = worst.ns(account).max(mean_ns);
        let deadlock = |ranks: &[u32]| SymptomKind::Deadlock { ranks: ranks.iter().copied().collect() };
        Ok(Some(match account {
            Account::Useful | Account::Blocked => return Ok(None),
            Account::Wait(kind) => (SymptomKind::SmallWaits(kind), mean_ns),
            Account::DataLoading => (SymptomKind::DataLoading, mean_ns),
            Account::Synchronising => (SymptomKind::Synchronising, mean_ns),
            Account::Transfer if self.accounting.is_training => self.exposed_transfer(lost_ns, mean_ns),
            Account::Unexplained if self.accounting.is_training => (SymptomKind::UnseenTraining, 0),
            Account::Idle if self.accounting.is_training => (SymptomKind::KernelGaps, mean_ns),
            Account::Unfinished if self.deadlock.between_ranks.is_empty() => (SymptomKind::Hang, most_ns),
            Account::Unfinished => (deadlock(&self.deadlock.between_ranks), most_ns),
            Account::Lock if !self.deadlock.within_ranks.is_empty() => {
                (deadlock(&self.deadlock.within_ranks), most_ns)
            }
            Account::Lock | Account::Idle if self.have_all_hung() => match &self.deadlock.within_ranks[..] {
                [] => (SymptomKind::Hang, most_ns),
                ranks => (deadlock(ranks), most_ns),
            },
            Account::Lock => {
                let Some(lock) = passes::locks(self.evidence.readers, elapsed)?.contended.into_iter().next()
                else {
                    return Ok(None);
                };
                if total(ledgers.iter().map(|ledger| ledger.barrier_ns)) > lost_ns / 2 {
                    (SymptomKind::Barrier { name: lock.name }, self.on_same_cores(mean_ns))
                } else {
                    (SymptomKind::Lock { name: lock.name }, self.on_same_cores(most_ns))
                }
            }
            Account::Io => (self.io(worst)?, self.io_gain_ns(worst)),
            Account::Preempted => return Ok(self.no_processor(worst)),
            Account::Transfer => {
                self.uneven_work().unwrap_or((self.transfer(), self.with_same_work(mean_ns)))
            }
            Account::Idle if ledgers.iter().any(|ledger| waits_for_other_threads(ledger, most_ns)) => {
                let lock = passes::locks(self.evidence.readers, elapsed)?.contended.into_iter().next();
                let lock = lock.filter(|lock| lock.wait_ns > most_ns / 10).map(|lock| lock.name);
                (SymptomKind::OtherThreads { lock }, 0)
            }
            // More work for idle threads would only lengthen the queue at the GIL.
            Account::Idle if gil::bound_processes(run, elapsed, ledgers).contains(&worst.index.process) => {
                return Ok(None);
            }
            // Serial code would be shared among all threads, so each gains the mean of their idle time.
            Account::Idle if worst.is_team_worker => (SymptomKind::Serial, self.on_same_cores(mean_ns)),
            Account::Idle => (SymptomKind::Idle, self.on_same_cores(mean_ns)),
            Account::Runtime => (SymptomKind::Runtime, self.with_same_work(mean_ns)),
            Account::Tracer => (SymptomKind::Tracer, self.with_same_work(mean_ns)),
            Account::Unexplained => (SymptomKind::Unexplained, 0),
        }))
    }

    /// Whether the run ends with every worker that is left in a long wait for another thread.
    fn have_all_hung(&self) -> bool {
        let Evidence { run, ledgers, .. } = *self.evidence;
        let is_left = |ledger: &&Ledger| {
            let (process, track) = run.track(ledger.index);
            let end = track.lifetime().map_or(0, |(_, end)| process.run_from_local(end));
            !process.finished && (ledger.unfinished_wait_ns > 0 || between(end, run.duration()) < SETTLED_NS)
        };
        ledgers
            .iter()
            .filter(is_left)
            .map(|ledger| ledger.unfinished_wait_ns)
            .min()
            .is_some_and(|ns| ns >= SETTLED_NS)
    }

    /// `gain_ns`, or less if the processors that the workers may use could not do their work in the time that is left.
    fn on_same_cores(&self, gain_ns: u64) -> u64 {
        let mut cores = BTreeSet::new();
        for ledger in self.evidence.ledgers {
            let (process, track) = self.evidence.run.track(ledger.index);
            let cpus = track.sampled.iter().flat_map(|thread| &thread.summary.thread.allowed_cpus);
            cores.extend(cpus.map(|cpu| (&process.meta.host, cpu)));
        }
        let shortest_ns = self.accounting.ns(Account::Useful).checked_div(cores.len() as u64).unwrap_or(0);
        gain_ns.min(self.accounting.elapsed_ns.saturating_sub(shortest_ns))
    }

    /// The worker that has most useful work.
    fn busiest(&self) -> Option<&Ledger> {
        self.evidence.ledgers.iter().rev().max_by_key(|ledger| ledger.ns(Account::Useful))
    }

    /// `gain_ns`, or less if the busiest worker could not do its work in the time that is left.
    fn with_same_work(&self, gain_ns: u64) -> u64 {
        let shortest_ns = self.busiest().map_or(0, |busiest| busiest.ns(Account::Useful));
        gain_ns.min(self.accounting.elapsed_ns.saturating_sub(shortest_ns))
    }

    /// Uneven work and its gain, if the ranks have most of their time in MPI only as far as they work less than the busiest.
    /// They then wait for that rank in ways that the trace does not show.
    fn uneven_work(&self) -> Option<(SymptomKind, u64)> {
        let callers = Vec::from_iter(self.evidence.ledgers.iter().filter(|ledger| !ledger.is_team_worker));
        let mean_ns = |account| {
            total(callers.iter().map(|ledger| ledger.ns(account))).checked_div(callers.len() as u64)
        };
        let mean_work_ns = mean_ns(Account::Useful).filter(|&ns| ns > 0)?;
        let mean_mpi_ns = mean_ns(Account::Transfer)?;
        let busiest = self.busiest().filter(|busiest| !busiest.is_team_worker)?;
        let extra_work_ns = busiest.ns(Account::Useful).saturating_sub(mean_work_ns);
        let spared_ns = mean_mpi_ns.saturating_sub(busiest.ns(Account::Transfer));
        let gain_ns = extra_work_ns.min(spared_ns);
        let times_mean = busiest.ns(Account::Useful) as f64 / mean_work_ns as f64;
        (gain_ns > mean_mpi_ns / 2).then_some((SymptomKind::UnevenWork { times_mean }, gain_ns))
    }

    fn io(&self, worst: &Ledger) -> Result<SymptomKind, Cancelled> {
        let file = passes::files(self.evidence.readers, self.evidence.elapsed)?
            .into_iter()
            .next()
            .unwrap_or_default();
        let calls = file.reads.calls.saturating_add(file.writes.calls);
        let is_flood = calls >= FLOOD_CALLS && file.bytes() / calls <= SMALL_ACCESS_BYTES;
        let of_others = self.evidence.ledgers.iter().filter(|ledger| ledger.rank != worst.rank);
        let is_funnelled = of_others
            .map(|ledger| ledger.ns(Account::Io))
            .max()
            .is_some_and(|ns| ns < worst.ns(Account::Io) / 10);
        Ok(SymptomKind::Io { file: Box::new(file), is_flood, is_funnelled })
    }

    /// Where the others wait for one rank's I/O, ending it gains what ending that wait does.
    fn io_gain_ns(&self, worst: &Ledger) -> u64 {
        let is_same_cause = |finding: &&Finding| {
            finding.cause_rank == worst.rank && finding.cause_state == Some(CauseState::Io)
        };
        let of_wait = self.findings.iter().filter(is_same_cause).map(|finding| finding.gain_ns).max();
        let least_ns = self
            .evidence
            .ledgers
            .iter()
            .filter(|ledger| !ledger.is_team_worker)
            .map(|ledger| ledger.ns(Account::Io))
            .min();
        of_wait.map_or(worst.ns(Account::Io), |ns| {
            ns.saturating_add(least_ns.unwrap_or(0)).min(worst.ns(Account::Io))
        })
    }

    /// The run is taken to slow down as its busiest worker's own work does, with all the waits that hang on that.
    ///
    /// Threads that take turns at the GIL need one processor together, and have no such symptom if there is one for them.
    fn no_processor(&self, worst: &Ledger) -> Option<(SymptomKind, u64)> {
        let Evidence { run, elapsed, ledgers, .. } = *self.evidence;
        let gil_bound = gil::bound_processes(run, elapsed, ledgers);
        let binding = Binding::around(run, ledgers, worst, self.accounting.workers, &gil_bound);
        if gil_bound.contains(&worst.index.process) && !binding.as_ref().is_some_and(Binding::is_crowded) {
            return None;
        }
        let Accounting { elapsed_ns, without_processor_ns, .. } = *self.accounting;
        let wanted_ns =
            |ledger: &Ledger| ledger.ns(Account::Useful).saturating_add(ledger.ns(Account::Preempted));
        let gain_ns =
            self.evidence.ledgers.iter().max_by_key(|ledger| wanted_ns(ledger)).map_or(0, |busiest| {
                let own_ns =
                    total([wanted_ns(busiest), busiest.ns(Account::Blocked), busiest.ns(Account::Io)]);
                let stretched_ns = scaled(elapsed_ns, busiest.ns(Account::Preempted), own_ns);
                // Workers that take turns on too few processors wait for theirs within calls, too.
                let is_crowded = binding.as_ref().is_some_and(Binding::is_crowded);
                let in_turns_ns = if is_crowded { busiest.without_processor_ns.unwrap_or(0) } else { 0 };
                stretched_ns.max(in_turns_ns)
            });
        // More processors shorten neither a worker's own code, sleep and files, nor a call that hangs.
        let fixed = [Account::Useful, Account::Blocked, Account::Io, Account::Unfinished];
        let shortest_ns = ledgers.iter().map(|ledger| total(fixed.map(|account| ledger.ns(account)))).max();
        let gain_ns = gain_ns.min(elapsed_ns.saturating_sub(shortest_ns.unwrap_or(0)));
        let running = self.evidence.sampled.running_ns as f64 / elapsed_ns as f64;
        let runnable = running + without_processor_ns as f64 / elapsed_ns as f64;
        Some((SymptomKind::NoProcessor { running, runnable, binding }, gain_ns))
    }

    /// Where the partners are unknown, only the time beyond that of the rank which has least is known to be avoidable.
    fn exposed_transfer(&self, lost_ns: u64, mean_ns: u64) -> (SymptomKind, u64) {
        let ledgers = self.evidence.ledgers;
        if total(ledgers.iter().filter_map(|ledger| ledger.training).map(|times| times.unmatched_ns))
            <= lost_ns / 2
        {
            return (SymptomKind::ExposedTransfer, mean_ns);
        }
        let least = ledgers.iter().map(|ledger| (ledger.ns(Account::Transfer), ledger.rank)).min();
        let (least_ns, rank) = least.unwrap_or_default();
        let suspect = (least_ns < mean_ns / 2).then_some(rank);
        (
            SymptomKind::UnmatchedCommunication { suspect },
            if suspect.is_some() { mean_ns - least_ns } else { mean_ns },
        )
    }

    fn transfer(&self) -> SymptomKind {
        let ledgers = self.evidence.ledgers;
        let messages = total(ledgers.iter().map(|ledger| ledger.sent.messages));
        let bytes = total(ledgers.iter().map(|ledger| ledger.sent.bytes));
        if messages >= FLOOD_CALLS && bytes / messages <= SMALL_MESSAGE_BYTES {
            SymptomKind::SmallMessages { messages, mean_bytes: bytes / messages }
        } else {
            SymptomKind::Transfer
        }
    }
}

/// Whether a rank's main thread has been idle for about as long as any worker. The threads that it waits for are no workers.
fn waits_for_other_threads(ledger: &Ledger, most_idle_ns: u64) -> bool {
    !ledger.shares_lane && !ledger.is_team_worker && ledger.ns(Account::Idle) > most_idle_ns / 2
}

fn hot_function(evidence: &Evidence, accounting: &Accounting) -> Option<Symptom> {
    // A trainer's work is not that of the sampled threads.
    if accounting.is_training {
        return None;
    }
    let sampled = evidence.sampled;
    let hottest = sampled.functions.iter().find(|row| !row.function.binary.is_empty())?;
    // The samples are of all threads, and may have more time than the workers.
    let lost_ns = hottest.self_ns.min(accounting.ns(Account::Useful));
    let share = accounting.share(lost_ns);
    (share >= HOT_SHARE && !sampled.has_too_few_samples(lost_ns)).then(|| Symptom {
        kind: SymptomKind::HotFunction(HotCode::of(sampled, &hottest.function)),
        lost_ns,
        share,
        rank: evidence
            .ledgers
            .iter()
            .rev()
            .max_by_key(|ledger| ledger.ns(Account::Useful))
            .map_or(0, |ledger| ledger.rank),
        gain_ns: lost_ns / accounting.workers as u64,
    })
}
