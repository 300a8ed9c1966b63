//! One thread's samples and states.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::body::SampleFile;
use crate::format::samples::{SamplesHead, StatesHead};
use crate::let_go::{PathCount, ThreadSums};
use crate::read::cancel::Cancel;
use crate::read::source::FrameRef;
use crate::samples::{Sample, SampledThread, StateSlice, StateTimes, Trigger};
use crate::{LocalNs, Malformed, TIME_LIMIT};

/// A frame of samples or of states, whose body has not been read.
pub(super) struct Block<Head> {
    pub head: Head,
    pub frame: FrameRef,
}

/// What the heads of a thread's frames say of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadSummary {
    /// The thread's definition.
    pub thread: SampledThread,
    /// When the sampler first saw the thread.
    pub start: LocalNs,
    /// When the thread ended, or was last seen.
    pub end: LocalNs,
    /// The time in each state. They fill `start..end`, but for pauses and times at which the state was not known.
    pub states: StateTimes,
    /// How many samples of the clock the thread has, lost ones included.
    pub samples: u64,
    /// The part of the states and samples that the flight recorder has let go.
    pub let_go: ThreadSums,
}

impl ThreadSummary {
    fn add_let_go(&mut self, sums: ThreadSums) {
        for &(from, to) in &sums.periods {
            self.start = self.start.min(from);
            self.end = self.end.max(to);
        }
        self.let_go.periods.extend(sums.periods);
        self.let_go.states.add(&sums.states);
        self.let_go.samples = (self.let_go.samples + sums.samples).min(TIME_LIMIT);
        self.states = self.let_go.states;
        self.samples = self.let_go.samples;
    }
}

/// One thread's samples and states.
///
/// A block that cannot be read is passed over, and becomes a problem of the run. On a thread whose work is
/// [cancelled](Cancel), every block is passed over.
pub struct ThreadSamples {
    /// The thread's lifetime and totals.
    pub summary: ThreadSummary,
    sample_blocks: BTreeMap<Trigger, Vec<Block<SamplesHead>>>,
    state_blocks: Vec<Block<StatesHead>>,
    /// The frames with the counts of the samples that have been let go.
    count_frames: Vec<FrameRef>,
    file: SampleFile,
}

impl ThreadSamples {
    /// A thread whose blocks are on another machine.
    pub(crate) fn outlined(summary: ThreadSummary) -> Self {
        Self {
            summary,
            sample_blocks: BTreeMap::new(),
            state_blocks: Vec::new(),
            count_frames: Vec::new(),
            file: SampleFile::default(),
        }
    }

    /// The thread with these blocks, unless it has none. The blocks of each list must be in order.
    pub(super) fn new(
        thread: SampledThread,
        sample_blocks: BTreeMap<Trigger, Vec<Block<SamplesHead>>>,
        state_blocks: Vec<Block<StatesHead>>,
        sum_blocks: Vec<Block<ThreadSums>>,
        file: SampleFile,
    ) -> Option<Self> {
        let mut summary = ThreadSummary { thread, start: LocalNs::MAX, ..ThreadSummary::default() };
        let mut count_frames = Vec::new();
        for Block { head, frame } in sum_blocks {
            summary.add_let_go(head);
            count_frames.push(frame);
        }
        for Block { head, .. } in &state_blocks {
            summary.start = summary.start.min(head.start.get());
            summary.end = summary.end.max(head.end.get());
            summary.states.add(&head.times());
        }
        for Block { head, .. } in sample_blocks.values().flatten() {
            summary.start = summary.start.min(head.start.get());
            summary.end = summary.end.max(head.end.get());
            if head.trigger == Trigger::CLOCK.0 {
                summary.samples += u64::from(head.count.get());
            }
        }
        (summary.start <= summary.end).then_some(Self {
            summary,
            sample_blocks,
            state_blocks,
            count_frames,
            file,
        })
    }

    /// How many samples of each path have been let go.
    pub fn let_go_counts(&self) -> impl Iterator<Item = PathCount> {
        self.count_frames.iter().flat_map(|frame| self.read(frame, ThreadSums::decode_counts))
    }

    /// The samples of one trigger whose times are in `from..to`, in order.
    pub fn samples(&self, trigger: Trigger, from: LocalNs, to: LocalNs) -> impl Iterator<Item = Sample> {
        let blocks = self.sample_blocks.get(&trigger).map_or(&[][..], Vec::as_slice);
        let first = blocks.partition_point(|block| block.head.end.get() < from);
        let wanted = blocks[first..].iter().take_while(move |block| block.head.start.get() < to);
        let all = wanted.flat_map(|block| self.read(&block.frame, |body| block.head.decode(body)));
        all.filter(move |sample| (from..to).contains(&sample.time))
    }

    /// The slices of the thread's states in order, each [clipped](StateSlice::clipped) to `from..to`.
    pub fn states(&self, from: LocalNs, to: LocalNs) -> impl Iterator<Item = StateSlice> {
        self.state_blocks_in(from, to).flat_map(move |block| self.clipped_slices(block, from, to))
    }

    /// The time in each state during `from..to`. Only the blocks at its two ends are read.
    pub fn state_times(&self, from: LocalNs, to: LocalNs) -> StateTimes {
        let mut times = StateTimes::default();
        for block in self.state_blocks_in(from, to) {
            if from <= block.head.start.get() && block.head.end.get() <= to {
                times.add(&block.head.times());
                continue;
            }
            for slice in self.clipped_slices(block, from, to) {
                times.add(&slice.times);
            }
        }
        times
    }

    /// The triggers that have any samples.
    pub fn triggers(&self) -> impl Iterator<Item = Trigger> {
        self.sample_blocks.keys().copied()
    }

    /// The slices of the blocks that touch `from..to`, unclipped.
    pub(super) fn whole_slices(&self, from: LocalNs, to: LocalNs) -> impl Iterator<Item = StateSlice> {
        self.state_blocks_in(from, to)
            .flat_map(|block| self.read(&block.frame, |body| block.head.decode(body)))
    }

    fn state_blocks_in(&self, from: LocalNs, to: LocalNs) -> impl Iterator<Item = &Block<StatesHead>> {
        let first = self.state_blocks.partition_point(|block| block.head.end.get() <= from);
        self.state_blocks[first..].iter().take_while(move |block| block.head.start.get() < to)
    }

    fn clipped_slices(
        &self,
        block: &Block<StatesHead>,
        from: LocalNs,
        to: LocalNs,
    ) -> impl Iterator<Item = StateSlice> + use<> {
        let slices = self.read(&block.frame, |body| block.head.decode(body));
        let clipped = slices.into_iter().map(move |slice| slice.clipped(from, to));
        clipped.filter(|slice| slice.times.total_ns() > 0)
    }

    fn read<T>(&self, frame: &FrameRef, decode: impl FnOnce(&[u8]) -> Result<Vec<T>, Malformed>) -> Vec<T> {
        if Cancel::check_here().is_err() {
            return Vec::new();
        }
        self.file.read(frame, decode).unwrap_or_default()
    }
}
