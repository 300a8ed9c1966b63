//! Figures about a run: exact ones from its events and states, and estimates from its samples. None comes from the zoom
//! index's snapshots.
//!
//! | Module | Answers | Uses |
//! |---|---|---|
//! | [`base`] | What is in scope? What are a track's spans? | |
//! | [`lookup`] | Where is this call, and what belongs to it? | `base` |
//! | [`comms`] | Which send went to which receive? How do the hosts' clocks relate? | `base` |
//! | [`profiles`] | Where did the time go? | `base`, `lookup`, `training` |
//! | [`training`] | How does a training job spend its steps? | `base`, `comms` |
//! | [`causality`] | Who waited for whom, and why does the job hang? | `base`, `comms`, `profiles`, `training` |
//! | [`health`] | What does the run hold, and what is wrong with it? | `base`, `comms` |
//! | [`scaling`] | How much faster is the program with more workers, and what holds it back? | `base`, `profiles`, `causality` |
//!
//! An analysis is a function of its module. The types that analyses take and give are also here at the root.
//!
//! - **A result is data:** kinds, places and numbers. `trace_report::wording` makes the sentences.
//! - **A result is whole.** An analysis that reads events fails with [`trace_core::read::Cancelled`] if its thread's
//!   work is cancelled. A chunk that cannot be read is a gap, and becomes a problem of the run.
//! - **A long pass is made once.** The clocks, the waits and the timeline's arrows are kept in the user's cache.
//! - **A region is known by its meaning,** never by its name's text.
//! - **Memory is bounded.** The profiles and the summary spread chunks over all cores and hold only their totals. The
//!   device analyses hold a few words for each kernel and copy. Messages are matched a process at a time, and only a
//!   subset of them is kept. Waits are found in one pass through all processes, which holds only their recent past.

pub mod base;
pub mod causality;
pub mod comms;
pub mod health;
pub mod lookup;
pub mod profiles;
pub mod scaling;
pub mod training;

pub use base::{Frame, Ranks, RanksError, RegionKind, RoleGroup, Scope};
pub use causality::{
    AbsentMembers, Account, Accounting, Analysis, AwaitedAction, Binding, Blocked, BlockedThread, CauseState,
    Charge, Critical, Efficiency, Fault, Finding, GroupWait, HotCode, Instance, Leg, MemberState,
    MissingRank, OtherCall, Overlay, PathList, PathWaits, ProcessState, RankShare, RankedFinding, StackGroup,
    StrayMessage, Stuck, Substitute, Symptom, SymptomKind, Tag, USUAL_THRESHOLD, UnfinishedKernel, WaitKind,
    Waited, Whereabouts,
};
pub use comms::{Listing, Message, MessageEnd, Messages, Traffic};
pub use health::{BackwardMessage, Death, Flaw, FlawKind, Summary, TrackFlaw, TrackSummary};
pub use lookup::{
    Bucket, Call, Counter, Direction, Highlight, Launch, Matcher, Matches, Pattern, PatternError, Point,
    Series, SeriesId, SeriesIndex,
};
pub use profiles::{
    Caller, Change, DeviceSummary, Diff, FilterSuggestion, Means, RegionProfile, Regression, Spread, Tree,
    TreeNode, View,
};
pub use profiles::{
    FileUse, FlatProfile, FunctionProfile, LockProfile, LockWaits, RoleSums, RoleTimes, SampledFunction,
    SampledLine, ThreadTime, TimeKind,
};
pub use training::{Activity, CollectiveUse, StepTimes, Straggler, Training};
