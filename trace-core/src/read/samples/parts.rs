//! Gathers the sampler's frames of one process.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::body::SampleFile;
use super::process::ProcessSamples;
use super::thread::{Block, ThreadSamples};
use crate::Malformed;
use crate::format::Definition;
use crate::format::frame::FrameKind;
use crate::format::samples::{SamplesHead, StatesHead};
use crate::format::stacks::{StackTables, decode_symbols};
use crate::let_go::ThreadSums;
use crate::read::problem::ProblemLog;
use crate::read::scan::ListedFrame;
use crate::read::source::FrameRef;
use crate::samples::{Helpers, SampledThread, Sampling, Trigger};

const OUT_OF_ORDER: Malformed = Malformed("it goes back in time");
/// No period is longer, so that samples can be multiplied by their period.
const MAX_PERIOD: u64 = 1 << 36;

/// All that the sampler recorded of one process.
pub(crate) struct Sampled {
    pub process: ProcessSamples,
    pub threads: Vec<ThreadSamples>,
}

#[derive(Default)]
struct ThreadParts {
    definition: Option<SampledThread>,
    sample_blocks: BTreeMap<Trigger, Vec<Block<SamplesHead>>>,
    state_blocks: Vec<Block<StatesHead>>,
    sum_blocks: Vec<Block<ThreadSums>>,
}

/// What the sampler's frames of one process have said so far.
#[derive(Default)]
pub(crate) struct SampleParts {
    sampling: Option<Sampling>,
    pub helpers: Vec<Helpers>,
    stack_frames: Vec<FrameRef>,
    symbol_frames: Vec<FrameRef>,
    threads: BTreeMap<u32, ThreadParts>,
}

impl SampleParts {
    /// Takes in the head of one frame. Frames that are not [the sampler's](FrameKind::is_of_sampler) are passed over.
    pub fn add_frame(&mut self, kind: FrameKind, listed: ListedFrame) -> Result<(), Malformed> {
        let ListedFrame { frame, head } = listed;
        match kind {
            FrameKind::Sampling => self.sampling = Some(parse_sampling(&head)?),
            FrameKind::Helpers => self.helpers.push(Definition::parse(&head)?),
            FrameKind::Stacks => self.stack_frames.push(frame),
            FrameKind::Symbols => self.symbol_frames.push(frame),
            FrameKind::SampledThread => {
                let definition = SampledThread::parse(&head)?;
                let thread = self.threads.entry(definition.id).or_default();
                thread.definition = Some(definition);
            }
            FrameKind::Samples => {
                let head = SamplesHead::parse(&head)?;
                let thread = self.threads.entry(head.thread.get()).or_default();
                let blocks = thread.sample_blocks.entry(Trigger(head.trigger.get())).or_default();
                if blocks.last().is_some_and(|last| head.start < last.head.end) {
                    return Err(OUT_OF_ORDER);
                }
                blocks.push(Block { head, frame });
            }
            FrameKind::States => {
                let head = StatesHead::parse(&head)?;
                let blocks = &mut self.threads.entry(head.thread.get()).or_default().state_blocks;
                if blocks.last().is_some_and(|last| head.start < last.head.end) {
                    return Err(OUT_OF_ORDER);
                }
                blocks.push(Block { head, frame });
            }
            FrameKind::ThreadSums => {
                let (thread, head) = ThreadSums::parse_head(&head)?;
                self.threads.entry(thread).or_default().sum_blocks.push(Block { head, frame });
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks the body of a frame as reading it would.
    pub fn check_body(kind: FrameKind, head: &[u8], body: &[u8]) -> Result<(), Malformed> {
        match kind {
            FrameKind::Stacks => StackTables::decode(body).map(drop),
            FrameKind::Symbols => decode_symbols(body).map(drop),
            FrameKind::Samples => SamplesHead::parse(head)?.decode(body).map(drop),
            FrameKind::States => StatesHead::parse(head)?.decode(body).map(drop),
            FrameKind::ThreadSums => ThreadSums::decode_counts(body).map(drop),
            _ => Ok(()),
        }
    }

    /// Whether a frame has said how the process was sampled.
    pub fn is_sampled(&self) -> bool {
        self.sampling.is_some()
    }

    /// How many threads the frames so far have named.
    pub fn thread_count(&self) -> usize {
        self.threads.len()
    }

    /// The samples in the file at `path`, unless the process was not sampled.
    pub fn finish(self, path: &Path, problems: &Arc<ProblemLog>) -> Option<Sampled> {
        let mut process = ProcessSamples::new(self.sampling?);
        process.file = SampleFile { path: Arc::new(path.into()), problems: problems.clone() };
        process.stack_frames = self.stack_frames;
        process.symbol_frames = self.symbol_frames;
        let mut threads = Vec::new();
        for (id, parts) in self.threads {
            let placeholder =
                || SampledThread { id, name: format!("thread {id}"), ..SampledThread::default() };
            let definition = parts.definition.unwrap_or_else(placeholder);
            threads.extend(ThreadSamples::new(
                definition,
                parts.sample_blocks,
                parts.state_blocks,
                parts.sum_blocks,
                process.file.clone(),
            ));
        }
        Some(Sampled { process, threads })
    }
}

fn parse_sampling(head: &[u8]) -> Result<Sampling, Malformed> {
    let sampling = Sampling::parse(head)?;
    let is_possible = |period: u64| (1..=MAX_PERIOD).contains(&period);
    if is_possible(sampling.period_ns) && sampling.counters.iter().all(|counter| is_possible(counter.period))
    {
        Ok(sampling)
    } else {
        Err(Malformed("its period is impossible"))
    }
}
