//! What a folded polling loop adds to a profile.
//!
//! The writer folds a loop of unsuccessful polls into one span. A *repeat* is a detail in that span which stands
//! for many calls of one function.

use super::ids::NameId;
use super::meta::Totals;

struct Repeat {
    name: NameId,
    calls: u64,
    /// The time within the calls, without the loop's own time between them.
    busy_ns: u64,
}

impl Repeat {
    fn weight(&self) -> u128 {
        u128::from(self.busy_ns.max(1))
    }
}

/// The repeats of one span, which come just before the span's leave.
#[derive(Default)]
pub struct Polls(Vec<Repeat>);

impl Polls {
    /// Adds one repeat.
    pub fn add(&mut self, name: NameId, calls: u64, busy_ns: u64) {
        self.0.push(Repeat { name, calls, busy_ns });
    }

    /// Forgets repeats that something other than a leave has followed.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Whether there are no repeats, so that the span is an ordinary call.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Shares out the `ns` of a span called `span` among its repeats, in their order, and forgets the repeats.
    ///
    /// Each repeat gets a part in proportion to the time within its calls, and so also gets a part of the loop's
    /// own time between them. Every call counts with the mean length of its repeat.
    pub fn take(&mut self, span: NameId, ns: u64) -> Vec<Totals> {
        let mut ns_left = ns;
        let mut weight_left: u128 = self.0.iter().map(Repeat::weight).sum();
        let mut totals = Vec::with_capacity(self.0.len());
        for repeat in self.0.drain(..) {
            let share_ns = (u128::from(ns_left) * repeat.weight() / weight_left) as u64;
            ns_left -= share_ns;
            weight_left -= repeat.weight();
            let mean_ns = share_ns / repeat.calls.max(1);
            totals.push(Totals {
                name: if repeat.name == NameId::NONE { span } else { repeat.name },
                calls: repeat.calls,
                total_ns: share_ns,
                inclusive_ns: share_ns,
                exclusive_ns: share_ns,
                min_ns: mean_ns,
                max_ns: mean_ns,
                ..Totals::default()
            });
        }
        totals
    }
}
