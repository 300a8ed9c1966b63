//! Which sample stands for an instant, and which time was spent in the kernel.
//!
//! Both are found on the thread's *running clock*, which counts only its time on a processor. A sample covers the
//! last period on that clock before it was taken. The kernel gives no samples, so a period with none was spent there.

use std::ops::Range;

use trace_core::read::ThreadSamples;
use trace_core::samples::{Sample, StateSlice, StateTimes, Trigger};
use trace_core::{LocalNs, TIME_LIMIT};

/// A sample may be late by a period divided by this, and still be on time.
const JITTER_DIVISOR: u64 = 8;

/// A stretch of the running clock that was spent in the kernel.
struct KernelStretch {
    running: Range<u64>,
    /// The length of all earlier stretches.
    earlier_ns: u64,
}

/// A part of one thread, ready to be asked about any instant in it.
pub(super) struct Coverage {
    period_ns: u64,
    /// Whether the thread's states were recorded. If not, it is taken to run all the time.
    has_states: bool,
    slices: Vec<StateSlice>,
    /// For each slice, the sum of the earlier ones.
    times_before: Vec<StateTimes>,
    samples: Vec<Sample>,
    /// For each sample, the running clock when it was taken.
    running_at: Vec<u64>,
    kernel: Vec<KernelStretch>,
}

/// The sample that stands for a range of time.
pub(super) struct Cover {
    pub sample: Sample,
    /// The share of the range in which the thread runs.
    pub running_share: f64,
}

impl Coverage {
    /// Reads `from..to`, and as much around it as bears on it.
    pub fn read(thread: &ThreadSamples, period_ns: u64, from: LocalNs, to: LocalNs) -> Self {
        let period_ns = period_ns.clamp(1, TIME_LIMIT / 8);
        let margin_ns = 2 * period_ns;
        let has_states = thread.summary.states.total_ns() > 0;
        let mut slices;
        if has_states {
            slices = slices_before(thread, from, margin_ns);
            slices.extend(thread.states(from, to));
            slices.extend(slices_after(thread, to, margin_ns));
        } else {
            let start = from.saturating_sub(margin_ns);
            let times = StateTimes { running_ns: to + margin_ns - start, ..StateTimes::default() };
            slices = vec![StateSlice { start, times }];
        }
        let start = slices.first().map_or(from, |slice| slice.start.min(from));
        let end = slices.last().map_or(to, |slice| slice.end().max(to));
        let mut coverage = Self {
            period_ns,
            has_states,
            times_before: sums_before(&slices),
            slices,
            samples: thread.samples(Trigger::CLOCK, start, end.saturating_add(1)).collect(),
            running_at: Vec::new(),
            kernel: Vec::new(),
        };
        coverage.place_samples();
        coverage.find_kernel_stretches();
        coverage
    }

    /// Reads the running clock at each sample.
    fn place_samples(&mut self) {
        let mut begun = 0;
        for sample in &self.samples {
            while self.slices.get(begun).is_some_and(|slice| slice.start <= sample.time) {
                begun += 1;
            }
            self.running_at.push(self.times_until_in(begun, sample.time).running_ns);
        }
    }

    fn find_kernel_stretches(&mut self) {
        let least_ns = self.period_ns - self.period_ns / JITTER_DIVISOR;
        let running_at_end = self.times_until(LocalNs::MAX).running_ns;
        let mut previous = 0;
        let mut earlier_ns = 0;
        for &running in self.running_at.iter().chain([&running_at_end]) {
            let uncovered = previous..running.saturating_sub(self.period_ns);
            let uncovered_ns = uncovered.end.saturating_sub(uncovered.start);
            if uncovered_ns >= least_ns {
                self.kernel.push(KernelStretch { running: uncovered, earlier_ns });
                earlier_ns += uncovered_ns;
            }
            previous = previous.max(running);
        }
    }

    /// The time in each state from the start of what was read to `time`.
    fn times_until(&self, time: LocalNs) -> StateTimes {
        self.times_until_in(self.slices.partition_point(|slice| slice.start <= time), time)
    }

    /// [`Coverage::times_until`], for a time at which so many slices have begun.
    fn times_until_in(&self, begun: usize, time: LocalNs) -> StateTimes {
        let Some(index) = begun.checked_sub(1) else { return StateTimes::default() };
        let slice = &self.slices[index];
        let mut times = self.times_before[index];
        // Most samples fall into a slice of nothing but running, which needs no division.
        if slice.times.running_ns == slice.times.total_ns() {
            let part_ns = time.saturating_sub(slice.start).min(slice.times.running_ns);
            times.running_ns = times.running_ns.saturating_add(part_ns);
        } else {
            times.add(&slice.clipped(slice.start, time).times);
        }
        times
    }

