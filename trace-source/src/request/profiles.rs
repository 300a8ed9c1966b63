//! Requests for the time in each region or on each call path.

use serde::{Deserialize, Serialize};
use trace_analysis::{self as analysis, FunctionProfile, RegionProfile, Scope, ThreadTime, View};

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

impl Tree {
    pub(super) fn answer(&self, context: &Context) -> Result<analysis::Tree, Failure> {
        Ok(analysis::profiles::tree(context.run, &self.scope, self.view)?)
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
