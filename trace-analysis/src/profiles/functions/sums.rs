//! Adding up the samples of all processes, on all cores.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use trace_core::read::{Function, FunctionId, ProcessSamples, Stacks, ThreadSamples};
use trace_core::samples::{Helpers, PathId, SampledCounter, Trigger};

use super::result::{Counted, CounterTotal, FunctionProfile, SampledFunction, SampledLine};
use crate::base::running_time::RunningTime;
use crate::base::samples::{count_by_path, sum_helpers};
use crate::base::scope::ScopedProcess;
use crate::base::sums::add;

/// The name of the row for the time in the kernel.
const KERNEL: &str = "[kernel]";
/// The name of the row for the running time that was too brief to sample.
const UNSAMPLED: &str = "[unsampled]";

/// The times of one function or line.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Times {
    samples: u64,
    self_ns: u64,
    total_ns: u64,
}

impl Times {
    fn merge(&mut self, other: Self) {
        add(&mut self.samples, other.samples);
        add(&mut self.self_ns, other.self_ns);
        add(&mut self.total_ns, other.total_ns);
    }
}

/// A [`SampledFunction`] in the making.
#[derive(Default, Serialize, Deserialize)]
struct FunctionTally {
    times: Times,
    /// Whether any stack has the function as a real call.
    is_called: bool,
    /// By the counter's name.
    counts: BTreeMap<String, Counted>,
    /// By file and line.
    lines: BTreeMap<(Arc<str>, u32), Times>,
}

impl FunctionTally {
    fn merge(&mut self, other: Self) {
        self.times.merge(other.times);
        self.is_called |= other.is_called;
        for (name, counted) in other.counts {
            self.counts.entry(name).or_default().add(counted);
        }
        for (place, times) in other.lines {
            self.lines.entry(place).or_default().merge(times);
        }
    }
}

/// One process's tallies, while its functions still go by their ids.
type TalliesById = FxHashMap<FunctionId, FunctionTally>;

/// The samples of one process that count.
#[derive(Clone, Copy)]
struct SampleSource<'a> {
    scoped: &'a ScopedProcess<'a>,
    /// Whether those that have been let go count too.
    with_totals: bool,
}

impl<'a> SampleSource<'a> {
    fn threads(self) -> impl Iterator<Item = &'a ThreadSamples> {
        self.scoped.process.tracks.iter().filter_map(|track| track.sampled.as_ref())
    }

    /// Adds the samples that `trigger` took of `thread` to `by_path`, and returns how many they are.
    fn count_by_path(
        self,
        thread: &ThreadSamples,
        trigger: Trigger,
        by_path: &mut FxHashMap<PathId, u64>,
    ) -> u64 {
        let mut count = count_by_path(thread, trigger, self.scoped.window, by_path);
        if self.with_totals {
            for let_go in thread.let_go_counts().filter(|let_go| let_go.trigger == trigger) {
                add(by_path.entry(let_go.path).or_default(), let_go.count);
                add(&mut count, let_go.count);
            }
        }
        count
    }

    fn running_time(self, thread: &ThreadSamples, sampled_ns: u64) -> RunningTime {
        if self.with_totals {
            RunningTime::of_states(thread, thread.summary.states, sampled_ns)
        } else {
            RunningTime::of(thread, self.scoped.window, sampled_ns)
        }
    }
}

/// The sampled profile of some processes, in a form that can be merged with that of others.
#[derive(Default, Serialize, Deserialize)]
pub struct FunctionSums {
    functions: BTreeMap<Function, FunctionTally>,
    counters: BTreeMap<String, Counted>,
    running: RunningTime,
    period_ns: u64,
    samples: u64,
    cut_stacks: u64,
    helpers: Vec<Helpers>,
}

impl FunctionSums {
    /// With `with_totals`, what has no place in time counts too: the samples that have been let go, and the processes that
    /// were only counted.
    pub fn of(processes: &[ScopedProcess], with_totals: bool) -> Self {
        let merged = |mut sums: Self, more| {
            sums.merge(more);
            sums
        };
        let of_process = |scoped| Self::of_process(scoped, with_totals);
        let mut sums = processes.par_iter().map(of_process).reduce(Self::default, merged);
        if with_totals {
            sums.helpers = sum_helpers(processes.iter().flat_map(|scoped| &scoped.process.helpers));
        }
        sums
    }

    fn of_process(scoped: &ScopedProcess, with_totals: bool) -> Self {
        let mut sums = Self::default();
        let Some(samples) = &scoped.process.samples else { return sums };
        let stacks = samples.read_stacks();
        let mut tallies = TalliesById::default();
        let source = SampleSource { scoped, with_totals };
        sums.add_clock_samples(source, samples, &stacks, &mut tallies);
        for (index, counter) in samples.sampling.counters.iter().enumerate() {
            sums.add_counter_samples(source, Trigger::counter(index), counter, &stacks, &mut tallies);
        }
        for (id, tally) in tallies {
            sums.functions.entry(stacks.function(id).clone()).or_default().merge(tally);
        }
        sums
    }

