//! One constructor for each result. A result's columns are declared here and nowhere else.
//!
//! JSON and CSV have a table's columns in the order of their declarations, and scripts rely on that order and on
//! the keys. Add a new column after the old ones.

mod call_path;
mod callers;
mod devices;
mod diff;
mod files;
mod filter;
mod functions;
mod locks;
mod profile;
mod sampled_diff;
mod scaling;
mod stuck;
mod summary;
mod traffic;
mod training;
mod tree;
mod waits;

pub use callers::{caller_paths, callers, callers_with_paths};
pub use devices::{devices, kernels};
pub use diff::{BeforeAndAfter, all_diff_paths, diff, diff_paths, path_changes, scaling_losses};
pub use files::{access_sizes, files};
pub use filter::filter_suggestion;
pub use functions::{counters, functions, helpers, lines};
pub use locks::{lock_profile, locks, waits_for_work};
pub use profile::{profile, regions, regions_with_shares, time_by_kind};
pub use sampled_diff::{sampled_changes, sampled_diff_paths, spread_functions};
pub use scaling::{account_excesses, function_excesses, path_excesses, study_runs, study_sizes};
pub use stuck::{blocked_calls, stack_groups, stuck};
pub use summary::{clocks, exits, summary, tracks, verification};
pub use traffic::{RankPair, rank_pairs, traffic};
pub use training::{collectives, step_times, stragglers};
pub(crate) use tree::{indented, node_label, tree_nodes_labelled};
pub use tree::{leading_time, tree, tree_nodes, tree_rows_within, tree_shares};
pub(crate) use waits::view_command;
pub use waits::{
    accounting, analysis, critical_path, efficiency, findings, rank_times, waits, waits_by_path,
};
