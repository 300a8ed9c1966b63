//! The figures of sampled functions and lines, and how far they can be trusted.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trace_core::read::Function;
use trace_core::samples::Helpers;

use crate::base::sums::add;

/// A figure that rests on fewer samples than this has too few: its error is about as large as the figure.
pub const FEW_SAMPLES: u64 = 10;
/// A ratio of two counters needs this many samples of each, which puts it within about 30%.
const MIN_SAMPLES_FOR_RATIO: u64 = 100;
/// perf's names for the counters of which instructions per cycle are made.
const CYCLES: [&str; 2] = ["cycles", "cpu-cycles"];
const INSTRUCTIONS: [&str; 1] = ["instructions"];

/// What the samples of one counter stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counted {
    /// How many samples the counter took.
    pub samples: u64,
    /// The estimate of the count.
    pub count: u64,
}

impl Counted {
    pub(super) fn add(&mut self, more: Self) {
        add(&mut self.samples, more.samples);
        add(&mut self.count, more.count);
    }
}

/// One counter, over all functions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterTotal {
    /// perf's name for the counter.
    pub name: String,
    /// The counter's samples in the scope.
    pub counted: Counted,
}

/// One function's figures, summed over threads and processes. Sums saturate.
///
/// Three rows have no binary, and stand for running time whose code is unknown: `[kernel]`, `[unsampled]` and `[lost]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampledFunction {
    /// The function's name, binary and source file.
    pub function: Function,
    /// Whether the function was only ever met as code that the compiler had inlined.
    pub is_inlined: bool,
    /// The samples in which the function was innermost.
    pub samples: u64,
    /// The running time in which the function was innermost.
    pub self_ns: u64,
    /// The running time in which the function was on the stack, counting a recursion once.
    pub total_ns: u64,
    /// The function's own part of each of [`FunctionProfile::counters`], in their order.
    pub counts: Vec<Counted>,
}

/// One source line of one function. All of a function's code that has no line is one more, with line 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampledLine {
    /// The function that the line is in.
    pub function: Function,
    /// The source file, or nothing.
    pub file: Arc<str>,
    /// The line, or 0.
    pub line: u32,
    /// The samples in which the line was running.
    pub samples: u64,
    /// The time in which the line was running.
    pub self_ns: u64,
    /// The time in which the line or anything that it calls was running, counting a recursion once.
    pub total_ns: u64,
}

/// What [`super::functions`] finds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionProfile {
    /// The functions, by self time from the most, and then by total time.
    pub functions: Vec<SampledFunction>,
    /// The lines, in the same order.
    pub lines: Vec<SampledLine>,
    /// The counters that were sampled, by name.
    pub counters: Vec<CounterTotal>,
    /// The time that one sample stands for, or the longest if the processes differ. It is 0 if none was sampled.
    pub period_ns: u64,
    /// How many samples of the clock there are, lost ones included.
    pub samples: u64,
    /// The samples whose stacks were not unwound to the root. The callers that they lack have too little total time.
    pub cut_stacks: u64,
    /// The threads' exact time on a processor, in or out of any runtime's call. The self times sum to about this.
    pub running_ns: u64,
    /// The threads' exact time waiting for a processor, in or out of any runtime's call.
    pub preempted_ns: u64,
    /// The launchers and small tools that are in none of the figures. A scope with a window has none.
    pub helpers: Vec<Helpers>,
}

impl FunctionProfile {
    /// Whether any process in the scope was sampled. It may still have no samples.
    pub fn is_sampled(&self) -> bool {
        self.period_ns > 0
    }

    /// The sampling error of a time in this profile: the truth is this near in about 19 cases of 20.
    pub fn error_ns(&self, ns: u64) -> u64 {
        let period_ns = self.period_ns.max(1) as f64;
        // This is Agresti and Coull's interval, which does not shrink to nothing at a share of 0 or 1.
        let trials = self.running_ns.max(ns) as f64 / period_ns + 4.0;
        let share = (ns as f64 / period_ns + 2.0) / trials;
        (2.0 * (trials * share * (1.0 - share)).sqrt() * period_ns) as u64
    }

    /// Whether a time in this profile is worth fewer than [`FEW_SAMPLES`].
    pub fn has_too_few_samples(&self, ns: u64) -> bool {
        ns < self.period_ns.saturating_mul(FEW_SAMPLES)
    }

    /// Whether both instructions and cycles were sampled.
    pub fn has_instructions_per_cycle(&self) -> bool {
        self.counter_index(&INSTRUCTIONS).is_some() && self.counter_index(&CYCLES).is_some()
    }

    /// The instructions per cycle in a function's own code, if both counters have enough samples there.
    pub fn instructions_per_cycle(&self, function: &SampledFunction) -> Option<f64> {
        let instructions = function.counts.get(self.counter_index(&INSTRUCTIONS)?)?;
        let cycles = function.counts.get(self.counter_index(&CYCLES)?)?;
        if instructions.samples.min(cycles.samples) < MIN_SAMPLES_FOR_RATIO || cycles.count == 0 {
            return None;
        }
        Some(instructions.count as f64 / cycles.count as f64)
    }

    fn counter_index(&self, names: &[&str]) -> Option<usize> {
        self.counters.iter().position(|counter| names.contains(&counter.name.as_str()))
    }
}
