//! CUPTI's correlation ids, which tie a call to the work that it launches. They rise with each call.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::{self, ProcessLocal, lock};

/// The correlation ids of the first launch after each pause and after each resume, by turns.
static PAUSE_EDGES: ProcessLocal<Mutex<Vec<u32>>> = ProcessLocal::new();
/// Whether the last launch was made during a pause.
static WAS_PAUSED: AtomicBool = AtomicBool::new(false);

/// The link in the trace between the call and the work that have this id. It is even, since OpenCL's links are odd.
pub fn link_of(correlation: u32) -> u64 {
    u64::from(correlation) << 1
}

/// Notes whether the launch with this id, which is being made now, is within a pause.
pub fn note_launch(correlation: u32) {
    let is_paused = adapter::is_paused();
    if is_paused == WAS_PAUSED.load(Relaxed) {
        return;
    }
    let Some(mut edges) = PAUSE_EDGES.get_or_init(Mutex::default).map(lock) else { return };
    let is_first_to_notice = WAS_PAUSED.swap(is_paused, Relaxed) != is_paused;
    if is_first_to_notice {
        // Threads may come here out of the order of their ids, and the list must stay sorted.
        let edge = correlation.max(edges.last().copied().unwrap_or(0));
        edges.push(edge);
    }
}

/// Whether the launch with this id was made during a pause.
pub fn was_paused(correlation: u32) -> bool {
    let Some(edges) = PAUSE_EDGES.get() else { return false };
    let edges_before = lock(edges).partition_point(|&edge| edge <= correlation);
    edges_before % 2 == 1
}
