//! What the samples and the states say of a stretch of one thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trace_core::read::{Run, TrackIndex};
use trace_core::samples::{PathId, StateTimes};
use trace_core::{LocalNs, RunNs, TIME_LIMIT};

use crate::samples::{Frame, FrameId, SampledTrack, ShownFunction};

/// A stretch is said to have time in the kernel only if that comes to this many periods.
const MIN_KERNEL_PERIODS: u64 = 2;

/// What a [`Stretch`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    /// The thread's states.
    States,
    /// The samples that have this frame.
    Frame(FrameId),
    /// The innermost frame of the first sample.
    Innermost,
}

/// A stretch of a sampled thread: a box of its stacks, or a piece of the strip of its states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stretch {
    /// The thread.
    pub track: TrackIndex,
    /// The first instant.
    pub first: LocalNs,
    /// The last instant.
    pub last: LocalNs,
    /// What is of interest there.
    pub subject: Subject,
}

/// One frame of the stack in [`StretchFacts`].
#[derive(Debug, Serialize, Deserialize)]
pub struct FrameFacts {
    /// The frame's function.
    pub function: ShownFunction,
    /// The path of the function's executable or library, or nothing.
    pub binary: Arc<str>,
    /// The source file of the line, or nothing.
    pub file: Arc<str>,
    /// The line that has the most samples, or 0.
    pub line: u32,
    /// Whether the compiler inlined the function into its caller.
    pub is_inlined: bool,
}

/// The answer about a [`Stretch`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StretchFacts {
    /// The subject's frame and its callers, innermost first. It is empty if no sample of the stretch has that frame.
    pub stack: Vec<FrameFacts>,
    /// The samples that have the subject's frame.
    pub samples: u64,
    /// Those of them in which that frame is the innermost.
    pub self_samples: u64,
    /// All samples of the stretch.
    pub all_samples: u64,
    /// The time that the figures are of. For a box, that takes in the whole periods of its first and last sample.
    pub time: Range<LocalNs>,
    /// The exact time in each state.
    pub states: StateTimes,
    /// An estimate of the part of the running time that is in the kernel, or 0 if that is too little to tell.
    pub kernel_ns: u64,
}

impl Stretch {
    /// When the stretch starts and ends, on the run's axis.
    pub fn times_in(&self, run: &Run) -> (RunNs, RunNs) {
        let (process, _) = run.track(self.track);
        (process.run_from_local(self.first), process.run_from_local(self.last.saturating_add(1)))
    }

    /// Whether the stretch can be one of `run`.
    pub fn is_valid(&self, run: &Run) -> bool {
        run.has(self.track) && self.first <= self.last && self.last < TIME_LIMIT
    }

    pub(super) fn facts(&self, track: &SampledTrack) -> StretchFacts {
        if self.subject == Subject::Innermost && self.frame_in(track).is_none() {
            return StretchFacts::default();
        }
        let (samples_by_path, time) = self.count_samples(track);
        let all_samples = samples_by_path.values().sum();
        let states = track.thread.state_times(time.start, time.end);
        let mut facts = StretchFacts { all_samples, time, states, ..StretchFacts::default() };
        facts.kernel_ns = kernel_ns(track, states.running_ns, all_samples);
        let Some(frame) = self.frame_in(track) else { return facts };

        let mut stacks = Vec::new();
        for (path, samples) in samples_by_path {
            let mut frames = track.frames(path);
            let Some(depth) = frames.iter().position(|other| other.id == frame) else { continue };
            facts.samples += samples;
            if depth + 1 == frames.len() {
                facts.self_samples += samples;
            }
            frames.truncate(depth + 1);
            stacks.push((frames, samples));
        }
        let depths = stacks.iter().map(|(frames, _)| frames.len()).min().unwrap_or(0);
        facts.stack = (0..depths).rev().filter_map(|depth| frame_facts(track, &stacks, depth)).collect();
        facts
    }

    /// The samples by their paths, and their time. Those of a box end with the one that covers its last instant.
    fn count_samples(&self, track: &SampledTrack) -> (BTreeMap<PathId, u64>, Range<LocalNs>) {
        let mut time = self.first..self.last + 1;
        let mut samples_by_path = BTreeMap::new();
        for sample in track.samples_from(self.first + 1) {
            if self.subject == Subject::States && sample.time > self.last + 1 {
                break;
            }
            if self.subject != Subject::States {
                time.start = time.start.min(sample.time.saturating_sub(track.period_ns));
                time.end = time.end.max(sample.time);
            }
            *samples_by_path.entry(sample.path).or_default() += 1;
            if sample.time > self.last {
                break;
            }
        }
        (samples_by_path, time)
    }

    fn frame_in(&self, track: &SampledTrack) -> Option<FrameId> {
        match self.subject {
            Subject::States => None,
            Subject::Frame(frame) => Some(frame),
            Subject::Innermost => Some(track.frames(track.path_at(self.first)?).last()?.id),
        }
    }
}

/// The running time that neither samples account for, nor the stretch's share of the time that none could fall into.
fn kernel_ns(track: &SampledTrack, running_ns: u64, samples: u64) -> u64 {
    let summary = &track.thread.summary;
    let share = running_ns as f64 / summary.states.running_ns.max(1) as f64;
    let unsampled_ns = (share * summary.thread.unsampled_ns as f64) as u64;
    let kernel_ns =
        running_ns.saturating_sub(samples.saturating_mul(track.period_ns)).saturating_sub(unsampled_ns);
    if kernel_ns / MIN_KERNEL_PERIODS >= track.period_ns { kernel_ns } else { 0 }
}

/// The frame that some stacks share at `depth`, at the line where they have the most samples.
fn frame_facts(track: &SampledTrack, stacks: &[(Vec<Frame>, u64)], depth: usize) -> Option<FrameFacts> {
    let mut by_line: BTreeMap<(&str, u32), (u64, &Frame)> = BTreeMap::new();
    for (frames, samples) in stacks {
        let frame = &frames[depth];
        let (sum, _) = by_line.entry((&frame.place.file, frame.place.line)).or_insert((0, frame));
        *sum += samples;
    }
    let (_, frame) = by_line.into_values().min_by_key(|&(samples, _)| Reverse(samples))?;
    Some(FrameFacts {
        function: frame.shown.clone(),
        binary: track.stacks().function(frame.place.function).binary.clone(),
        file: frame.place.file.clone(),
        line: frame.place.line,
        is_inlined: frame.place.is_inlined,
    })
}
