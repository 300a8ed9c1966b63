//! The request for how many levels each sampled thread's row needs.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use trace_analysis::Ranks;
use trace_core::read::{Cancel, TrackIndex};

use super::context::Context;
use crate::failure::Failure;
use crate::query::StackView;
use crate::samples::SampledTrack;

/// Asks for the depth of each sampled thread's deepest stack, as far as a view has levels.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackDepths {
    /// The view. For a compact one, most threads need only their first samples read.
    pub view: StackView,
}

impl StackDepths {
    pub(super) fn answer(&self, context: &Context) -> Result<BTreeMap<TrackIndex, usize>, Failure> {
        let tracks = context.sampled_tracks(&Ranks::default());
        let depths = || tracks.par_iter().map(|track| (track.index, self.depth_of(track))).collect();
        Ok(Cancel::whole_or_cancelled(depths)?)
    }

    fn depth_of(&self, track: &SampledTrack) -> usize {
        let mut seen = FxHashSet::default();
        let mut depth = 0;
        for sample in track.samples_from(0) {
            if seen.insert(sample.path) {
                depth = depth.max(track.frames(sample.path).len());
            }
            if depth >= self.view.max_levels() {
                return self.view.max_levels();
            }
        }
        depth
    }
}
