//! What the sampler records: call-stack samples, and the states of threads.

use std::sync::Arc;

use super::time::LocalNs;

/// The mark that a process leaves when it pauses its recording.
pub const PAUSE_MARK: &str = "rtrace: pause";
/// The mark that a process leaves when it ends a pause.
pub const RESUME_MARK: &str = "rtrace: resume";
/// The [`SampledThread::id`] of a process's main thread.
pub const MAIN_THREAD: u32 = 1;

/// How a process was sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Sampling {
    /// The time in user code that one sample of the clock stands for.
    pub period_ns: u64,
    /// Whether the samples are still in the sampler's own file, apart from the process's events.
    pub is_provisional: bool,
    /// Whether the options had the process start paused. Only provisional samples cover pauses.
    pub starts_paused: bool,
    /// The counters that were sampled beside the clock.
    pub counters: Vec<SampledCounter>,
}

/// A hardware or software counter that takes a sample each time that it has counted so far.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct SampledCounter {
    /// perf's name for the counter.
    pub name: String,
    /// The count that one sample stands for.
    pub period: u64,
}

/// What sets a sample off: the clock, or a counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Trigger(pub u32);

impl Trigger {
    /// The thread's time on a processor. Only these samples have whole stacks.
    pub const CLOCK: Self = Self(0);

    /// The counter with this index in [`Sampling::counters`].
    pub fn counter(index: usize) -> Self {
        Self(index as u32 + 1)
    }
}

/// A thread that the sampler has followed. A later definition replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct SampledThread {
    /// The id by which samples and states refer to the thread. It is no track's id.
    pub id: u32,
    /// The system's id for the thread, as the thread itself sees it.
    pub system_id: u64,
    /// Running time that no sample could fall into. A thread's clock starts afresh on each processor, so on each the
    /// last part of a period is left over.
    pub unsampled_ns: u64,
    /// The thread's name, as users see it.
    pub name: String,
    /// The processors that the thread was last seen to be bound to, in order, or none if that is unknown.
    pub allowed_cpus: Vec<u32>,
}

/// The processes of one program that were only counted, since they were too slight to show. These add up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Helpers {
    /// How many processes there were.
    pub processes: u64,
    /// Their time on a processor.
    pub running_ns: u64,
    /// The program's name.
    pub program: String,
}

/// A sampled call stack, within one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct PathId(pub u32);

impl PathId {
    /// The caller of a whole stack's outermost frame.
    pub const ROOT: Self = Self(0);
    /// The caller of the outermost frame that was found, in a stack that was not unwound to its root.
    pub const CUT: Self = Self(1);
    /// The path of a sample that was lost.
    pub const LOST: Self = Self(2);
    /// The first path that is a [`PathStep`].
    pub const FIRST: Self = Self(3);
}

/// A place in the code, by its index among the process's [`CodeAddress`]es.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AddressId(pub u32);

/// A path, as the path of its caller and one more frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PathStep {
    /// The path without its innermost frame.
    pub caller: PathId,
    /// Where the innermost frame is.
    pub address: AddressId,
}

/// A byte of an instruction: the one that was running, or the call that a frame is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeAddress {
    /// An index among the process's [`Binary`]s.
    pub binary: u32,
    /// The address in the binary's own tables, as `addr2line` takes it.
    pub address: u64,
}

/// An executable or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Binary {
    /// Where the file was. Code that has no file has a name in square brackets.
    pub path: String,
    /// What tells this build from others: its build id in hexadecimal, or else its size and date as `SIZE-SECONDS`.
    pub id: String,
}

/// A function that an address is in, and the line there. An address in inlined code has several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    /// The function's name, as users see it.
    pub function: Arc<str>,
    /// The source file in which the function begins, or nothing.
    pub function_file: Arc<str>,
    /// The source file of the line, or nothing.
    pub file: Arc<str>,
    /// The line, or 0.
    pub line: u32,
}

/// One thread's call stack at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// When the sample was taken, which is at the end of the period that it stands for.
    pub time: LocalNs,
    /// The stack.
    pub path: PathId,
}

/// How long a thread was in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct StateTimes {
    /// On a processor, in user code or in the kernel.
    pub running_ns: u64,
    /// Ready to run, while another thread had the processor.
    pub preempted_ns: u64,
    /// Asleep, or waiting for something other than a processor.
    pub blocked_ns: u64,
}

impl StateTimes {
    /// The time in all three states.
    pub fn total_ns(&self) -> u64 {
        self.running_ns.saturating_add(self.preempted_ns).saturating_add(self.blocked_ns)
    }

    /// Adds other times. Sums saturate.
    pub fn add(&mut self, more: &Self) {
        self.running_ns = self.running_ns.saturating_add(more.running_ns);
        self.preempted_ns = self.preempted_ns.saturating_add(more.preempted_ns);
        self.blocked_ns = self.blocked_ns.saturating_add(more.blocked_ns);
    }
}

/// A piece of a thread's life. It is in one state, or sums up changes of state that were too quick to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateSlice {
    /// When the slice begins.
    pub start: LocalNs,
    /// The time in each state. Together they fill the slice.
    pub times: StateTimes,
}

impl StateSlice {
    /// When the slice ends.
    pub fn end(&self) -> LocalNs {
        self.start.saturating_add(self.times.total_ns())
    }

    /// The part of the slice that is in `from..to`. A slice of several states has them in proportion there.
    ///
    /// The parts on both sides of any instant add up to exactly the whole.
    pub fn clipped(&self, from: LocalNs, to: LocalNs) -> Self {
        let start = from.clamp(self.start, self.end());
        let end = to.clamp(start, self.end());
        if start == self.start && end == self.end() {
            return *self;
        }
        let before = self.times_in_first(start - self.start);
        let until = self.times_in_first(end - self.start);
        let times = StateTimes {
            running_ns: until.running_ns - before.running_ns,
            preempted_ns: until.preempted_ns - before.preempted_ns,
            blocked_ns: until.blocked_ns - before.blocked_ns,
        };
        Self { start, times }
    }

    /// The slice moved to `start..end`, with its states in the same proportion. The slice must not be empty.
    pub fn stretched(&self, start: LocalNs, end: LocalNs) -> Self {
        Self { start, times: self.times_in_first(end.saturating_sub(start)) }
    }

    /// The times in the slice's first `ns`. None of them falls as `ns` grows.
    fn times_in_first(&self, ns: u64) -> StateTimes {
        let share = |ns: u64, part: u64, whole: u64| {
            (u128::from(ns) * u128::from(part)).checked_div(u128::from(whole)).unwrap_or(0) as u64
        };
        let total_ns = self.times.total_ns();
        let running_ns = share(ns, self.times.running_ns, total_ns);
        let waiting_ns = ns - running_ns;
        let preempted_ns = share(waiting_ns, self.times.preempted_ns, total_ns - self.times.running_ns);
        StateTimes { running_ns, preempted_ns, blocked_ns: waiting_ns - preempted_ns }
    }
}
