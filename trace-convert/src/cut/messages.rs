//! Which messages a piece has whole. Half a message would be matched with another.

use rustc_hash::FxHashMap;
use trace_analysis::comms::messages;
use trace_analysis::{Listing, MessageEnd, Scope};
use trace_core::read::{Cancelled, Run, TrackIndex};
use trace_core::{LocalNs, RunNs};

use super::window::limits_time;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Send,
    Receive,
}

/// What a send or a receive is known by. Several may be alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EndKey {
    pub track: TrackIndex,
    pub time: LocalNs,
    pub side: Side,
    /// The world rank at the other end.
    pub peer: u32,
    pub tag: i64,
}

/// How many sends or receives there are with each key.
pub type EndCounts = FxHashMap<EndKey, u32>;

/// The ends of the messages that lie wholly in the scope's time. `None` if the scope has all of the run's time.
pub fn whole_in(run: &Run, scope: &Scope) -> Result<Option<EndCounts>, Cancelled> {
    if !limits_time(scope) {
        return Ok(None);
    }
    let within = scope.from.unwrap_or(0)..scope.to.unwrap_or(RunNs::MAX);
    let mut counts = EndCounts::default();
    for message in messages(run, &Listing { most: usize::MAX, within: Some(within), seed: 0 })?.listed {
        let mut count = |side, own: MessageEnd, other: MessageEnd| {
            let peer = run.processes()[other.track.process].meta.rank;
            let key = EndKey { track: own.track, time: own.time, side, peer, tag: message.tag };
            *counts.entry(key).or_default() += 1;
        };
        count(Side::Send, message.sent, message.received);
        count(Side::Receive, message.received, message.sent);
    }
    Ok(Some(counts))
}
