//! The analyses' results as sentences. The analyses themselves give only kinds, places and numbers.

mod accounting;
mod device_hangs;
mod function_names;
mod hangs;
mod health;
mod job_state;
mod profiles;
mod rank_sets;
mod sampling;
pub(crate) mod scaling;
mod symptoms;
mod training;
mod tree_nodes;
mod waits;

pub use accounting::{account, accounting_headline, without_findings};
pub use device_hangs::{group_wait, unfinished_kernels};
pub use function_names::{distinct_short_names, file_name, short_function_name, shorter_labels};
pub use hangs::{blocked, blocked_thread, capitalised, verdict_without_cause, verdicts};
pub use health::{crash, warnings};
pub use job_state::job_state;
pub use profiles::{NO_FILES, NO_LOCKS, diff_headline, file_totals, further_profiles, region_remarks};
pub use rank_sets::ranks;
pub use sampling::{
    all_thread_time, busy_helpers, counted, cut_stacks, dormant_threads, helpers, helpers_dominate,
    missing_lines, preemption_in_calls, rate_hz, sampling_basis, unseen_time, waits_are_unknown,
};
pub use training::straggler;
pub use tree_nodes::node_figures;
pub use waits::{efficiency, finding, finding_sentences, has_gain, merged_waits, next_step};
