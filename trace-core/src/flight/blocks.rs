//! The blocks of samples and states in a sampler's file, from their writing until they are let go or kept for good.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use super::file::Prunable;
use super::index::{Index, Place};
use super::stretches::Stretches;
use crate::format::Definition;
use crate::format::samples::{SamplesHead, StatesHead};
use crate::model::LocalNs;
use crate::model::let_go::{PathCount, ThreadSums};
use crate::model::samples::{Helpers, PathId, Trigger};

#[derive(Clone, Copy)]
pub enum BlockHead {
    Samples(SamplesHead),
    States(StatesHead),
}

/// A block in the file.
#[derive(Clone, Copy)]
pub struct Block {
    pub place: Place,
    pub process: u32,
    pub head: BlockHead,
}

impl Block {
    /// The block's thread, its start and its end.
    fn thread_and_times(&self) -> (u32, LocalNs, LocalNs) {
        match self.head {
            BlockHead::Samples(head) => (head.thread.get(), head.start.get(), head.end.get()),
            BlockHead::States(head) => (head.thread.get(), head.start.get(), head.end.get()),
        }
    }
}

/// One thread's sums so far.
#[derive(Default)]
struct RunningSums {
    sums: ThreadSums,
    counts: BTreeMap<(Trigger, PathId), u64>,
}

#[derive(Default)]
pub struct Blocks {
    /// The blocks that are not yet old, in the order of their writing.
    young: VecDeque<Block>,
    latest_time: LocalNs,
    /// By process and thread.
    threads: BTreeMap<(u32, u32), RunningSums>,
    /// By program.
    helpers: BTreeMap<String, Helpers>,
}

impl Blocks {
    pub fn add(&mut self, block: Block) {
        let (.., end) = block.thread_and_times();
        self.latest_time = self.latest_time.max(end);
        self.young.push_back(block);
    }

    pub fn add_helpers(&mut self, more: Helpers) {
        let sum = self.helpers.entry(more.program.clone()).or_default();
        sum.processes += more.processes;
        sum.running_ns += more.running_ns;
        sum.program = more.program;
    }

    /// The first young block, if it is older than `age_ns`.
    pub fn first_older_than(&self, age_ns: u64) -> Option<Block> {
        self.young.front().copied().filter(|block| block.thread_and_times().2 + age_ns < self.latest_time)
    }

    /// Lets go of the first young block, unless it touches `kept`. Says whether it did.
    pub fn settle(
        &mut self,
        block: Block,
        kept: &Stretches,
        index: &mut Index,
        file: &mut impl Prunable,
    ) -> io::Result<bool> {
        let (thread, start, end) = block.thread_and_times();
        if kept.touch(start, end) {
            self.young.pop_front();
            return Ok(false);
        }
        let samples = match block.head {
            BlockHead::Samples(head) => {
                head.decode(&index.read(file, block.place)?.1).map_err(io::Error::other)?
            }
            BlockHead::States(_) => Vec::new(),
        };
        self.young.pop_front();
        index.remove(block.place);
        let RunningSums { sums, counts } = self.threads.entry((block.process, thread)).or_default();
        match block.head {
            BlockHead::States(head) => sums.states.add(&head.times()),
            BlockHead::Samples(head) => {
                let trigger = Trigger(head.trigger.get());
                for sample in samples {
                    *counts.entry((trigger, sample.path)).or_default() += 1;
                    sums.samples += u64::from(trigger == Trigger::CLOCK);
                }
            }
        }
        match sums.periods.last_mut() {
            Some((from, to)) if !kept.touch(start.min(*from), end.max(*to)) => {
                *from = start.min(*from);
                *to = end.max(*to);
            }
            _ => sums.periods.push((start, end)),
        }
        Ok(true)
    }

    /// Appends the frames of all sums.
    pub fn sum_up(&self, out: &mut Vec<u8>) {
        for (&(process, thread), of_thread) in &self.threads {
            let counts =
                of_thread.counts.iter().map(|(&(trigger, path), &count)| PathCount { trigger, path, count });
            of_thread.sums.append(out, process, thread, &Vec::from_iter(counts));
        }
        for helpers in self.helpers.values() {
            helpers.append(out, 0);
        }
    }
}
