//! Time by track and call path.

use std::cmp::Reverse;

use crate::base::sums::{add, scaled, total};
use crate::base::trie::Node;

/// A thread or a stream, by its place among all the run's tracks.
pub type TrackNumber = u32;

/// A call path on one track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TrackPath {
    pub track: TrackNumber,
    pub path: Node,
}

/// Some time that one track spent on one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeShare {
    pub on: TrackPath,
    pub ns: u64,
}

impl TimeShare {
    #[inline]
    pub fn new(track: TrackNumber, path: Node, ns: u64) -> Self {
        Self { on: TrackPath { track, path }, ns }
    }

    /// A list of this share, or an empty one if the share has no time.
    #[inline]
    pub fn as_list(&self) -> &[Self] {
        if self.ns > 0 { std::slice::from_ref(self) } else { &[] }
    }
}

/// Leaves one share for each track and path, in their order.
pub fn combine(shares: &mut Vec<TimeShare>) {
    // One word is compared much faster than two fields.
    shares.sort_unstable_by_key(|share| u64::from(share.on.track) << 32 | u64::from(share.on.path));
    shares.dedup_by(|later, first| {
        let is_same = first.on == later.on;
        if is_same {
            add(&mut first.ns, later.ns);
        }
        is_same
    });
}

/// Leaves the `count` largest shares, in no order.
pub fn keep_largest(shares: &mut Vec<TimeShare>, count: usize) {
    if shares.len() > count {
        shares.select_nth_unstable_by_key(count, |share| (Reverse(share.ns), share.on));
        shares.truncate(count);
    }
}

/// Scales `shares` so that they sum to exactly `ns`. The first takes what rounding leaves over.
pub fn scale_to_sum(shares: &mut [TimeShare], ns: u64) {
    let mut ns_left = ns;
    let mut weight_left = total(shares.iter().map(|share| share.ns));
    for share in shares.iter_mut().rev() {
        let weight = share.ns;
        share.ns = scaled(ns_left, weight, weight_left);
        ns_left -= share.ns;
        weight_left = weight_left.saturating_sub(weight);
    }
}
