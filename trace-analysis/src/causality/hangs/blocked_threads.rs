//! The threads that wait for a lock as their traces end, and the deadlocks among them.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_core::read::{Process, Run, Track};
use trace_core::{Category, RunNs};

use super::deadlock_cycles;
use super::end_state::SETTLED_NS;
use super::result::BlockedThread;
use crate::base::Ending;
use crate::base::thread_waits::{ThreadWait, for_each_wait, may_have_thread_waits};

/// The blocked threads of the processes that have not finished, and the cycles among them as indexes.
pub fn find(run: &Run, now: Option<RunNs>) -> (Vec<BlockedThread>, Vec<Vec<usize>>) {
    let mut threads = Vec::new();
    let mut cycles = Vec::new();
    for process in
        run.processes().iter().filter(|process| !process.finished && may_have_thread_waits(process))
    {
        let blocked: Vec<(&Track, ThreadWait)> =
            process.tracks.par_iter().filter_map(|track| Some((track, last_wait(track)?))).collect();
        let numbered = blocked.iter().enumerate().rev();
        let indexes: FxHashMap<u64, usize> =
            numbered.map(|(index, (track, _))| (track.meta.system_id, index)).collect();
        let awaited_index = |(_, wait): &(&Track, ThreadWait)| {
            let index = indexes.get(&wait.awaited_thread).copied();
            index.filter(|_| wait.awaited_thread != 0 && has_lasted(process, wait, now))
        };
        for cycle in deadlock_cycles::among_threads(blocked.iter().map(awaited_index)) {
            cycles.push(cycle.into_iter().map(|index| threads.len() + index).collect());
        }
        threads.extend(blocked.iter().map(|(track, wait)| describe(process, track, wait)));
    }
    (threads, cycles)
}

/// The wait in which a thread's trace ends, unless that is for work that any thread may bring.
fn last_wait(track: &Track) -> Option<ThreadWait> {
    let mut last = None;
    for_each_wait(
        track,
        |_| true,
        |wait| {
            if wait.ending == Ending::Unfinished {
                last = last.or(Some(wait));
            }
        },
    );
    last.filter(|wait| track.names().category(wait.call) != Category::Idle || wait.awaited_thread != 0)
}

/// Whether a wait is no passing one, as far as that is known. Its holder is as it was at the start, and may have let go.
fn has_lasted(process: &Process, wait: &ThreadWait, now: Option<RunNs>) -> bool {
    let knows_end =
        process.running || process.exit.is_some() || process.alive.is_some_and(|alive| alive.period_ns > 0);
    let end = now.filter(|_| process.running).unwrap_or(process.run_from_local(wait.end));
    !knows_end || end.saturating_sub(process.run_from_local(wait.start)) >= SETTLED_NS as RunNs
}

/// Whether the sampler saw the awaited thread end well before the last that it saw of the waiter.
fn has_holder_ended(process: &Process, wait: &ThreadWait) -> bool {
    process
        .thread(wait.awaited_thread)
        .and_then(|track| track.sampled.as_ref())
        .is_some_and(|thread| thread.summary.end + SETTLED_NS < wait.end)
        && !process.running
}

fn describe(process: &Process, track: &Track, wait: &ThreadWait) -> BlockedThread {
    let call = process.names().get(wait.call);
    let names_lock = wait.object != wait.call && call.category != Category::Idle;
    BlockedThread {
        rank: process.meta.rank,
        pid: process.meta.pid,
        thread: track.meta.name.clone(),
        call: call.text.clone(),
        lock: names_lock.then(|| process.names().get(wait.object).text.clone()),
        holder: (wait.awaited_thread != 0).then(|| process.thread_name(wait.awaited_thread)),
        has_holder_ended: has_holder_ended(process, wait),
        since: process.run_from_local(wait.start),
    }
}
