//! One peer's share of a run, and the profiles that the peers make of their shares.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use trace_core::read::problem::Problem;
use trace_core::read::{Options, Process, Run};

use super::plan::{Hooks, Plan, ProcessIdentity};
use crate::base::paths::Paths;
use crate::base::peers::{Failure, Peers, broadcast, guarded, reduce, reduce_or_fail_everywhere};
use crate::base::scope::{Scope, ScopedProcess, Window};
use crate::profiles::callers::{Caller, CallerSums};
use crate::profiles::files::{FileSums, FileUse};
use crate::profiles::flat::{FlatProfile, FlatSums};
use crate::profiles::functions::{FunctionProfile, FunctionSums};
use crate::profiles::locks::{LockProfile, LockSums};
use crate::profiles::tree::{Content, Tree, TreeSums, View};

/// The files that one peer has opened.
struct OwnPart {
    run: Run,
    /// The ranks that are this peer's to read. A merged file holds others too.
    ranks: RangeInclusive<u32>,
}

/// One peer's share of a run. All peers but the first get only a part of each result.
pub struct Share<'a> {
    peers: &'a dyn Peers,
    /// A failure to open is kept, and reaches the other peers with the first result.
    own: Result<Option<OwnPart>, Failure>,
    scope: &'a Scope,
    /// See [`Plan::windows`].
    windows: Option<BTreeMap<ProcessIdentity, Window>>,
    /// What the planning found wrong with the run.
    problems: Vec<Problem>,
    /// Whether any process of the whole run used MPI.
    pub uses_mpi: bool,
}

impl<'a> Share<'a> {
    /// Shares out the run at the first peer's `paths`, and reads the heads of this peer's files.
    pub fn distribute(
        peers: &'a dyn Peers,
        paths: Result<&[PathBuf], Failure>,
        options: &Options,
        scope: &'a Scope,
        hooks: &Hooks,
    ) -> Result<Self, Failure> {
        let mut problems = Vec::new();
        let mut plan = Plan::agree(peers, paths, options, scope, hooks, &mut problems)?;
        let assignment = plan.assignments.swap_remove(peers.index());
        let own = guarded(peers, || {
            let Some(assignment) = assignment else { return Ok(None) };
            let run = Run::read_native(&assignment.paths, options).map_err(Failure::other)?;
            Ok(Some(OwnPart { run, ranks: assignment.ranks }))
        });
        Ok(Self { peers, own, scope, windows: plan.windows, problems, uses_mpi: plan.uses_mpi })
    }

    /// What [`crate::profiles::flat_profile`] gives for the whole run.
    pub fn flat_profile(&self) -> Result<FlatProfile, Failure> {
        let own = self.work_for_totals(|processes| FlatSums::of(processes, !self.scope.has_window()));
        Ok(reduce_or_fail_everywhere(self.peers, own, FlatSums::merge)?.into_profile())
    }

    /// What [`crate::profiles::functions`] gives for the whole run.
    pub fn functions(&self) -> Result<FunctionProfile, Failure> {
        let own = self.work_for_totals(|processes| FunctionSums::of(processes, !self.scope.has_window()));
        Ok(reduce_or_fail_everywhere(self.peers, own, FunctionSums::merge)?.into_profile())
    }

    /// What [`crate::profiles::callers`] gives for the whole run.
    pub fn callers(&self) -> Result<Vec<Caller>, Failure> {
        let own = self.work(CallerSums::of);
        Ok(reduce_or_fail_everywhere(self.peers, own, CallerSums::merge)?.into_rows())
    }

    /// What [`crate::profiles::files`] gives for the whole run.
    pub fn files(&self) -> Result<Vec<FileUse>, Failure> {
        let own = self.work_for_totals(|processes| FileSums::of(processes, self.scope));
        Ok(reduce_or_fail_everywhere(self.peers, own, FileSums::merge)?.into_rows())
    }

    /// What [`crate::profiles::locks`] gives for the whole run.
    pub fn locks(&self) -> Result<LockProfile, Failure> {
        let own = self.work(LockSums::of);
        Ok(reduce_or_fail_everywhere(self.peers, own, LockSums::merge)?.into_profile())
    }

    /// What [`crate::profiles::tree_of`] gives for the whole run.
    ///
    /// First the names and paths are merged, with no figures, and broadcast. All peers then have one numbering, so
    /// their figures are tables of one shape.
    pub fn tree(&self, view: View, content: Content) -> Result<Tree, Failure> {
        let own = self.work(|processes| TreeSums::of(processes, view, content));
        let own_paths = own.as_ref().map(|own| own.paths.clone()).map_err(Failure::clone);
        let merged = reduce(self.peers, own_paths, |paths, later| {
            paths.absorb(&later);
        });
        let merged = broadcast(self.peers, || merged)?;

        // Paths that were received cannot be searched, so they are copied into new ones.
        let mut paths = Paths::default();
        paths.absorb(&merged);
        let own_figures = own.map(|own| own.figures_renumbered_for(&mut paths));
        let figures = reduce_or_fail_everywhere(self.peers, own_figures, |figures, later| {
            figures.append(paths.len(), 0.., later);
        })?;
        if self.peers.index() != 0 {
            return Ok(Tree::default());
        }
        Ok(TreeSums { paths, figures }.to_tree(view))
    }

    /// What is wrong with the run, as far as the work so far has shown.
    pub fn problems(&self) -> Result<BTreeSet<Problem>, Failure> {
        let mut problems = BTreeSet::from_iter(self.problems.iter().cloned());
        if let Ok(Some(own)) = &self.own {
            problems.extend(own.run.problems_of_files());
            problems.extend(own.run.dropped_events());
        }
        reduce_or_fail_everywhere(self.peers, Ok(problems), BTreeSet::extend)
    }

    /// Runs `work` on this peer's processes.
    fn work<T>(&self, work: impl FnOnce(&[ScopedProcess]) -> T) -> Result<T, Failure> {
        self.work_in(self.windows.as_ref(), work)
    }

    /// Like [`Share::work`], for figures that include the sums of what has been let go if the scope has no window.
    fn work_for_totals<T>(&self, work: impl FnOnce(&[ScopedProcess]) -> T) -> Result<T, Failure> {
        self.work_in(self.windows.as_ref().filter(|_| self.scope.has_window()), work)
    }

    fn work_in<T>(
        &self,
        windows: Option<&BTreeMap<ProcessIdentity, Window>>,
        work: impl FnOnce(&[ScopedProcess]) -> T,
    ) -> Result<T, Failure> {
        let window_of = |process: &Process| match windows {
            Some(windows) => windows.get(&ProcessIdentity::of(process)).copied(),
            None => Some(Window::ALL),
        };
        let mut processes = Vec::new();
        if let Some(own) = self.own.as_ref().map_err(Failure::clone)? {
            for process in own.run.processes() {
                let is_own =
                    own.ranks.contains(&process.meta.rank) && self.scope.ranks.contains(process.meta.rank);
                if is_own && let Some(window) = window_of(process) {
                    processes.push(ScopedProcess { process, window });
                }
            }
        }
        guarded(self.peers, || Ok(work(&processes)))
    }
}
