//! Grouping a run's threads by the call stacks on which their traces end.

use std::collections::BTreeMap;

use trace_core::LocalNs;
use trace_core::read::{Contents, Run};

use super::end_state::{EndState, ThreadEnd};
use super::result::{ProcessState, StackGroup};
use crate::base::thread_life::is_main_thread;
use crate::base::{Frame, is_only_watched};

/// The groups, by their lowest rank. `end_states` are by process.
pub fn group_threads(run: &Run, end_states: &[EndState]) -> Vec<StackGroup> {
    let mut groups = BTreeMap::<(ProcessState, &[Frame]), StackGroup>::new();
    let is_run_only_watched = is_only_watched(run);
    for (process, end_state) in run.processes().iter().zip(end_states) {
        let state = ProcessState::of(process);
        let mut add_thread = |stack, since: LocalNs| {
            let since = process.run_from_local(since);
            let new_group = |&(_, stack): &(_, &[Frame])| StackGroup {
                ranks: Vec::new(),
                threads: 0,
                state,
                stack: stack.to_vec(),
                since,
            };
            let group = groups.entry((state, stack)).or_insert_with_key(new_group);
            if group.ranks.last() != Some(&process.meta.rank) {
                group.ranks.push(process.meta.rank);
            }
            group.threads += 1;
            group.since = group.since.max(since);
        };
        // Beside a job's own processes, a script or a tool is news only if it has not finished.
        if process.is_only_watched() && process.finished && !is_run_only_watched {
            continue;
        }
        if process.is_only_sampled() {
            add_thread(&[], process.lifetime().map_or(process.meta.started, |(start, _)| start));
        }
        // A runtime's service threads wait for work all their lives.
        let is_shown = |thread: &&ThreadEnd| {
            let track = &process.tracks[thread.track];
            let is_main = is_main_thread(process, track);
            let is_quiet = process.finished || !process.is_only_watched();
            is_main || !is_quiet || track.contents() > Contents::IdleWaits
        };
        for (index, thread) in end_state.threads.iter().filter(is_shown).enumerate() {
            // Threads other than the first have mostly ended if they are in no region.
            if index > 0 && thread.stack.is_empty() {
                continue;
            }
            let last_event = process.tracks[thread.track].extent().map_or(0, |(_, last)| last);
            add_thread(&thread.stack, thread.call.as_ref().map_or(last_event, |call| call.since));
        }
    }
    let mut groups: Vec<StackGroup> = groups.into_values().collect();
    groups.sort_by_key(|group| group.ranks[0]);
    groups
}
