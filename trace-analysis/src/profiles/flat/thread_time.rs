//! All of some threads' time, by kind.

use serde::{Deserialize, Serialize};
use trace_core::samples::StateTimes;
use trace_core::{Category, Meaning};

use crate::base::sums::{add, total};

/// What a thread does at one instant. The innermost span decides if it is a runtime's, and else the thread's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TimeKind {
    /// Running outside any runtime's call. Where the state is unknown, in one of the program's own regions.
    Compute,
    /// In an MPI call that is not for files.
    Mpi,
    /// In a barrier or another wait of OpenMP's. The body of a parallel region is the program's own.
    OpenMp,
    /// In a call into a device's runtime.
    DeviceApi,
    /// In a call that works on a file.
    Io,
    /// In a wait for a lock that is not OpenMP's.
    Lock,
    /// Waiting for work, or blocked outside any runtime's call.
    Idle,
    /// Held up by rtrace.
    Tracer,
    /// Ready to run outside any runtime's call, while another thread has the processor.
    Preempted,
    /// In no region and in an unknown state, or in a gap.
    Unseen,
}

impl TimeKind {
    /// Every kind, each at the index that `kind as usize` gives.
    pub const ALL: [Self; 10] = [
        Self::Compute,
        Self::Mpi,
        Self::OpenMp,
        Self::DeviceApi,
        Self::Io,
        Self::Lock,
        Self::Idle,
        Self::Tracer,
        Self::Preempted,
        Self::Unseen,
    ];

    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Mpi => "mpi",
            Self::OpenMp => "openmp",
            Self::DeviceApi => "device_api",
            Self::Io => "io",
            Self::Lock => "lock",
            Self::Idle => "idle",
            Self::Tracer => "tracer",
            Self::Preempted => "preempted",
            Self::Unseen => "unseen",
        }
    }

    /// The kind of a region's exclusive time. The program's own regions give [`TimeKind::Compute`].
    pub(super) fn of_region(meaning: Meaning) -> Self {
        match meaning.category() {
            Category::Mpi => Self::Mpi,
            Category::OpenMp => Self::OpenMp,
            Category::DeviceApi => Self::DeviceApi,
            Category::Io => Self::Io,
            Category::Tracer => Self::Tracer,
            Category::Lock => Self::Lock,
            Category::Idle => Self::Idle,
            Category::User | Category::Kernel | Category::Copy => Self::Compute,
        }
    }
}

/// A time for each [`TimeKind`], at that kind's index.
pub(super) type NsByKind = [u64; TimeKind::ALL.len()];

/// Where some threads' time went. Each nanosecond of each thread's life is of one kind. Sums saturate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadTime {
    by_kind: NsByKind,
    /// The part of [`TimeKind::Idle`] that is the sleep of [dormant](trace_core::read::Process::is_dormant) threads.
    pub dormant_ns: u64,
    /// How many threads have any time, dormant ones included.
    pub threads: u64,
    /// How many of `threads` are dormant.
    pub dormant_threads: u64,
    /// How many of `threads` the sampler followed.
    pub sampled_threads: u64,
    /// Whether this includes time that the flight recorder has let go. Computing, idle and preempted time are then lower bounds.
    pub has_let_go: bool,
    /// The time of brief calls on files that have no spans, until it is moved to [`TimeKind::Io`].
    pub(super) counted_io_ns: u64,
}

impl ThreadTime {
    /// The time of one kind.
    pub fn ns(&self, kind: TimeKind) -> u64 {
        self.by_kind[kind as usize]
    }

    /// The time of one kind, without the sleep of dormant threads.
    pub fn awake_ns_of(&self, kind: TimeKind) -> u64 {
        let left_out = if kind == TimeKind::Idle { self.dormant_ns } else { 0 };
        self.ns(kind).saturating_sub(left_out)
    }

    /// All thread time.
    pub fn total_ns(&self) -> u64 {
        total(self.by_kind)
    }

    /// All thread time but the sleep of dormant threads. Every share in a profile is of this.
    pub fn awake_ns(&self) -> u64 {
        total(TimeKind::ALL.map(|kind| self.awake_ns_of(kind)))
    }

    /// `ns` as a part of [`ThreadTime::awake_ns`].
    pub fn share(&self, ns: u64) -> f64 {
        ns as f64 / self.awake_ns().max(1) as f64
    }

    pub(super) fn add(&mut self, kind: TimeKind, ns: u64) {
        add(&mut self.by_kind[kind as usize], ns);
    }

    /// Adds time that is in no runtime's call, and whose states are known.
    pub(super) fn add_states(&mut self, states: StateTimes) {
        self.add(TimeKind::Compute, states.running_ns);
        self.add(TimeKind::Preempted, states.preempted_ns);
        self.add(TimeKind::Idle, states.blocked_ns);
    }

    /// Gives one thread's brief calls on files their kind. Having no spans, they have counted as its own work so far.
    pub(super) fn move_counted_io(&mut self) {
        let mut left_ns = std::mem::take(&mut self.counted_io_ns);
        for kind in [TimeKind::Compute, TimeKind::Unseen] {
            left_ns -= self.move_ns(left_ns, kind, TimeKind::Io);
        }
    }

    /// Moves `ns` from one kind to another, or all that the first has, and returns how much that was.
    pub(super) fn move_ns(&mut self, ns: u64, from: TimeKind, to: TimeKind) -> u64 {
        let moved_ns = ns.min(self.ns(from));
        self.by_kind[from as usize] -= moved_ns;
        self.add(to, moved_ns);
        moved_ns
    }

    /// Takes this time as a dormant thread's, which is taken to have slept through any pause too.
    pub(super) fn mark_dormant(&mut self) {
        let unseen_ns = std::mem::take(&mut self.by_kind[TimeKind::Unseen as usize]);
        self.add(TimeKind::Idle, unseen_ns);
        self.dormant_ns = self.ns(TimeKind::Idle);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for kind in TimeKind::ALL {
            self.add(kind, other.ns(kind));
        }
        add(&mut self.dormant_ns, other.dormant_ns);
        add(&mut self.counted_io_ns, other.counted_io_ns);
        add(&mut self.threads, other.threads);
        add(&mut self.dormant_threads, other.dormant_threads);
        add(&mut self.sampled_threads, other.sampled_threads);
        self.has_let_go |= other.has_let_go;
    }
}
