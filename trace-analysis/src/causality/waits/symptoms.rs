//! The findings that need no wait.

use serde::{Deserialize, Serialize};

use super::binding::Binding;
use super::findings::{CauseState, HotCode};
use super::kind::WaitKind;
use crate::base::Ranks;
use crate::profiles::FileUse;

/// A loss that is no wait for a late rank, thread or device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symptom {
    /// What is wrong.
    pub kind: SymptomKind,
    /// The workers' time in it.
    pub lost_ns: u64,
    /// `lost_ns` as a part of all the workers' time.
    pub share: f64,
    /// The rank that has most of it, or for uneven work the busiest.
    pub rank: u32,
    /// An estimate of how much shorter the run would be without it.
    pub gain_ns: u64,
}

/// What a [`Symptom`] is, with what is known of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each field is what its name says")]
pub enum SymptomKind {
    /// Some ranks, or the threads of one, wait for each other in a circle.
    Deadlock { ranks: Ranks },
    /// Calls never returned.
    Hang,
    /// The workers waited for processors. On average, so many of them ran, and so many wanted to.
    NoProcessor { running: f64, runnable: f64, binding: Option<Binding> },
    /// The workers waited for locks, and longest for this one.
    Lock { name: String },
    /// The workers waited for each other at barriers of the C library's, and longest at this one.
    Barrier { name: String },
    /// A main thread waited for threads that are no workers. They may have queued for this lock.
    OtherThreads { lock: Option<String> },
    /// The workers used files, and longest this one. It may have a flood of small calls, or be one rank's work of several.
    Io { file: Box<FileUse>, is_flood: bool, is_funnelled: bool },
    /// MPI's time beyond its waits, in a flood of small messages.
    SmallMessages { messages: u64, mean_bytes: u64 },
    /// MPI's time beyond its waits, of which the busiest rank has little. That rank works so many times as long as the mean.
    UnevenWork { times_mean: f64 },
    /// MPI's time beyond its waits, otherwise.
    Transfer,
    /// Trainers' communication and copies that no compute hides, beyond the waits.
    ExposedTransfer,
    /// Trainers' communication whose partners the run lacks. This rank has the least of it, by far, and may be the one that
    /// the others wait for.
    UnmatchedCommunication { suspect: Option<u32> },
    /// Trainers' time outside their recordings, and long gaps before work that is launched already.
    UnseenTraining,
    /// Trainers wait for their data.
    DataLoading,
    /// Devices are idle after their hosts have waited for them.
    Synchronising,
    /// Devices are idle between pieces of work that are launched already.
    KernelGaps,
    /// The waits of this kind that no rank causes enough of for a finding.
    SmallWaits(WaitKind),
    /// Teams' threads were idle outside parallel regions.
    Serial,
    /// Other threads had no work.
    Idle,
    /// The runtimes' other calls.
    Runtime,
    /// rtrace's own work.
    Tracer,
    /// Time that the trace does not cover.
    Unexplained,
    /// Little is lost, and this function takes most.
    HotFunction(HotCode),
}

impl SymptomKind {
    /// The name used in JSON and in tables.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Deadlock { .. } => "deadlock",
            Self::Hang => "hang",
            Self::NoProcessor { binding: Some(binding), .. } if binding.is_crowded() => "oversubscribed",
            Self::NoProcessor { .. } => "no_processor",
            Self::Lock { .. } => "lock",
            Self::Barrier { .. } => "thread_barrier",
            Self::OtherThreads { .. } => "other_threads",
            Self::Io { is_flood: true, .. } => "small_io",
            Self::Io { is_funnelled: true, .. } => "funnelled_io",
            Self::Io { .. } => "io",
            Self::SmallMessages { .. } => "small_messages",
            Self::UnevenWork { .. } => "uneven_work",
            Self::Transfer | Self::ExposedTransfer => "transfer",
            Self::UnmatchedCommunication { .. } => "unmatched_communication",
            Self::DataLoading => "data_loading",
            Self::Synchronising => "synchronising",
            Self::KernelGaps => "kernel_gaps",
            Self::SmallWaits(_) => "small_waits",
            Self::Serial => "serial",
            Self::Idle => "idle",
            Self::Runtime => "runtime",
            Self::Tracer => "tracer",
            Self::Unexplained | Self::UnseenTraining => "unexplained",
            Self::HotFunction(_) => "hot_function",
        }
    }

    /// The lock, the file or the function, if the symptom has one.
    pub fn subject(&self) -> Option<&String> {
        match self {
            Self::Lock { name } | Self::Barrier { name } => Some(name),
            Self::OtherThreads { lock } => lock.as_ref(),
            Self::Io { file, .. } => Some(&file.path),
            Self::HotFunction(code) => Some(&code.function),
            _ => None,
        }
    }

    /// What the workers were doing meanwhile, where that is one thing.
    pub fn state(&self) -> Option<CauseState> {
        match self {
            Self::NoProcessor { .. } => Some(CauseState::Preempted),
            Self::Lock { .. } => Some(CauseState::Blocked),
            Self::Io { .. } => Some(CauseState::Io),
            Self::HotFunction(_) => Some(CauseState::Computing),
            _ => None,
        }
    }

    /// Whether the symptom distorts all other figures, and so comes before any other finding.
    pub fn comes_first(&self) -> bool {
        matches!(self, Self::Deadlock { .. } | Self::Hang)
    }
}
