//! What a folded polling loop adds to a profile.

use crate::NameId;
use crate::meta::Totals;

/// The repeats of one span, which come just before its leave.
#[derive(Default)]
pub struct Polls(Vec<(NameId, u64, u64)>);

impl Polls {
    /// Adds one repeat.
    pub fn add(&mut self, name: NameId, calls: u64, busy_ns: u64) {
        self.0.push((name, calls, busy_ns));
    }

    /// Forgets repeats that something other than a leave has followed.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Whether the span is an ordinary call.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Shares out the `ns` of a span called `span` among its repeats, in their order, and forgets them.
    ///
    /// Each gets a part in proportion to the time within its calls, and so also of the loop's own time
    /// between them. Every call counts with the mean length of its repeat.
    pub fn take(&mut self, span: NameId, ns: u64) -> Vec<Totals> {
        let weight = |&(_, _, busy_ns): &(NameId, u64, u64)| u128::from(busy_ns.max(1));
        let (mut left, mut weights) = (ns, self.0.iter().map(weight).sum::<u128>());
        let share = |repeat @ (name, calls, _)| {
            let ns = (u128::from(left) * weight(&repeat) / weights) as u64;
            (left, weights) = (left - ns, weights - weight(&repeat));
            let (name, mean) = (if name == NameId::NONE { span } else { name }, ns / u64::max(calls, 1));
            let times = Totals { total_ns: ns, inclusive_ns: ns, exclusive_ns: ns, ..Totals::default() };
            Totals { name, calls, min_ns: mean, max_ns: mean, ..times }
        };
        self.0.drain(..).map(share).collect()
    }
}
