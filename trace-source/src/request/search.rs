//! Requests for the calls whose names match a pattern.

use serde::{Deserialize, Serialize};
use trace_analysis::{self as analysis, Call, Pattern, Ranks, Scope};
use trace_core::RunNs;

use super::context::Context;
use crate::failure::Failure;

/// Asks for the statistics of all matching calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Matches {
    /// The names to look for.
    pub pattern: Pattern,
    /// The part of the run to search.
    pub scope: Scope,
}

impl Matches {
    pub(super) fn answer(&self, context: &Context) -> Result<analysis::Matches, Failure> {
        let matcher = self.pattern.compile().map_err(Failure::refused)?;
        Ok(analysis::lookup::matches(context.run, &self.scope, &matcher)?)
    }
}

/// Asks for the nearest matching call in one direction. See [`analysis::lookup::next_match`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NextMatch {
    /// The names to look for.
    pub pattern: Pattern,
    /// The ranks to search.
    pub ranks: Ranks,
    /// The time to search from.
    pub past_time: RunNs,
    /// The call to search from, among those that start at that time.
    pub past_call: Option<Call>,
    /// Whether to search later times, and not earlier ones.
    pub forward: bool,
}

impl NextMatch {
    pub(super) fn answer(&self, context: &Context) -> Result<Option<Call>, Failure> {
        let matcher = self.pattern.compile().map_err(Failure::refused)?;
        let past = (self.past_time, self.past_call);
        Ok(analysis::lookup::next_match(context.run, &self.ranks, &matcher, past, self.forward)?)
    }
}
