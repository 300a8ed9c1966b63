//! Time by track and call path.

use crate::base::sums::add;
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
    pub fn into_list(self) -> Vec<Self> {
        if self.ns > 0 { vec![self] } else { Vec::new() }
    }
}

/// Leaves one share for each track and path, in their order.
pub fn combine(shares: &mut Vec<TimeShare>) {
    shares.sort_unstable_by_key(|share| share.on);
    shares.dedup_by(|later, first| {
        let is_same = first.on == later.on;
        if is_same {
            add(&mut first.ns, later.ns);
        }
        is_same
    });
}
