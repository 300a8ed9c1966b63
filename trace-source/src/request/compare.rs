//! The request that compares the run with another.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use trace_analysis::profiles::SampledChange;
use trace_analysis::{self as analysis, Frame, Means};
use trace_convert::Progress;
use trace_core::read::{Options, Pick, Run};

use super::context::Context;
use super::diff_flame::{self, DiffNode};
use crate::failure::Failure;
use crate::location::expand_home;
use crate::open::open;

/// A comparison lists this many call paths at most: those that changed most.
const MAX_CHANGES: usize = 2000;

/// Asks what has changed since an earlier run, the baseline.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Compare {
    /// The baseline's path, on the machine that holds this run.
    pub baseline: PathBuf,
}

/// One call path in both runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct PathChange {
    /// The calls on the path.
    pub path: Vec<Frame>,
    /// The path's figures in the baseline.
    pub before: Means,
    /// The path's figures in this run.
    pub after: Means,
}

/// One sampled call path in both runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct SampledPathChange {
    /// The regions and frames on the path.
    pub path: Vec<Frame>,
    /// The path's estimates in both runs, with their errors.
    pub change: SampledChange,
}

/// How this run differs from the baseline.
#[derive(Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// The length of the baseline, and of this run.
    pub duration_ns: [u64; 2],
    /// The number of ranks in the baseline, and in this run.
    pub ranks: [usize; 2],
    /// The call paths that changed most.
    pub changes: Vec<PathChange>,
    /// How many call paths there are in all.
    pub paths: usize,
    /// The sampled paths that changed most, if both runs have samples.
    pub sampled_changes: Vec<SampledPathChange>,
    /// The exact paths of the threads, as a tree.
    pub tree: Vec<DiffNode>,
    /// The sampled paths as a tree, if both runs have samples.
    pub sampled_tree: Vec<DiffNode>,
    /// Whether events are missing from the baseline.
    pub is_incomplete: bool,
}

impl Compare {
    pub(super) fn answer(&self, context: &Context) -> Result<Comparison, Failure> {
        let options = Options { pick: Pick::Newest, ..context.options.clone() };
        let paths = [expand_home(&self.baseline)];
        let baseline = open(&paths, &options, &Progress::default()).map_err(Failure::refused)?;
        check_has_call_paths(&baseline)?;
        check_has_call_paths(context.run)?;
        if [&baseline, context.run].iter().any(|run| !run.kept_stretches().is_empty()) {
            return Err(Failure::refused(
                "the flight recorder has let go of some of a run, and only whole runs' call paths can be compared",
            ));
        }

        let diff = analysis::profiles::diff([&baseline, context.run])?;
        let changes = diff.changes.iter().take(MAX_CHANGES).map(|change| PathChange {
            path: diff.path(change),
            before: change.before,
            after: change.after,
        });
        let mut sampled_changes = Vec::new();
        if let Some(sampled) = &diff.sampled {
            for &change in sampled.changes.iter().take(MAX_CHANGES) {
                sampled_changes.push(SampledPathChange { path: sampled.path(&change), change });
            }
        }
        Ok(Comparison {
            duration_ns: diff.duration_ns,
            ranks: diff.ranks,
            changes: changes.collect(),
            paths: diff.changes.len(),
            sampled_changes,
            tree: diff_flame::exact_nodes(&diff),
            sampled_tree: diff.sampled.as_ref().map(diff_flame::sampled_nodes).unwrap_or_default(),
            is_incomplete: baseline.problems().iter().any(|problem| problem.is_incomplete()),
        })
    }
}

fn check_has_call_paths(run: &Run) -> Result<(), Failure> {
    let Some(table) = run.processes().iter().find(|process| process.table_ns.is_some()) else {
        return Ok(());
    };
    Err(Failure::Refused(format!("{} is a time table, which has no call paths", table.path().display())))
}
