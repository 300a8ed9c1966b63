//! Sampled counters over time: each counter's rate, and instructions per cycle. All of them are estimates.
//!
//! A counter's sample stands for a fixed count, so the rate is high where the samples are close together. A *step* is a
//! time with one value. It ends at a sample, once it has enough of them.

use std::iter::Peekable;
use std::ops::Range;

use trace_core::read::{Cancel, Cancelled, Process, ThreadSamples, Track};
use trace_core::samples::{Sampling, Trigger};
use trace_core::{LocalNs, TIME_LIMIT};

use super::counter::Counter;

/// The fewest samples in a step of a rate, but for the last step before a pause or the thread's end.
const RATE_SAMPLES: u64 = 8;
/// The fewest samples of cycles in a step of instructions per cycle. One sample more or less is then 3%.
const RATIO_SAMPLES: u64 = 32;
/// A step with enough samples still goes on for up to this long.
const STEP_NS: u64 = 10_000_000;
/// A long thread has longer steps, so that it has about this many.
const MOST_STEPS: u64 = 8192;

/// A time during which an estimate has one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateStep {
    /// When the step begins.
    pub start: LocalNs,
    /// When the step ends, which is later.
    pub end: LocalNs,
    /// Counts per second, or instructions per cycle.
    pub value: f64,
}

/// One estimate of one thread.
#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    /// What is estimated.
    pub counter: Counter,
    /// The steps in order, of which there is at least one. Between two steps that do not touch, the value is unknown.
    pub steps: Vec<RateStep>,
}

impl Rate {
    /// Each time at which the value changes, with the new value, or with `None` where it becomes unknown.
    pub fn changes(&self) -> impl Iterator<Item = (LocalNs, Option<f64>)> {
        self.steps.iter().enumerate().flat_map(|(index, step)| {
            let is_followed = self.steps.get(index + 1).is_some_and(|next| next.start == step.end);
            let end = if is_followed { None } else { Some((step.end, None)) };
            [(step.start, Some(step.value))].into_iter().chain(end)
        })
    }
}

/// The estimates of a track, in the order of their counters. A counter that took no sample of the thread has none.
pub fn rates(process: &Process, track: &Track) -> Result<Vec<Rate>, Cancelled> {
    let (Some(samples), Some(thread)) = (&process.samples, &track.sampled) else { return Ok(Vec::new()) };
    let counters = &samples.sampling.counters;
    let indexes = thread.triggers().filter_map(|trigger| trigger.0.checked_sub(1));
    let indexes: Vec<u32> = indexes.filter(|&index| (index as usize) < counters.len()).collect();
    if indexes.is_empty() {
        return Ok(Vec::new());
    }
    Cancel::whole_or_cancelled(|| {
        let estimator = Estimator { sampling: &samples.sampling, thread, recorded: recorded_times(thread) };
        let mut rates = Vec::new();
        for index in indexes {
            rates.push(Rate { counter: Counter::Rate(index), steps: estimator.per_second(index as usize) });
        }
        rates
            .push(Rate { counter: Counter::InstructionsPerCycle, steps: estimator.instructions_per_cycle() });
        rates.retain(|rate| !rate.steps.is_empty());
        rates
    })
}

/// The times at which the sampler followed the thread.
fn recorded_times(thread: &ThreadSamples) -> Vec<Range<LocalNs>> {
    let mut times: Vec<Range<LocalNs>> = Vec::new();
    for slice in thread.states(0, TIME_LIMIT) {
        match times.last_mut() {
            Some(last) if last.end == slice.start => last.end = slice.end(),
            _ => times.push(slice.start..slice.end()),
        }
    }
    times
}

/// Some consecutive samples of one counter: those after `start`, and up to `end`.
struct Group {
    start: LocalNs,
    end: LocalNs,
    samples: u64,
}

struct Estimator<'a> {
    sampling: &'a Sampling,
    thread: &'a ThreadSamples,
    recorded: Vec<Range<LocalNs>>,
}

impl Estimator<'_> {
    fn per_second(&self, counter: usize) -> Vec<RateStep> {
        let step_of = |group: Group| {
            let seconds = (group.end - group.start) as f64 / 1e9;
            RateStep {
                start: group.start,
                end: group.end,
                value: self.count(counter, group.samples) / seconds,
            }
        };
        self.groups(counter, RATE_SAMPLES).into_iter().map(step_of).collect()
    }

    fn instructions_per_cycle(&self) -> Vec<RateStep> {
        let index_of =
            |names: &[&str]| self.sampling.counters.iter().position(|known| names.contains(&&*known.name));
        let (Some(cycles), Some(instructions)) =
            (index_of(&["cycles", "cpu-cycles"]), index_of(&["instructions"]))
        else {
            return Vec::new();
        };
        let mut times = self.times_of(instructions);
        // With no sample at all, the instructions were probably not counted.
        if times.peek().is_none() {
            return Vec::new();
        }
        let mut steps = Vec::new();
        for Group { start, end, samples } in self.groups(cycles, RATIO_SAMPLES) {
            skip_until(&mut times, start);
            let instruction_samples = skip_until(&mut times, end);
            if samples >= RATIO_SAMPLES {
                let value = self.count(instructions, instruction_samples) / self.count(cycles, samples);
                steps.push(RateStep { start, end, value });
            }
        }
        steps
    }

    /// The count that some samples of a counter stand for.
    fn count(&self, counter: usize, samples: u64) -> f64 {
        samples as f64 * self.sampling.counters[counter].period as f64
    }

    fn times_of(&self, counter: usize) -> Peekable<impl Iterator<Item = LocalNs>> {
        self.thread.samples(Trigger::counter(counter), 0, TIME_LIMIT).map(|sample| sample.time).peekable()
    }

    /// Divides the recorded times into groups of at least `fewest` samples. The last before a pause may have fewer.
    fn groups(&self, counter: usize, fewest: u64) -> Vec<Group> {
        let summary = &self.thread.summary;
        let step_ns = STEP_NS.max((summary.end - summary.start) / MOST_STEPS);
        let mut times = self.times_of(counter);
        let mut groups = Vec::new();
        for recorded in &self.recorded {
            skip_until(&mut times, recorded.start);
            let mut group = Group { start: recorded.start, end: recorded.start, samples: 0 };
            loop {
                let sample = times.next_if(|&time| time <= recorded.end);
                let time = sample.unwrap_or(recorded.end);
                // A group ends before a silence, so that a burst is not spread over the silence.
                if group.samples >= fewest && time > group.end && time - group.start > step_ns {
                    let next = Group { start: group.end, end: group.end, samples: 0 };
                    groups.push(std::mem::replace(&mut group, next));
                }
                group.end = time;
                if sample.is_none() {
                    break;
                }
                group.samples += 1;
            }
            groups.push(group);
        }
        groups
    }
}

/// Moves past the times up to and including `last`, and returns how many there were.
fn skip_until(times: &mut Peekable<impl Iterator<Item = LocalNs>>, last: LocalNs) -> u64 {
    std::iter::from_fn(|| times.next_if(|&time| time <= last)).count() as u64
}
