//! The threads' time outside recorded calls.

use std::ops::Range;

use rayon::prelude::*;
use trace_core::LocalNs;
use trace_core::read::{Cancel, Cancelled, Process, Run, Track};

use super::tree::{Tree, has_unfinished_spans};
use crate::base::scope::{ScopedProcess, Window};
use crate::base::sums::total;
use crate::base::thread_life::thread_life;
use crate::base::{RegionKind, Scope};

/// The part of `window` in which a thread is known to live. That lasts as long as its unfinished calls do.
pub(super) fn life_in(process: &Process, thread: &Track, window: Window) -> Range<LocalNs> {
    let Some((start, mut end)) = thread_life(process, thread) else { return 0..0 };
    if end < window.to.min(thread.horizon()) && has_unfinished_spans(thread) {
        end = thread.horizon();
    }
    window.clip(start)..window.clip(end)
}

/// The time in `scope` that threads spend on no path of `tree`, which is that scope's exact tree from the top down.
pub fn time_outside_tree(run: &Run, scope: &Scope, tree: &Tree) -> Result<u64, Cancelled> {
    let lives_ns_of = |&ScopedProcess { process, window }: &ScopedProcess| {
        let threads = process.tracks.iter().filter(|track| track.is_nested());
        let lives = threads.map(|thread| life_in(process, thread, window));
        total(lives.map(|life| life.end - life.start))
    };
    let lives_ns: Vec<u64> =
        Cancel::whole_or_cancelled(|| scope.select(run).par_iter().map(lives_ns_of).collect())?;
    let outermost = tree.nodes.iter().filter(|node| node.depth == 0 && node.frame.kind == RegionKind::Host);
    Ok(total(lives_ns).saturating_sub(total(outermost.map(|node| node.inclusive_ns.sum))))
}
