//! Requests for the calls whose names match a pattern.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_analysis::{self as analysis, Call, Highlight, Pattern, Ranks, Scope};
use trace_core::RunNs;
use trace_core::read::TrackIndex;
use trace_core::zoom::TileKey;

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

/// Asks where the matches are that are too short for a picture to be sure to show them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Highlights {
    /// The names to look for.
    pub pattern: Pattern,
    /// The part of the run to search.
    pub scope: Scope,
    /// A column is two to this power nanoseconds wide.
    pub level: u32,
    /// Whether longer matches count too, as they must where a row does not show calls.
    pub with_long_matches: bool,
}

impl Highlights {
    /// The most columns that a request may cover.
    const MAX_COLUMNS: u64 = 1 << 16;
    /// A match of so many columns has a box of its own in a track's row.
    const COLUMNS_OF_BOX: u64 = 4;

    pub(super) fn answer(&self, context: &Context) -> Result<BTreeMap<TrackIndex, Vec<Highlight>>, Failure> {
        let matcher = self.pattern.compile().map_err(Failure::refused)?;
        let time = self.scope.time_in(context.run);
        if self.level > TileKey::ROOT.level()
            || time.end.abs_diff(time.start) >> self.level > Self::MAX_COLUMNS
        {
            return Err(Failure::refused("that is too many columns"));
        }
        let limit_ns = if self.with_long_matches { u64::MAX } else { Self::COLUMNS_OF_BOX << self.level };
        Ok(analysis::lookup::highlights(context.run, &self.scope, &matcher, self.level, limit_ns)?)
    }
}
