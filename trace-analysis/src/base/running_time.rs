//! What threads' time on a processor is made of. The kernel gives no samples, so its time is what the samples leave.

use serde::{Deserialize, Serialize};
use trace_core::read::ThreadSamples;
use trace_core::samples::StateTimes;

use super::scope::Window;
use super::sums::{add, scaled};

/// The running time of some threads. Merge all of them before asking for the kernel's part: the system swaps sample
/// clocks between the threads of a process, so one thread's excess is another's lack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunningTime {
    /// The exact time on a processor.
    pub running_ns: u64,
    /// The exact time that the threads waited for a processor.
    pub preempted_ns: u64,
    /// The time that the samples stand for.
    sampled_ns: u64,
    /// The time that no sample could fall into.
    unsampled_ns: u64,
}

impl RunningTime {
    /// The running time of `thread` in `window`, where its samples stand for `sampled_ns`.
    pub fn of(thread: &ThreadSamples, window: Window, sampled_ns: u64) -> Self {
        Self::of_states(thread, thread.state_times(window.from, window.to), sampled_ns)
    }

    /// The running time of a part of `thread` that has these `states`, and whose samples stand for `sampled_ns`.
    pub fn of_states(thread: &ThreadSamples, states: StateTimes, sampled_ns: u64) -> Self {
        let summary = &thread.summary;
        let StateTimes { running_ns, preempted_ns, .. } = states;
        // The time that no sample could fall into has no place, so a window gets its share.
        let unsampled_ns = scaled(summary.thread.unsampled_ns, running_ns, summary.states.running_ns);
        Self { running_ns, preempted_ns, sampled_ns, unsampled_ns }
    }

    pub fn merge(&mut self, other: Self) {
        add(&mut self.running_ns, other.running_ns);
        add(&mut self.preempted_ns, other.preempted_ns);
        add(&mut self.sampled_ns, other.sampled_ns);
        add(&mut self.unsampled_ns, other.unsampled_ns);
    }

    /// The time that was too brief to sample, as far as the samples leave room for it.
    pub fn unsampled_ns(&self) -> u64 {
        self.unsampled_ns.min(self.running_ns.saturating_sub(self.sampled_ns))
    }

    /// The estimate of the time in the kernel.
    pub fn kernel_ns(&self) -> u64 {
        self.running_ns.saturating_sub(self.sampled_ns) - self.unsampled_ns()
    }
}
