//! All of the workers' time, by what it went to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::kind::WaitKind;
use crate::base::sums::total;

/// What some of a worker's time went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Account {
    /// Running the program's own code. Where the states are unknown, any time outside the runtimes' calls.
    Useful,
    /// A wait for another rank, thread or device.
    Wait(WaitKind),
    /// The rest of MPI's calls: moving data, and any wait that the trace does not show. For a trainer, the rest of
    /// the communication and copies that no compute hides.
    Transfer,
    /// A trainer waits for its next batch of data.
    DataLoading,
    /// A trainer's device is idle, since the host has waited for it to run dry.
    Synchronising,
    /// Calls on files.
    Io,
    /// Waits for a lock, a critical section or a barrier of the C library's.
    Lock,
    /// The rest of OpenMP's and the devices' runtimes, and the end of `MPI_Init` on the ranks that leave it late.
    Runtime,
    /// Without work: outside parallel regions, waiting for work, not yet started or already ended. For a trainer's
    /// device, between a launch and its work.
    Idle,
    /// Asleep, or in a call that is not recorded.
    Blocked,
    /// Ready to run the program's own code, while another thread has the processor.
    Preempted,
    /// Held up by rtrace.
    Tracer,
    /// In a call that never returned.
    Unfinished,
    /// Before or after all that is known of a rank.
    Unexplained,
}

impl Account {
    /// Every account, in the order of the JSON.
    pub const ALL: [Self; 21] = [
        Self::Useful,
        Self::Wait(WaitKind::LateSender),
        Self::Wait(WaitKind::LateReceiver),
        Self::Wait(WaitKind::Collective),
        Self::Wait(WaitKind::OneSided),
        Self::Wait(WaitKind::OpenMpBarrier),
        Self::Wait(WaitKind::OpenMpTasks),
        Self::Wait(WaitKind::HostWaiting),
        Self::Transfer,
        Self::Io,
        Self::Lock,
        Self::Runtime,
        Self::Idle,
        Self::Blocked,
        Self::Preempted,
        Self::Tracer,
        Self::Unfinished,
        Self::Unexplained,
        Self::Wait(WaitKind::DeviceStarved),
        Self::DataLoading,
        Self::Synchronising,
    ];

    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Useful => "useful",
            Self::Wait(kind) => kind.label(),
            Self::Transfer => "transfer",
            Self::DataLoading => "data_loading",
            Self::Synchronising => "synchronising",
            Self::Io => "io",
            Self::Lock => "lock",
            Self::Runtime => "runtime",
            Self::Idle => "idle",
            Self::Blocked => "blocked",
            Self::Preempted => "preempted",
            Self::Tracer => "tracer",
            Self::Unfinished => "unfinished",
            Self::Unexplained => "unexplained",
        }
    }
}

/// The workers' time. The accounts sum to exactly `workers` times `elapsed_ns`, unless that saturates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accounting {
    /// How many workers there are.
    pub workers: usize,
    /// See [`super::Efficiency::elapsed_ns`].
    pub elapsed_ns: u64,
    /// The part of the scope that comes before the elapsed time. It is in no account.
    pub startup_ns: u64,
    /// The time between the cycles of a profiler's schedule. It is in no account either.
    pub skipped_ns: u64,
    /// The workers' time without a processor, whatever account that is in.
    pub without_processor_ns: u64,
    /// Whether the states of all workers are known. Otherwise their sleep and preemption count as useful.
    pub knows_states: bool,
    /// Whether the workers are a training job's devices, or its main threads.
    pub is_training: bool,
    pub(super) by_account: BTreeMap<Account, u64>,
}

impl Accounting {
    /// The time in one account.
    pub fn ns(&self, account: Account) -> u64 {
        self.by_account.get(&account).copied().unwrap_or(0)
    }

    /// The time in all accounts.
    pub fn total_ns(&self) -> u64 {
        total(self.by_account.values().copied())
    }

    /// The time that is neither useful nor the program's own sleep.
    pub fn lost_ns(&self) -> u64 {
        self.total_ns().saturating_sub(self.ns(Account::Useful)).saturating_sub(self.ns(Account::Blocked))
    }

    /// Whether the workers lose no more than a tenth of their time.
    pub fn is_well(&self) -> bool {
        self.lost_ns() <= self.total_ns() / 10
    }

    /// `ns` as a part of all the time.
    pub fn share(&self, ns: u64) -> f64 {
        ns as f64 / self.total_ns().max(1) as f64
    }
}
