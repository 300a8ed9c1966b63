//! Which thread a wait for OpenMP's tasks waited for.
//!
//! Threads take tasks while they are in a barrier or in such a wait, and come back to it when the task ends. A wait for
//! tasks is taken to have waited for the last task of its parallel region to end within it.

use rustc_hash::FxHashMap;

use super::kind::WaitKind;
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks, Wait};
use crate::base::trie::Node;

/// One process's tasks.
#[derive(Default)]
pub struct Tasks {
    /// By thread, the waits that it has left for a task, outermost first.
    suspended: FxHashMap<TrackNumber, Vec<Node>>,
    /// By parallel region, where its last task ended.
    last_ends: FxHashMap<Node, SyncPoint>,
}

impl Tasks {
    /// A thread turns from the wait that began at `call` to a task.
    pub fn start_task(&mut self, call: &SyncPoint) {
        self.suspended.entry(call.track).or_default().push(call.path);
    }

    /// A thread enters a barrier or a wait for tasks in `region`, or comes back to one.
    pub fn enter_wait(&mut self, region: Node, call: &SyncPoint) {
        let suspended = self.suspended.get_mut(&call.track);
        if suspended.and_then(|waits| waits.pop_if(|wait| *wait == call.path)).is_some() {
            self.last_ends.insert(region, call.clone());
        }
    }

    /// Charges the wait for tasks that began at `call`, which has returned.
    pub fn leave_task_wait(&self, tracks: &mut Tracks, call: &SyncPoint, region: Node) {
        let last_end = self.last_ends.get(&region);
        if let Some(cause) = last_end.filter(|end| end.track != call.track && end.time > call.time) {
            let wait = Wait {
                kind: WaitKind::OpenMpTasks,
                track: call.track,
                path: call.path,
                from: call.time,
                cause,
            };
            let causes = tracks.history_before(cause, call.time);
            tracks.wait(&wait, causes);
        }
    }
}
