//! The replay's input: the synchronisation events of all processes in time order, read on other cores or by other peers.
//!
//! ```text
//! chunks -> sync events -> lookahead -> process -> feed --batches--> merge -> the replay
//!           \_______________ for each process _/    \_ for each core or peer
//! ```
//!
//! All that a process can work out alone is done before the merge: its call paths, the numbers of its messages, and what each
//! request stands for. What is left is a *cue*. The cues and their order do not depend on how the processes are shared out.

mod batch;
mod cue;
mod feed;
mod lookahead;
mod merge;
mod path_map;
mod process;
mod remote;

pub use cue::{Cue, Dependency, Membership, MessageKey, MpiStep, OperationId};
pub use feed::{CuePlan, ProcessPlan};
pub use merge::{Audience, for_each_cue};
pub use remote::{CUES, send_cues};
