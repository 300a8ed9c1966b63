//! Polling loops. The recorder folds many short calls into one span, and says how many there were from each site.

use trace_core::NameId;
use trace_core::model::polls::Polls;

/// The calls that a polling loop made of one region from one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PollShare {
    /// The region that was called.
    pub name: NameId,
    /// The call site, or [`NameId::NONE`].
    pub site: NameId,
    /// How many calls there were.
    pub calls: u64,
    /// Their part of the loop's time.
    pub ns: u64,
}

/// The fields of a [`trace_core::Detail::Repeat`].
pub struct Repeat {
    pub name: NameId,
    pub site: NameId,
    pub calls: u64,
    pub busy_ns: u64,
}

/// The repeats of the innermost span, which come just before its leave.
#[derive(Default)]
pub struct PollingLoop {
    repeats: Vec<Repeat>,
}

impl PollingLoop {
    pub fn add(&mut self, repeat: Repeat) {
        self.repeats.push(repeat);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.repeats.clear();
    }

    /// Whether the span is an ordinary call.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.repeats.is_empty()
    }

    /// Shares out `ns` among the repeats of a span called `span`.
    pub fn shares(&self, span: NameId, ns: u64) -> Vec<PollShare> {
        let mut polls = Polls::default();
        for repeat in &self.repeats {
            polls.add(repeat.name, repeat.calls, repeat.busy_ns);
        }
        let mut shares = Vec::new();
        for (totals, repeat) in polls.take(span, ns).iter().zip(&self.repeats) {
            shares.push(PollShare {
                name: totals.name,
                site: repeat.site,
                calls: totals.calls,
                ns: totals.total_ns,
            });
        }
        shares
    }
}
