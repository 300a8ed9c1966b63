//! The counters and marks of tracks, read once so that no query has to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use trace_analysis::{SeriesId, SeriesIndex};
use trace_core::read::{Cancelled, Run, TrackIndex};

use crate::lock::lock;

/// The points of each track that has any. [`crate::request::Series`] fills the cache, and queries read it.
#[derive(Default)]
pub struct PointCache {
    by_track: Mutex<HashMap<TrackIndex, Arc<SeriesIndex>>>,
}

impl PointCache {
    /// The points of `track`, if they have been read.
    pub fn get(&self, track: TrackIndex) -> Option<Arc<SeriesIndex>> {
        lock(&self.by_track).get(&track).cloned()
    }

    /// Reads the tracks of `series` that are not here yet. The series are in the order of their tracks.
    pub fn fill(&self, run: &Run, series: impl Iterator<Item = SeriesId>) -> Result<(), Cancelled> {
        let mut tracks: Vec<TrackIndex> = series.map(|id| id.track).collect();
        tracks.dedup();
        tracks.retain(|&track| self.get(track).is_none());
        let read_track = |index: TrackIndex| {
            let (process, track) = run.track(index);
            Ok((index, Arc::new(SeriesIndex::build(process, track)?)))
        };
        let found: Result<Vec<_>, Cancelled> = tracks.into_par_iter().map(read_track).collect();
        lock(&self.by_track).extend(found?);
        Ok(())
    }
}
