//! Successive cues of one feed.

use serde::{Deserialize, Serialize};

use super::cue::Cue;
use super::path_map::NewPaths;
use crate::base::sync_events::PathTime;

/// The batches of all feeds together have about this many cues.
const TOTAL_CUES: usize = 1 << 18;

/// How many cues a batch has, among so many feeds. Short batches stay in a core's cache.
pub fn batch_len(feed_count: usize) -> usize {
    (TOTAL_CUES / feed_count).clamp(1 << 8, 1 << 11)
}

#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    /// The call paths that the feed has met since its last batch.
    pub paths: NewPaths,
    /// There are none only once the feed has ended.
    pub cues: Vec<Cue>,
    /// The cues' times by path, one after another.
    pub spent: Vec<PathTime>,
}

impl Batch {
    /// Whether the batch is as large as `len` cues usually are.
    #[inline]
    pub fn is_full(&self, len: usize) -> bool {
        self.cues.len() >= len || self.spent.len() >= 16 * len
    }
}
