//! One region's figures, while they are added up and when they are done.

use serde::{Deserialize, Serialize};
use trace_core::Category;
use trace_core::meta::Totals;

use crate::base::RegionKind;
use crate::base::sums::add;

/// One region's figures, summed over tracks and processes. Sums saturate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionProfile {
    /// What users call the region.
    pub name: String,
    /// Where the region ran.
    pub kind: RegionKind,
    /// The kind of work that the region does. If its definitions differ, the one with the highest code.
    pub category: Category,
    /// The finished calls, at every level of a recursion.
    pub calls: u64,
    /// The part of `calls` that was only counted, and is in none of the times.
    pub throttled: u64,
    /// The sum of the lengths of the finished calls that were not throttled.
    pub total_ns: u64,
    /// The time during which the region was open, counting a recursion once. For intervals, `total_ns`.
    pub inclusive_ns: u64,
    /// The time during which the region was innermost. For intervals, `total_ns`, or 0 for a profiler's brackets.
    pub exclusive_ns: u64,
    /// The shortest finished span, or 0 if there is none.
    pub min_ns: u64,
    /// The longest finished span, or 0 if there is none.
    pub max_ns: u64,
    /// The spans that never end. They count as open up to their process's horizon.
    pub unfinished: u64,
    /// The bytes that the calls sent, received, read, wrote or copied. For a collective, those that they gave.
    pub bytes: u64,
}

impl RegionProfile {
    /// The finished calls that were not throttled, and so were timed.
    pub fn traced_calls(&self) -> u64 {
        self.calls - self.throttled
    }

    /// The mean length of the calls that were timed, if any was.
    pub fn mean_ns(&self) -> Option<u64> {
        self.total_ns.checked_div(self.traced_calls())
    }
}

/// A [`RegionProfile`] in the making. The fields that every event touches share a cache line.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[repr(align(64))]
pub struct Tally {
    calls: u64,
    throttled: u64,
    total_ns: u64,
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
    /// `u64::MAX` until a call has been timed.
    pub min_ns: u64,
    max_ns: u64,
    pub unfinished: u64,
    /// The time of the region's polling loops, which is in the sums once for the span and once for its calls.
    pub counted_twice_ns: u64,
    pub bytes: u64,
    /// How often the region is on the stack now. It is zero between chunks.
    pub open_levels: u32,
    category: Category,
}

impl Tally {
    pub const EMPTY: Self = Self {
        calls: 0,
        throttled: 0,
        total_ns: 0,
        inclusive_ns: 0,
        exclusive_ns: 0,
        min_ns: u64::MAX,
        max_ns: 0,
        unfinished: 0,
        counted_twice_ns: 0,
        bytes: 0,
        open_levels: 0,
        category: Category::User,
    };

    /// The tally of calls that have no events of their own.
    pub fn of_totals(totals: &Totals, category: Category) -> Self {
        Self {
            calls: totals.calls,
            throttled: totals.throttled.min(totals.calls),
            total_ns: totals.total_ns,
            inclusive_ns: totals.inclusive_ns,
            exclusive_ns: totals.exclusive_ns,
            min_ns: if totals.timed_calls() > 0 { totals.min_ns } else { u64::MAX },
            max_ns: totals.max_ns,
            unfinished: totals.unfinished,
            category,
            ..Self::EMPTY
        }
    }

    /// Counts a finished call that lasted `ns`.
    #[inline]
    pub fn add_call(&mut self, ns: u64) {
        self.calls += 1;
        add(&mut self.total_ns, ns);
        self.min_ns = self.min_ns.min(ns);
        self.max_ns = self.max_ns.max(ns);
    }

    /// Counts calls that have no spans and no times.
    pub fn add_counted_calls(&mut self, calls: u64) {
        add(&mut self.calls, calls);
        add(&mut self.throttled, calls);
    }

    /// Takes one level off the stack, which has been there for `ns` of this chunk. Only the outermost level of a
    /// recursion adds inclusive time.
    #[inline]
    pub fn close_level(&mut self, ns: u64) {
        self.open_levels -= 1;
        add(&mut self.inclusive_ns, if self.open_levels == 0 { ns } else { 0 });
    }

    /// Notes the category of a definition that has added to this tally.
    #[inline]
    pub fn note_category(&mut self, category: Category) {
        self.category = self.category.max(category);
    }

    pub fn merge(&mut self, other: &Self) {
        add(&mut self.calls, other.calls);
        add(&mut self.throttled, other.throttled);
        add(&mut self.bytes, other.bytes);
        add(&mut self.unfinished, other.unfinished);
        add(&mut self.counted_twice_ns, other.counted_twice_ns);
        add(&mut self.total_ns, other.total_ns);
        add(&mut self.inclusive_ns, other.inclusive_ns);
        add(&mut self.exclusive_ns, other.exclusive_ns);
        self.min_ns = self.min_ns.min(other.min_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        self.note_category(other.category);
    }

    /// The finished figures, unless the region has none.
    pub fn into_row(self, name: String, kind: RegionKind) -> Option<RegionProfile> {
        // A span that ends in a gap has time and no call.
        if self.calls == 0 && self.unfinished == 0 && self.inclusive_ns == 0 {
            return None;
        }
        Some(RegionProfile {
            name,
            kind,
            category: self.category,
            calls: self.calls,
            throttled: self.throttled,
            total_ns: self.total_ns,
            inclusive_ns: self.inclusive_ns.saturating_sub(self.counted_twice_ns),
            exclusive_ns: self.exclusive_ns.saturating_sub(self.counted_twice_ns),
            min_ns: self.min_ns.min(self.max_ns),
            max_ns: self.max_ns,
            unfinished: self.unfinished,
            bytes: self.bytes,
        })
    }
}
