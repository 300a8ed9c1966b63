//! Python's frames in samples.
//!
//! The kernel copies only the native stack, and CPython keeps its frames on the heap. So a watcher reads them from the
//! process at once, before the sampled thread has run on. The main thread later merges them with the native frames.
//! The interpreter is not changed, and takes no part.

mod absences;
mod exchange;
mod interpreter;
mod memory;
mod merge;
mod reader;
mod stacks;

pub use stacks::{PythonStacks, is_likely_python};
