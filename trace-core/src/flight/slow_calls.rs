//! Finding the calls that have passed their limits.

use std::ops::Range;

use super::names::Names;
use crate::codec::Visitor;
use crate::format::chunk::WholeHead;
use crate::model::{Detail, LocalNs, NameId, Open};

/// Whether a call that lasts longer than `limit_ns` can end in the chunk with this head.
pub fn may_end_in(head: &WholeHead, limit_ns: u64) -> bool {
    let earliest_start = head.closes.last().map_or(head.fixed.start, |outermost| outermost.start);
    head.fixed.end.get() - earliest_start.get() > limit_ns
}

/// Collects the slow calls that end in a chunk.
pub struct SlowCalls<'a> {
    names: &'a Names,
    pub found: Vec<Range<LocalNs>>,
}

impl<'a> SlowCalls<'a> {
    pub fn new(names: &'a Names) -> Self {
        Self { names, found: Vec::new() }
    }

    /// Takes a call of `name` that has lasted from `start` to `end`.
    #[inline]
    pub fn offer(&mut self, name: NameId, start: LocalNs, end: LocalNs) {
        if self.names.get(name).limit_ns.is_some_and(|limit_ns| end.saturating_sub(start) > limit_ns) {
            self.found.push(start..end);
        }
    }
}

impl Visitor for SlowCalls<'_> {
    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.offer(open.name, open.start, time);
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::Interval { name, duration_ns, .. } = detail {
            self.offer(name, time, time + duration_ns);
        }
    }
}
