//! Call-path profiles: a tree for each rank, and statistics across the ranks' trees.
//!
//! `count_calls` and `count_work` fill one rank's tree, `bottom_up` may turn it over, and `across_ranks` merges the
//! ranks' trees. For a process that was sampled, `count_samples` adds the frames of its call stacks (`steps`), which
//! `align` lines up with its regions.

mod across_ranks;
mod align;
mod awake_time;
mod bottom_up;
mod count_calls;
mod count_samples;
mod count_work;
mod rank_tree;
mod result;
mod spread;
mod steps;

use trace_core::read::{Cancel, Cancelled, Run};

use crate::base::Scope;
pub(super) use across_ranks::TreeSums;
pub(super) use awake_time::has_unfinished_spans;
pub use result::{Content, Estimate, Tree, TreeNode, TreeSampling, View};
pub use spread::Spread;
pub(crate) use steps::OFFSET_MARK;
pub(super) use steps::file_name;

/// The call-path profile of `scope`, with any samples. Spans count as in [`crate::profiles::profile`].
pub fn tree(run: &Run, scope: &Scope, view: View) -> Result<Tree, Cancelled> {
    tree_of(run, scope, view, Content::WithSamples)
}

/// Like [`tree`], of the given `content`.
pub fn tree_of(run: &Run, scope: &Scope, view: View, content: Content) -> Result<Tree, Cancelled> {
    Cancel::whole_or_cancelled(|| TreeSums::of(&scope.select(run), view, content).to_tree(view))
}
