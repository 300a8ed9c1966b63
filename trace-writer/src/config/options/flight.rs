//! The options of the flight recorder.

use std::ops::RangeInclusive;

use trace_core::flight::Policy;

use super::filter::Filter;
use super::quantities::parse_duration_ns;

/// From a millisecond to a year.
const LAST_NS: RangeInclusive<u64> = 1_000_000..=365 * 24 * 3600 * 1_000_000_000;
/// The newest stretch if only `keep-slow` is given.
const DEFAULT_LAST_NS: u64 = 10_000_000_000;

/// The calls of some regions are slow past some time.
#[derive(Clone, Debug)]
struct SlowRule {
    regions: Filter,
    limit_ns: u64,
}

/// The `keep-last` and `keep-slow` options.
#[derive(Clone, Debug, Default)]
pub struct FlightOptions {
    last_ns: Option<u64>,
    slow_rules: Vec<SlowRule>,
}

impl FlightOptions {
    /// `None` if `value` is no fit time.
    pub(super) fn set_last(&mut self, value: &str) -> Option<()> {
        self.last_ns = Some(parse_duration_ns(value).filter(|ns| LAST_NS.contains(ns))?);
        Some(())
    }

    /// Adds a rule of the form `GLOBS>TIME`. `None` if `value` is none.
    pub(super) fn add_slow_rule(&mut self, value: &str) -> Option<()> {
        let (globs, time) = value.rsplit_once('>')?;
        let limit_ns = parse_duration_ns(time.trim()).filter(|ns| ns <= LAST_NS.end())?;
        let mut regions = Filter::default();
        regions.include(globs)?;
        self.slow_rules.push(SlowRule { regions, limit_ns });
        Some(())
    }

    /// What to keep, unless that is everything.
    pub fn policy(&self) -> Option<Policy> {
        let highest_limit_ns = self.slow_rules.iter().map(|rule| rule.limit_ns).max();
        let last_ns = self.last_ns.or(highest_limit_ns.and(Some(DEFAULT_LAST_NS)))?;
        Some(Policy { last_ns, highest_limit_ns })
    }

    /// The time past which a call of this region is slow, if it has one.
    pub(crate) fn limit_of(&self, region: &str) -> Option<u64> {
        self.slow_rules.iter().filter(|rule| rule.regions.admits(region)).map(|rule| rule.limit_ns).min()
    }
}
