//! Counting a run's samples, and its threads' time in each state.

use std::collections::HashMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::read::{FunctionId, Process, Run, TrackIndex};
use trace_core::samples::{Helpers, PathId, StateTimes, Trigger};

use crate::base::running_time::RunningTime;
use crate::base::samples::{count_by_path, sum_helpers};
use crate::base::scope::Window;

/// What the sampler recorded of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SamplingSummary {
    /// The time that one sample stands for, or the longest if the processes differ. `None` if none was sampled.
    pub period_ns: Option<u64>,
    /// The samples of the clock, cut and lost ones included.
    pub samples: u64,
    /// The samples whose stacks were not unwound to the root.
    pub cut_stacks: u64,
    /// The samples that were taken and lost, so that they have no stack.
    pub lost_samples: u64,
    /// The time in each state, over all threads.
    pub states: StateTimes,
    /// The estimate of how much of the running time was in the kernel.
    pub kernel_ns: u64,
    /// The launchers and small tools that were only counted, from the one that ran longest.
    pub helpers: Vec<Helpers>,
}

/// What the sampler recorded of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadStates {
    /// The time in each state.
    pub states: StateTimes,
    /// The estimate of how much of the running time was in the kernel.
    pub kernel_ns: u64,
    /// The thread's part of [`SamplingSummary::samples`].
    pub samples: u64,
    /// Whether the thread is [dormant](Process::is_dormant).
    pub is_dormant: bool,
}

/// The counts of one process.
#[derive(Default)]
struct ProcessCounts {
    cut_stacks: u64,
    lost_samples: u64,
    running: RunningTime,
    /// Each sampled thread, with its index among the process's tracks.
    threads: Vec<(usize, ThreadStates)>,
}

/// Reads every sample of the clock, and sums up the run and each of its sampled threads.
pub fn count_samples(run: &Run) -> (SamplingSummary, HashMap<TrackIndex, ThreadStates>) {
    let processes = run.processes();
    let samplings = processes.iter().filter_map(|process| process.samples.as_ref());
    let mut summary = SamplingSummary {
        period_ns: samplings.map(|samples| samples.sampling.period_ns).max(),
        helpers: sum_helpers(processes.iter().flat_map(|process| &process.helpers)),
        ..SamplingSummary::default()
    };
    let mut running = RunningTime::default();
    let mut threads = HashMap::new();
    let by_process: Vec<ProcessCounts> = processes.par_iter().map(count_process).collect();
    for (process, counts) in by_process.into_iter().enumerate() {
        summary.cut_stacks += counts.cut_stacks;
        summary.lost_samples += counts.lost_samples;
        running.merge(counts.running);
        for (track, thread) in counts.threads {
            summary.samples += thread.samples;
            summary.states.add(&thread.states);
            threads.insert(TrackIndex { process, track }, thread);
        }
    }
    summary.kernel_ns = running.kernel_ns();
    (summary, threads)
}

fn count_process(process: &Process) -> ProcessCounts {
    let mut counts = ProcessCounts::default();
    let Some(process_samples) = &process.samples else { return counts };
    let mut by_path = FxHashMap::<PathId, u64>::default();
    for (index, track) in process.tracks.iter().enumerate() {
        let Some(thread) = &track.sampled else { continue };
        let samples = count_by_path(thread, Trigger::CLOCK, Window::ALL, &mut by_path);
        let sampled_ns = samples.saturating_mul(process_samples.sampling.period_ns);
        let running = RunningTime::of(thread, Window::ALL, sampled_ns);
        counts.running.merge(running);
        let states = ThreadStates {
            states: thread.summary.states,
            kernel_ns: running.kernel_ns(),
            samples,
            is_dormant: process.is_dormant(track),
        };
        counts.threads.push((index, states));
    }
    let stacks = process_samples.read_stacks();
    for (path, samples) in by_path {
        match stacks.frames(path).first().map(|outermost| outermost.function) {
            Some(FunctionId::CUT) => counts.cut_stacks += samples,
            Some(FunctionId::LOST) => counts.lost_samples += samples,
            _ => {}
        }
    }
    counts
}
