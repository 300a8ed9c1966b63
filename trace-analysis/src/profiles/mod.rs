//! Where the time went: by kind, by role, by region, by sampled function, by call path, by call site, by file, by lock and by
//! device, and how that differs between two runs or between ranks.

mod callers;
mod devices;
mod diff;
pub mod distributed;
mod files;
mod flat;
mod functions;
mod locks;
mod outside;
pub(crate) mod passes;
mod roles;
mod similar_ranks;
mod suggest;
mod tree;

pub use callers::{CallSite, Caller, CallerPath, callers};
pub use devices::{DeviceSummary, devices};
pub use diff::{
    Change, Diff, Means, Regression, SampledChange, SampledDiff, SampledMeans, ScalingLoss, diff, diff_of,
};
pub use files::{Accesses, FileUse, files};
pub(crate) use flat::time_of_thread;
pub use flat::{FlatProfile, RegionProfile, ThreadTime, TimeKind, flat_profile, profile};
pub use functions::{
    Counted, CounterTotal, FEW_SAMPLES, FunctionProfile, SampledFunction, SampledLine, functions,
};
pub use locks::{LockProfile, LockWaits, locks};
pub use outside::time_outside_tree;
pub use roles::{NsByRole, RoleSums, RoleTimes, role_times};
pub use similar_ranks::similar_ranks;
pub use suggest::{FilterSuggestion, suggest_filter};
pub(crate) use tree::OFFSET_MARK;
pub use tree::{Content, Estimate, Spread, Tree, TreeNode, TreeSampling, View, tree, tree_of};
