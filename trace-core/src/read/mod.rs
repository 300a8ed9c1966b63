//! Opening traces. Opening reads only frame heads; events stay on disk until a query needs them.
//!
//! A file that is not a trace is an [`Error`]. Damage within a trace is a [`problem::Problem`], and
//! everything around the damage is still read.
//!
//! [`Run::read_native`] goes through these steps:
//!
//! 1. `discover` picks the files of one run, with `file_names` and `jobs`.
//! 2. `load` opens each file. `scan` lists the file's frames, `process_parts` sorts them into processes and
//!    tracks, and `ring_file` and `recover` add the events that a process left in its rings.
//! 3. `membership` drops copies of a process, and finds missing ranks. `group_members` completes NCCL's communicators.
//! 4. `join` gives each process the `samples` that are still in the sampler's own file.
//! 5. `clocks` puts all processes on one time `axis`.

mod axis;
mod cache;
mod cancel;
mod chunk;
mod clocks;
mod contents;
mod discover;
mod error;
mod file_names;
mod group_members;
mod held_file;
mod jobs;
pub(crate) mod join;
mod kept;
pub(crate) mod load;
mod lookups;
mod membership;
mod names;
mod outline;
pub mod problem;
mod process;
mod process_parts;
mod recover;
pub(crate) mod ring_file;
mod run;
mod samples;
pub(crate) mod scan;
pub(crate) mod source;
mod spans;
mod time_table;
mod track;
pub(crate) mod verify;

pub use axis::{Axis, Clock};
pub use cache::{PassCache, save_in_cache};
pub use cancel::{Cancel, Cancelled};
pub use chunk::Chunk;
pub use contents::{Contents, Survey};
pub use discover::{Pick, RunFile, RunFiles, files_of_run, lacks_traces};
pub use error::Error;
pub use file_names::{SAMPLER_PREFIX_END, is_sampler_file, rank_of_recorder};
pub use jobs::job_of;
pub use join::is_locked;
pub use load::ExitOf;
pub use membership::{Member, missing_ranks};
pub use names::Names;
pub use outline::Outline;
pub use process::{Fate, Process};
pub use run::{Import, Options, Run, TrackIndex, user_cache_dir};
pub(crate) use samples::SampleCopy;
pub use samples::{
    Function, FunctionId, Namer, ProcessSamples, StackFrame, Stacks, ThreadSamples, ThreadSummary,
};
pub(crate) use spans::FinishedSpans;
pub use track::Track;
pub use verify::{find_damage, find_damage_in_source};
