//! What a request is answered from.

use trace_analysis::Ranks;
use trace_core::read::{Options, Run};

use crate::point_cache::PointCache;
use crate::samples::{SampleCache, SampledTrack};

/// What a request is answered from, on the machine that holds the run.
pub struct Context<'a> {
    pub run: &'a Run,
    /// The options that the run was opened with.
    pub options: &'a Options,
    pub points: &'a PointCache,
    pub samples: &'a SampleCache,
}

impl<'a> Context<'a> {
    /// The sampled threads of these ranks.
    pub(super) fn sampled_tracks(&self, ranks: &Ranks) -> Vec<SampledTrack<'a>> {
        let sampled = self.run.track_indexes().filter_map(|index| self.samples.track(self.run, index));
        sampled.filter(|track| ranks.contains(track.process.meta.rank)).collect()
    }
}
