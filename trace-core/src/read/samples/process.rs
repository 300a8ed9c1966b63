//! What the samples of all of a process's threads share.

use std::sync::OnceLock;

use super::body::SampleFile;
use super::stacks::Stacks;
use crate::format::stacks::{StackTables, decode_symbols};
use crate::read::source::FrameRef;
use crate::samples::Sampling;

/// How a process was sampled, and the call stacks that its samples refer to.
pub struct ProcessSamples {
    /// The period, and the counters.
    pub sampling: Sampling,
    /// Whether the sampler stopped before the process did, and no note in the process's trace says so yet.
    pub(crate) ends_early: bool,
    pub(super) stack_frames: Vec<FrameRef>,
    pub(super) symbol_frames: Vec<FrameRef>,
    pub(super) file: SampleFile,
    stacks: OnceLock<Stacks>,
}

impl ProcessSamples {
    /// Samples with no stacks, as in the outline of a run on another machine.
    pub(crate) fn new(sampling: Sampling) -> Self {
        Self {
            sampling,
            ends_early: false,
            stack_frames: Vec::new(),
            symbol_frames: Vec::new(),
            file: SampleFile::default(),
            stacks: OnceLock::new(),
        }
    }

    /// The process's call stacks. They are read when they are first asked for, and then kept.
    pub fn stacks(&self) -> &Stacks {
        self.stacks.get_or_init(|| self.read_stacks())
    }

    /// Reads the process's call stacks without keeping them, for one pass over many processes.
    pub fn read_stacks(&self) -> Stacks {
        let mut stacks = Stacks::default();
        for frame in &self.stack_frames {
            self.file.read(frame, |body| stacks.add_tables(StackTables::decode(body)?));
        }
        for frame in &self.symbol_frames {
            stacks.set_names(&self.file.read(frame, decode_symbols).unwrap_or_default());
        }
        stacks.name_the_rest();
        stacks
    }
}
