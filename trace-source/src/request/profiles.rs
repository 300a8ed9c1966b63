//! Requests for the time in each region or on each call path.

use serde::{Deserialize, Serialize};
use trace_analysis::{
    self as analysis, FunctionProfile, RegionKind, RegionProfile, RoleGroup, Scope, ThreadTime, View,
};
use trace_core::Category;

use super::context::Context;
use crate::failure::Failure;

/// Asks for the flat profile.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Profile {
    /// The part of the run to count.
    pub scope: Scope,
}

/// The answer to [`Profile`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Profiles {
    /// Where all thread time went.
    pub time: ThreadTime,
    /// The exact time in each region.
    pub regions: Vec<RegionProfile>,
    /// The estimated time in each sampled function, without its lines.
    pub sampled: FunctionProfile,
}

impl Profiles {
    /// The regions, and then the threads' time outside them as one more, unless there is none or samples tell of it.
    pub fn regions_and_outside(&self) -> Vec<RegionProfile> {
        let on_threads = self.regions.iter().filter(|region| region.kind == RegionKind::Host);
        let outside_ns = on_threads
            .fold(self.time.total_ns(), |rest_ns, region| rest_ns.saturating_sub(region.exclusive_ns));
        let mut rows = self.regions.clone();
        if outside_ns > 0 && !self.sampled.is_sampled() {
            rows.push(RegionProfile {
                name: RoleGroup::Outside.label().into(),
                kind: RegionKind::Host,
                category: Category::User,
                calls: 0,
                throttled: 0,
                total_ns: 0,
                inclusive_ns: outside_ns,
                exclusive_ns: outside_ns,
                min_ns: 0,
                max_ns: 0,
                unfinished: 0,
                bytes: 0,
            });
        }
        rows
    }
}

impl Profile {
    pub(super) fn answer(&self, context: &Context) -> Result<Profiles, Failure> {
        let flat = analysis::profiles::flat_profile(context.run, &self.scope)?;
        let sampled = analysis::profiles::functions(context.run, &self.scope)?;
        Ok(Profiles {
            time: flat.time,
            regions: flat.regions,
            sampled: FunctionProfile { lines: Vec::new(), ..sampled },
        })
    }
}

/// Asks for the call tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tree {
    /// The part of the run to count.
    pub scope: Scope,
    /// Whether paths run from callers to callees, or the reverse.
    pub view: View,
}

/// The answer to [`Tree`].
#[derive(Debug, Serialize, Deserialize)]
pub struct CallPaths {
    /// The paths.
    pub tree: analysis::Tree,
    /// The threads' time on no path. It is 0 where samples tell of that time, and from the bottom up.
    pub outside_ns: u64,
}

impl Tree {
    pub(super) fn answer(&self, context: &Context) -> Result<CallPaths, Failure> {
        let tree = analysis::profiles::tree(context.run, &self.scope, self.view)?;
        let mut outside_ns = 0;
        if self.view == View::TopDown && tree.sampling.is_none() {
            outside_ns = analysis::profiles::time_outside_tree(context.run, &self.scope, &tree)?;
        }
        Ok(CallPaths { tree, outside_ns })
    }
}

/// Asks for the time in each group of roles, by rank and over time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Roles {
    /// The part of the run to count.
    pub scope: Scope,
}

impl Roles {
    pub(super) fn answer(&self, context: &Context) -> Result<analysis::RoleTimes, Failure> {
        const BINS: usize = 400;
        Ok(analysis::profiles::role_times(context.run, &self.scope, BINS)?)
    }
}

/// Asks what was done to each file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Files {
    /// The part of the run to count.
    pub scope: Scope,
}

impl Files {
    pub(super) fn answer(&self, context: &Context) -> Result<Vec<analysis::FileUse>, Failure> {
        Ok(analysis::profiles::files(context.run, &self.scope)?)
    }
}

/// Asks for the waits for each lock.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Locks {
    /// The part of the run to count.
    pub scope: Scope,
}

impl Locks {
    pub(super) fn answer(&self, context: &Context) -> Result<analysis::LockProfile, Failure> {
        Ok(analysis::profiles::locks(context.run, &self.scope)?)
    }
}
