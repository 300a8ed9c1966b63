//! The stretches around slow calls.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::LocalNs;

/// Stretches of time that do not touch, as their ends by their starts.
#[derive(Default)]
pub struct Stretches(BTreeMap<LocalNs, LocalNs>);

impl Stretches {
    /// Adds a stretch, and joins it with those that it touches.
    pub fn add(&mut self, mut stretch: Range<LocalNs>) {
        while let Some((start, end)) = self.last_that_touches(stretch.start, stretch.end) {
            self.0.remove(&start);
            stretch = stretch.start.min(start)..stretch.end.max(end);
        }
        self.0.insert(stretch.start, stretch.end);
    }

    /// Whether any stretch has a moment from `from` to `to`, both included.
    pub fn touch(&self, from: LocalNs, to: LocalNs) -> bool {
        self.last_that_touches(from, to).is_some()
    }

    fn last_that_touches(&self, from: LocalNs, to: LocalNs) -> Option<(LocalNs, LocalNs)> {
        let (&start, &end) = self.0.range(..=to).next_back()?;
        (end >= from).then_some((start, end))
    }
}
