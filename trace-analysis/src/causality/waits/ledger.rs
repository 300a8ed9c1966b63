//! Each worker's time, by account.
//!
//! The flat profile gives each nanosecond of a worker its kind. The replay then says how much of its time in each runtime
//! was a wait.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace_core::read::{Cancelled, Run, TrackIndex};

use super::accounting::{Account, Accounting};
use super::efficiency::Workers;
use super::kind::WaitKind;
use super::lanes;
use super::replay::Replayed;
use super::tracks::Sent;
use super::worker_times::{ThreadWaits, WorkerPass, WorkerTime};
use crate::base::Scope;
use crate::base::readers::Readers;
use crate::base::sums::{add, between, total};
use crate::base::thread_life::is_main_thread;
use crate::profiles::TimeKind;
use crate::training::Times;

/// What the replay has found of one worker.
struct ReplayedWorker {
    index: TrackIndex,
    waited_ns: [u64; WaitKind::COUNT],
    unfinished_ns: u64,
    /// The part of the elapsed time in which the worker was still in `MPI_Init`.
    starting_ns: u64,
    /// For a team's worker, its time in parallel regions.
    in_teams_ns: Option<u64>,
    sent: Sent,
    training: Option<Times>,
}

/// One worker's time.
pub struct Ledger {
    pub index: TrackIndex,
    pub rank: u32,
    pub is_team_worker: bool,
    /// `None` if the worker's states are unknown.
    pub without_processor_ns: Option<u64>,
    pub sent: Sent,
    /// The part of [`Account::Lock`] that is in barriers.
    pub barrier_ns: u64,
    /// The time in a wait for a thread that never ended.
    pub unfinished_wait_ns: u64,
    /// Whether the thread is a worker only while it lives. Its accounts then sum to less than the elapsed time.
    pub shares_lane: bool,
    /// A trainer's figures, from which all its accounts come.
    pub training: Option<Times>,
    by_account: BTreeMap<Account, u64>,
}

impl Ledger {
    fn of(run: &Run, worker: &ReplayedWorker, time: &WorkerTime, workers: &Workers) -> Self {
        let elapsed_ns = workers.elapsed_ns;
        let (process, track) = run.track(worker.index);
        let mut ledger = Self {
            index: worker.index,
            rank: process.meta.rank,
            is_team_worker: worker.in_teams_ns.is_some(),
            without_processor_ns: time.without_processor_ns,
            sent: worker.sent,
            barrier_ns: time.waits.barrier_ns,
            unfinished_wait_ns: time.waits.unfinished_ns,
            shares_lane: workers.are_all_threads && process.samples.is_some(),
            training: worker.training,
            by_account: BTreeMap::new(),
        };
        if let Some(times) = worker.training {
            ledger.by_account = accounts_of_trainer(&times);
            balance(&mut ledger.by_account, elapsed_ns, Account::Unexplained);
            return ledger;
        }
        for kind in TimeKind::ALL {
            ledger.add(account_of(kind, ledger.is_team_worker), time.by_kind.ns(kind));
        }
        if !ledger.shares_lane {
            // A team's thread need not outlive its work.
            balance(
                &mut ledger.by_account,
                elapsed_ns,
                if ledger.is_team_worker { Account::Idle } else { Account::Unexplained },
            );
        }
        ledger.sort_thread_waits(&time.waits);
        if ledger.shares_lane && is_main_thread(process, track) {
            ledger.by_account.remove(&Account::Idle);
        }
        if let Some(in_teams_ns) = worker.in_teams_ns {
            let outside_ns = elapsed_ns.saturating_sub(in_teams_ns).saturating_sub(ledger.ns(Account::Idle));
            ledger.transfer(&[Account::Blocked], Account::Idle, outside_ns);
        }
        ledger.sort_runtimes(worker);
        ledger
    }

    pub fn ns(&self, account: Account) -> u64 {
        self.by_account.get(&account).copied().unwrap_or(0)
    }

    fn add(&mut self, account: Account, ns: u64) {
        add(self.by_account.entry(account).or_default(), ns);
    }

    /// Moves `ns` to `target`, as far as `sources` have that much in their order.
    fn transfer(&mut self, sources: &[Account], target: Account, mut ns: u64) {
        for &source in sources {
            let moved_ns = ns.min(self.ns(source));
            self.by_account.insert(source, self.ns(source) - moved_ns);
            self.add(target, moved_ns);
            ns -= moved_ns;
        }
    }

    /// The flat profile counts OpenMP's lock waits with its barriers, and waits for work with sleep.
    fn sort_thread_waits(&mut self, waits: &ThreadWaits) {
        self.transfer(&[Account::Runtime], Account::Lock, waits.openmp_ns);
        // A wait that never ended lasts beyond the thread's events, for as long as the sampler saw the thread.
        let missing_ns = waits.locks_ns.saturating_sub(self.ns(Account::Lock)).min(waits.unfinished_lock_ns);
        self.transfer(&[Account::Blocked, Account::Preempted, Account::Useful], Account::Lock, missing_ns);
        self.transfer(&[Account::Blocked], Account::Idle, waits.idle_ns);
    }

