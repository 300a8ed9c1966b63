//! Cutting a track's time into parts, which workers count alone.

use trace_core::read::Track;

use crate::base::chunks::ChunkTask;
use crate::base::scope::Window;

/// A part has this many chunks at most. They share the reading of a thread's states, whose blocks span many chunks.
const CHUNKS_PER_PART: usize = 16;

/// Some successive chunks of one track, and the time around them.
pub struct TrackPart<'a> {
    /// The part's time. The parts of a thread tile the scope's window.
    pub window: Window,
    pub chunks: Vec<ChunkTask<'a>>,
}

impl<'a> TrackPart<'a> {
    /// The parts of `track` in `window`. There is at least one.
    pub fn list(track: &'a Track, window: Window) -> Vec<Self> {
        let tasks = ChunkTask::list(track, window);
        let mut groups = tasks.chunks(CHUNKS_PER_PART);
        let mut current = Self { window, chunks: groups.next().unwrap_or_default().to_vec() };
        let mut parts = Vec::new();
        for group in groups {
            let from = group[0].accounted_time().from;
            current.window.to = from;
            parts.push(current);
            current = Self { window: Window { from, to: window.to }, chunks: group.to_vec() };
        }
        parts.push(current);
        parts
    }
}