    /// The time in the kernel before the running clock reads `running`.
    fn kernel_ns_until(&self, running: u64) -> u64 {
        let begun = self.kernel.partition_point(|stretch| stretch.running.start <= running);
        let Some(last) = self.kernel[..begun].last() else { return 0 };
        last.earlier_ns + (running.min(last.running.end) - last.running.start)
    }

    /// The time that `from..to` spends running in user code, running in the kernel, preempted and blocked.
    pub fn times_in(&self, from: LocalNs, to: LocalNs) -> [u64; 4] {
        if !self.has_states {
            return [0; 4];
        }
        let before = self.times_until(from);
        let until = self.times_until(to);
        let running_ns = until.running_ns.saturating_sub(before.running_ns);
        let kernel_ns =
            self.kernel_ns_until(until.running_ns).saturating_sub(self.kernel_ns_until(before.running_ns));
        [
            running_ns.saturating_sub(kernel_ns),
            kernel_ns,
            until.preempted_ns.saturating_sub(before.preempted_ns),
            until.blocked_ns.saturating_sub(before.blocked_ns),
        ]
    }

    /// The sample that covers one instant of the running in `range`, if there is any.
    ///
    /// That instant is as far through the running as `snapshot` is through the range. So it is `snapshot` itself if
    /// the thread runs throughout, and a thread that is often put off its processor still shows what it works on.
    pub fn cover_of(&self, range: Range<LocalNs>, snapshot: LocalNs) -> Option<Cover> {
        let running_before = self.times_until(range.start).running_ns;
        let running_ns = self.times_until(range.end).running_ns.saturating_sub(running_before);
        let range_ns = range.end - range.start;
        let mut running_share = running_ns as f64 / range_ns as f64;
        if running_ns == 0 {
            // A few nanoseconds of a slice of mixed states may round to no running.
            let begun = self.slices.partition_point(|slice| slice.start <= snapshot);
            let slice = self.slices[..begun].last()?;
            if snapshot >= slice.end() || slice.times.running_ns == 0 {
                return None;
            }
            running_share = slice.times.running_ns as f64 / slice.times.total_ns() as f64;
        }
        let offset = u128::from(snapshot - range.start) * u128::from(running_ns) / u128::from(range_ns);
        let running = running_before + offset as u64;

        let next = self.running_at.partition_point(|&at_sample| at_sample <= running);
        let running_at_next = *self.running_at.get(next)?;
        let running_at_previous = self.running_at[..next].last().copied().unwrap_or(0);
        let interval_ns = running_at_next.saturating_sub(running_at_previous);
        let is_on_time = interval_ns <= self.period_ns + self.period_ns / JITTER_DIVISOR;
        let is_covered = is_on_time || running_at_next.saturating_sub(running) <= self.period_ns;
        is_covered.then_some(Cover { sample: self.samples[next], running_share })
    }
}

/// The slices that end at `time`, and hold at least so much running unless the thread has no more.
fn slices_before(thread: &ThreadSamples, time: LocalNs, running_ns: u64) -> Vec<StateSlice> {
    let start_at = |reach_ns: u64| time.saturating_sub(reach_ns);
    let reach_ns = least_reach(running_ns, |reach_ns| {
        let from = start_at(reach_ns);
        from <= thread.summary.start || thread.state_times(from, time).running_ns >= running_ns
    });
    thread.states(start_at(reach_ns), time).collect()
}

/// The slices that begin at `time`, and hold at least so much running unless the thread has no more.
fn slices_after(thread: &ThreadSamples, time: LocalNs, running_ns: u64) -> Vec<StateSlice> {
    let end_at = |reach_ns: u64| time.saturating_add(reach_ns);
    let reach_ns = least_reach(running_ns, |reach_ns| {
        let to = end_at(reach_ns);
        to >= thread.summary.end || thread.state_times(time, to).running_ns >= running_ns
    });
    thread.states(time, end_at(reach_ns)).collect()
}

/// The first of a growing series of distances that is enough. The longest possible one must be.
fn least_reach(shortest_ns: u64, is_enough: impl Fn(u64) -> bool) -> u64 {
    let mut reach_ns = shortest_ns;
    while !is_enough(reach_ns) {
        reach_ns = reach_ns.saturating_mul(4);
    }
    reach_ns
}

fn sums_before(slices: &[StateSlice]) -> Vec<StateTimes> {
    let mut sum = StateTimes::default();
    let mut sums = Vec::with_capacity(slices.len());
    for slice in slices {
        sums.push(sum);
        sum.add(&slice.times);
    }
    sums
}