    fn add_clock_samples(
        &mut self,
        source: SampleSource,
        samples: &ProcessSamples,
        stacks: &Stacks,
        tallies: &mut TalliesById,
    ) {
        self.period_ns = samples.sampling.period_ns;
        let mut by_path = FxHashMap::default();
        for thread in source.threads() {
            let count = source.count_by_path(thread, Trigger::CLOCK, &mut by_path);
            add(&mut self.samples, count);
            self.running.merge(source.running_time(thread, count.saturating_mul(self.period_ns)));
        }
        for (path, count) in by_path {
            self.add_stack(stacks, path, count, tallies);
        }
    }

    /// Adds `count` samples of the clock that have one path.
    fn add_stack(&mut self, stacks: &Stacks, path: PathId, count: u64, tallies: &mut TalliesById) {
        let ns = count.saturating_mul(self.period_ns);
        let of_caller = Times { samples: 0, self_ns: 0, total_ns: ns };
        let of_innermost = Times { samples: count, self_ns: ns, total_ns: ns };
        let frames = stacks.frames(path);
        let mut met_functions = FxHashSet::default();
        let mut met_lines = FxHashSet::default();
        for (level, frame) in frames.iter().rev().enumerate() {
            if frame.function == FunctionId::CUT {
                add(&mut self.cut_stacks, count);
                continue;
            }
            let times = if level == 0 { of_innermost } else { of_caller };
            let tally = tallies.entry(frame.function).or_default();
            tally.is_called |= !frame.is_inlined;
            if met_functions.insert(frame.function) {
                tally.times.merge(times);
            }
            let file = if frame.line == 0 { Arc::default() } else { frame.file.clone() };
            if frame.function != FunctionId::LOST
                && met_lines.insert((frame.function, file.clone(), frame.line))
            {
                tally.lines.entry((file, frame.line)).or_default().merge(times);
            }
        }
    }

    fn add_counter_samples(
        &mut self,
        source: SampleSource,
        trigger: Trigger,
        counter: &SampledCounter,
        stacks: &Stacks,
        tallies: &mut TalliesById,
    ) {
        let mut by_path = FxHashMap::default();
        for thread in source.threads() {
            source.count_by_path(thread, trigger, &mut by_path);
        }
        let of_all = self.counters.entry(counter.name.clone()).or_default();
        for (path, samples) in by_path {
            let Some(innermost) = stacks.frames(path).pop() else { continue };
            let counted = Counted { samples, count: samples.saturating_mul(counter.period) };
            of_all.add(counted);
            let tally = tallies.entry(innermost.function).or_default();
            tally.is_called |= !innermost.is_inlined;
            tally.counts.entry(counter.name.clone()).or_default().add(counted);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (function, tally) in other.functions {
            self.functions.entry(function).or_default().merge(tally);
        }
        for (name, counted) in other.counters {
            self.counters.entry(name).or_default().add(counted);
        }
        self.running.merge(other.running);
        self.period_ns = self.period_ns.max(other.period_ns);
        add(&mut self.samples, other.samples);
        add(&mut self.cut_stacks, other.cut_stacks);
        self.helpers = sum_helpers(self.helpers.iter().chain(&other.helpers));
    }

    pub fn into_profile(mut self) -> FunctionProfile {
        self.add_row_without_samples(KERNEL, self.running.kernel_ns());
        self.add_row_without_samples(UNSAMPLED, self.running.unsampled_ns());

        let mut functions = Vec::new();
        let mut lines = Vec::new();
        for (function, tally) in self.functions {
            for ((file, line), Times { samples, self_ns, total_ns }) in tally.lines {
                lines.push(SampledLine {
                    function: function.clone(),
                    file,
                    line,
                    samples,
                    self_ns,
                    total_ns,
                });
            }
            let Times { samples, self_ns, total_ns } = tally.times;
            let count_of = |name| tally.counts.get(name).copied().unwrap_or_default();
            let counts = self.counters.keys().map(count_of).collect();
            let is_inlined = !tally.is_called;
            functions.push(SampledFunction { function, is_inlined, samples, self_ns, total_ns, counts });
        }
        functions.sort_by_key(|row| Reverse((row.self_ns, row.total_ns)));
        lines.sort_by_key(|row| Reverse((row.self_ns, row.total_ns)));
        FunctionProfile {
            functions,
            lines,
            counters: self
                .counters
                .into_iter()
                .map(|(name, counted)| CounterTotal { name, counted })
                .collect(),
            period_ns: self.period_ns,
            samples: self.samples,
            cut_stacks: self.cut_stacks,
            running_ns: self.running.running_ns,
            preempted_ns: self.running.preempted_ns,
            helpers: self.helpers,
        }
    }

    fn add_row_without_samples(&mut self, name: &str, ns: u64) {
        if ns == 0 {
            return;
        }
        let tally = self.functions.entry(Function { name: name.into(), ..Function::default() }).or_default();
        tally.is_called = true;
        tally.times.merge(Times { samples: 0, self_ns: ns, total_ns: ns });
    }
}
