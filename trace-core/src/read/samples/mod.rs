//! A process's samples and its threads' states, as queries see them.
//!
//! Opening a file reads only the frames' heads. [`super::Process::samples`] has the call stacks, and
//! [`super::Track::sampled`] has one thread's samples and states.

mod body;
mod copy;
mod parts;
mod process;
mod stacks;
mod table;
mod thread;

pub(crate) use copy::SampleCopy;
pub(crate) use parts::{SampleParts, Sampled};
pub use process::ProcessSamples;
pub use stacks::{Function, FunctionId, Namer, StackFrame, Stacks};
pub use thread::{ThreadSamples, ThreadSummary};
