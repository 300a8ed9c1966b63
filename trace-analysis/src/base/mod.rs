//! What every analysis builds on: the scope, the span stream, call paths and a few bounded containers.

pub(crate) mod bounded_map;
pub(crate) mod chunks;
pub(crate) mod details;
mod frame;
pub(crate) mod labeller;
mod liveness;
pub(crate) mod meanings;
pub(crate) mod missing_work;
pub(crate) mod paths;
pub(crate) mod pending_launches;
pub(crate) mod periods;
pub(crate) mod polling;
mod rank_blocks;
mod ranks;
pub(crate) mod recorded;
mod role_group;
pub(crate) mod running_time;
pub(crate) mod samples;
pub(crate) mod scope;
pub(crate) mod spans;
pub(crate) mod subset;
pub(crate) mod sums;
pub(crate) mod sync_events;
pub(crate) mod thread_life;
pub(crate) mod thread_waits;
pub(crate) mod trie;

pub use frame::{Frame, RegionKind};
pub use liveness::{Liveness, liveness};
pub use meanings::{is_mpi_call, uses_mpi};
pub use polling::PollShare;
pub use rank_blocks::RankBlocks;
pub use ranks::{Ranks, RanksError};
pub use recorded::is_only_watched;
pub use role_group::RoleGroup;
pub use scope::Scope;
pub use spans::{Ending, SpanBegin, SpanEnd, SpanStream, SpanVisitor};
