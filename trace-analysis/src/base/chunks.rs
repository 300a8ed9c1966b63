//! Which part of a thread's time each chunk accounts for. This is the rule for gaps and unfinished calls.
//!
//! - A chunk accounts for the time from its start to its end. A thread's chunks tile its time.
//! - A *gap* is one or more chunks that are missing or cannot be read. Its time is in no span.
//! - The track's last chunk also accounts for the time up to the process's horizon, and the spans that it leaves
//!   open are *unfinished*. A span that is open before a gap is not: it may have ended there.
//!
//! The span stream applies the rule from one chunk to the next. The flat profile and the call tree apply it to
//! single chunks, so that they can spread one thread over all cores.

use trace_core::LocalNs;
use trace_core::read::Track;

use super::scope::Window;

/// Whether no gap lies between `last_read`, the latest chunk that has been read, and `chunk`.
pub fn continues(track: &Track, last_read: Option<usize>, chunk: usize) -> bool {
    last_read == chunk.checked_sub(1) && track.follows_on(chunk)
}

/// Whether the spans that `chunk` leaves open are unfinished.
pub fn is_last(track: &Track, chunk: usize) -> bool {
    chunk + 1 == track.chunks().len()
}

/// The time from which the spans that are open at the start of `chunk` count.
pub fn accounted_from(track: &Track, chunk: usize) -> LocalNs {
    track.chunks()[chunk].head.start.get()
}

/// The time up to which the spans that `chunk` leaves open count.
pub fn accounted_until(track: &Track, chunk: usize) -> LocalNs {
    if is_last(track, chunk) { track.horizon() } else { track.chunks()[chunk].head.end.get() }
}

/// One chunk that a worker reads alone, for its part of a window.
#[derive(Clone, Copy)]
pub struct ChunkTask<'a> {
    pub track: &'a Track,
    pub chunk: usize,
    pub window: Window,
    /// Whether no later chunk is read. This task then counts the calls that are open at the window's end.
    pub is_last_in_window: bool,
}

impl<'a> ChunkTask<'a> {
    /// A task for each chunk of `track` that touches `window`.
    pub fn list(track: &'a Track, window: Window) -> Vec<Self> {
        let task = |chunk| Self { track, chunk, window, is_last_in_window: false };
        let mut tasks: Vec<Self> = track.chunks_in(window.from, window.to).map(task).collect();
        if let Some(last) = tasks.last_mut() {
            last.is_last_in_window = true;
        }
        tasks
    }

    /// The part of the window that this chunk accounts for.
    pub fn accounted_time(&self) -> Window {
        Window {
            from: self.window.clip(accounted_from(self.track, self.chunk)),
            to: self.window.clip(accounted_until(self.track, self.chunk)),
        }
    }
}
