//! Opening traces. Opening reads only frame heads; events stay on disk until a query needs them.
//!
//! A file that is not a trace is an [`Error`]. Damage within a trace is a [`Problem`], and
//! everything around it is still read.

mod cancel;
mod clocks;
mod discover;
mod error;
mod file;
mod merge;
mod names;
mod outline;
mod recover;
mod roster;
mod run;
pub(crate) mod scan;
mod seal;
pub(crate) mod source;
mod table;
mod track;
mod verify;

pub use cancel::Cancel;
pub use clocks::{Axis, Clock};
pub use discover::{Files, Pick, files_of_run, job_of};
pub use error::{Error, Problem};
pub use file::Process;
pub use merge::merge;
pub use names::Names;
pub use outline::Outline;
pub use roster::{Member, missing_ranks};
pub use run::{Options, Run, TrackIndex, user_cache_dir};
pub use seal::{seal, seal_within};
pub(crate) use track::Finished;
pub use track::{Chunk, Track};
pub use verify::{damage_in_source, verify};
