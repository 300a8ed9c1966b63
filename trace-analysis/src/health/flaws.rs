//! Losses, repairs and unfinished calls, counted by track.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_core::read::TrackIndex;
use trace_core::{LossCause, NameId};

use crate::base::sums::{add, total};

/// A way in which a track's events differ from whole and balanced ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FlawKind {
    /// The recorder lost or repaired something.
    Loss(LossCause),
    /// A call never ends.
    Unfinished,
}

/// All of a run's flaws of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flaw {
    /// The kind of flaw.
    pub kind: FlawKind,
    /// How often it occurs.
    pub count: u64,
    /// The tracks on which it occurs, in the run's order.
    pub tracks: Vec<TrackFlaw>,
}

/// One track's flaws of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackFlaw {
    /// The track.
    pub track: TrackIndex,
    /// How often the flaw occurs there.
    pub count: u64,
    /// The first region concerned, or [`NameId::NONE`].
    pub region: NameId,
}

/// The flaws of some chunks.
#[derive(Default)]
pub struct FlawCounts {
    by_kind: BTreeMap<FlawKind, BTreeMap<TrackIndex, TrackFlaw>>,
}

impl FlawCounts {
    pub fn add(&mut self, kind: FlawKind, more: TrackFlaw) {
        if more.count == 0 {
            return;
        }
        let known =
            self.by_kind.entry(kind).or_default().entry(more.track).or_insert(TrackFlaw { count: 0, ..more });
        add(&mut known.count, more.count);
        if known.region == NameId::NONE {
            known.region = more.region;
        }
    }

    /// Adds the flaws of later chunks.
    pub fn merge(&mut self, later: Self) {
        for (kind, tracks) in later.by_kind {
            for flaw in tracks.into_values() {
                self.add(kind, flaw);
            }
        }
    }

    pub fn count(&self, kind: FlawKind) -> u64 {
        self.by_kind.get(&kind).map_or(0, |tracks| total(tracks.values().map(|flaw| flaw.count)))
    }

    /// One flaw for each kind that occurs, in the order of the kinds.
    pub fn list(&self) -> Vec<Flaw> {
        let mut flaws = Vec::new();
        for (&kind, tracks) in &self.by_kind {
            flaws.push(Flaw { kind, count: self.count(kind), tracks: tracks.values().copied().collect() });
        }
        flaws
    }
}
