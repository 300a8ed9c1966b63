//! All thread time, of which a sampled tree's shares are. It is the flat profile's, without a pass over the events.

use trace_core::LocalNs;
use trace_core::read::{Process, Track};

use crate::base::scope::Window;
use crate::base::sums::total;
use crate::base::thread_life::thread_life;

/// The time in `window` of the threads of `process`, without the sleep of dormant ones.
pub fn awake_ns(process: &Process, window: Window) -> u64 {
    let threads = process.tracks.iter().filter(|track| track.is_nested());
    total(threads.map(|thread| of_thread(process, thread, window)))
}

fn of_thread(process: &Process, thread: &Track, window: Window) -> u64 {
    if let Some(sampled) = &thread.sampled
        && process.is_dormant(thread)
    {
        let states = sampled.state_times(window.from, window.to);
        return states.running_ns.saturating_add(states.preempted_ns);
    }
    let Some((start, mut end)) = thread_life(process, thread) else { return 0 };
    // A tree with no samples never uses the answer, so a process that ended cleanly and has none is spared the reading.
    let is_worth_reading = process.samples.is_some() || !process.finished;
    if is_worth_reading && end < thread.horizon() && has_unfinished_spans(thread) {
        end = thread.horizon();
    }
    window.clip(end) - window.clip(start)
}

/// Whether the last chunk of `thread` leaves any span open.
pub fn has_unfinished_spans(thread: &Track) -> bool {
    let Some(last) = thread.chunks().len().checked_sub(1) else { return false };
    let Some(mut replay) = thread.replay(last) else { return false };
    thread.advance(last, &mut replay, LocalNs::MAX, &mut ());
    !replay.stack().is_empty()
}