    /// Takes the waits out of the time in each runtime.
    fn sort_runtimes(&mut self, worker: &ReplayedWorker) {
        use Account::{Blocked, Io, Preempted, Runtime, Tracer, Transfer, Useful};
        self.transfer(&[Transfer], Runtime, worker.starting_ns);
        self.transfer(&[Transfer, Io, Runtime], Account::Unfinished, worker.unfinished_ns);
        // A wait may be in MPI-IO, or hold the pauses between its polls.
        let sources: [(WaitKind, &[Account]); 7] = [
            (WaitKind::OneSided, &[Transfer, Tracer]),
            (WaitKind::Collective, &[Transfer, Io, Tracer, Blocked, Preempted, Useful]),
            (WaitKind::LateReceiver, &[Transfer, Blocked, Tracer, Preempted, Useful]),
            (WaitKind::LateSender, &[Transfer, Blocked, Tracer, Preempted, Useful]),
            (WaitKind::OpenMpBarrier, &[Runtime, Tracer]),
            (WaitKind::OpenMpTasks, &[Runtime, Tracer]),
            (WaitKind::HostWaiting, &[Runtime, Tracer]),
        ];
        for (kind, sources) in sources {
            self.transfer(sources, Account::Wait(kind), worker.waited_ns[kind as usize]);
        }
    }
}

/// Communication that compute hides costs nothing.
fn accounts_of_trainer(times: &Times) -> BTreeMap<Account, u64> {
    let transfer_ns = times.communication_ns - times.overlap_ns - times.exposed_wait_ns;
    BTreeMap::from([
        (Account::Useful, times.compute_ns),
        (Account::Wait(WaitKind::Collective), times.exposed_wait_ns),
        (Account::Transfer, transfer_ns + times.copy_ns),
        (Account::Unfinished, times.unfinished_ns),
        (Account::DataLoading, times.data_loading_ns),
        (Account::Synchronising, times.synchronising_ns),
        (Account::Wait(WaitKind::DeviceStarved), times.launches_ns),
        (Account::Idle, times.latency_ns.saturating_sub(times.stalled_ns)),
        (Account::Unexplained, times.unrecorded_ns + times.stalled_ns),
    ])
}

/// Makes the sum `wanted_ns`. A host's fast clock or threads' brief overlaps make it a little too large. That comes off the
/// time in which nothing ran, and then off the largest accounts.
fn balance(by_account: &mut BTreeMap<Account, u64>, wanted_ns: u64, account_of_rest: Account) {
    let sum_ns = total(by_account.values().copied());
    add(by_account.entry(account_of_rest).or_default(), wanted_ns.saturating_sub(sum_ns));
    let mut excess_ns = sum_ns.saturating_sub(wanted_ns);
    let mut accounts = Vec::from_iter(by_account.iter_mut());
    accounts
        .sort_by_key(|(account, ns)| Reverse((matches!(account, Account::Idle | Account::Preempted), **ns)));
    for (_, ns) in accounts {
        let cut_ns = excess_ns.min(*ns);
        *ns -= cut_ns;
        excess_ns -= cut_ns;
    }
}

fn account_of(kind: TimeKind, is_team_worker: bool) -> Account {
    match kind {
        TimeKind::Unseen if is_team_worker => Account::Idle,
        TimeKind::Compute | TimeKind::Unseen => Account::Useful,
        TimeKind::Mpi => Account::Transfer,
        TimeKind::OpenMp | TimeKind::DeviceApi => Account::Runtime,
        TimeKind::Io => Account::Io,
        TimeKind::Lock => Account::Lock,
        TimeKind::Idle => Account::Blocked,
        TimeKind::Tracer => Account::Tracer,
        TimeKind::Preempted => Account::Preempted,
    }
}

/// Each worker's time.
pub fn ledgers(readers: &Readers, workers: &Workers, replayed: &Replayed) -> Result<Vec<Ledger>, Cancelled> {
    let mut replayed_workers = Vec::new();
    for worker in &workers.all {
        let state = replayed.tracks.get(worker.track);
        let start = replayed.lifetimes[state.index.process].start.filter(|start| start.track == worker.track);
        replayed_workers.push(ReplayedWorker {
            index: state.index,
            waited_ns: state.waited_ns,
            unfinished_ns: state.unfinished_ns,
            starting_ns: start.map_or(0, |start| between(workers.from, start.time)),
            in_teams_ns: state.is_team_worker.then_some(state.in_teams_ns),
            sent: state.sent,
            training: worker.training,
        });
    }
    let times = readers.pass(&WorkerPass {
        workers: replayed_workers.iter().map(|worker| worker.index).collect(),
        from: workers.from,
        to: workers.from.saturating_add_unsigned(workers.elapsed_ns),
        are_trainers: workers.are_trainers(),
    })?;
    let ledger_of = |(worker, time)| Ledger::of(readers.run, worker, time, workers);
    Ok(replayed_workers.iter().zip(&times).map(ledger_of).collect())
}

/// All workers' time.
pub fn sum_up(run: &Run, scope: &Scope, workers: &Workers, ledgers: &[Ledger]) -> Accounting {
    let mut by_account = BTreeMap::new();
    for (&account, &ns) in ledgers.iter().flat_map(|ledger| &ledger.by_account) {
        add(by_account.entry(account).or_default(), ns);
    }
    let mut count = ledgers.len();
    if ledgers.iter().any(|ledger| ledger.shares_lane) {
        count = lanes::count(run, workers, &Vec::from_iter(ledgers.iter().map(|ledger| ledger.index)));
        balance(&mut by_account, workers.elapsed_ns.saturating_mul(count as u64), Account::Idle);
    }
    Accounting {
        workers: count,
        elapsed_ns: workers.elapsed_ns,
        startup_ns: if ledgers.is_empty() { 0 } else { between(scope.from.unwrap_or(0), workers.from) },
        without_processor_ns: total(ledgers.iter().filter_map(|ledger| ledger.without_processor_ns)),
        skipped_ns: workers.skipped_ns,
        is_training: workers.are_trainers(),
        knows_states: ledgers.iter().all(|ledger| ledger.without_processor_ns.is_some()),
        by_account,
    }
}
