//! The launches of one process whose work is not in its trace: it was lost, or has not finished.

use rustc_hash::FxHashMap;
use trace_core::read::Process;
use trace_core::{Detail, LocalNs, NameId, Paradigm};

use super::details::for_each_detail_of;

/// A launch that no interval answers.
#[derive(Clone, Copy)]
pub struct UnansweredLaunch {
    pub time: LocalNs,
    /// The kernel or graph.
    pub name: NameId,
    pub queue: u64,
    link: u64,
}

#[derive(Default)]
pub struct MissingWork {
    /// By time.
    pub launches: Vec<UnansweredLaunch>,
    /// For each queue, the time of its latest launch whose work is in the trace.
    last_answered: FxHashMap<u64, LocalNs>,
}

/// A set of links. A process's links lie close together, so each takes about a bit.
#[derive(Default)]
struct Links(FxHashMap<u64, u64>);

impl Links {
    fn insert(&mut self, link: u64) {
        *self.0.entry(link / 64).or_default() |= 1 << (link % 64);
    }

    fn contains(&self, link: u64) -> bool {
        self.0.get(&(link / 64)).is_some_and(|bits| bits & (1 << (link % 64)) != 0)
    }
}

impl MissingWork {
    pub fn of(process: &Process) -> Self {
        let mut missing = Self::default();
        // A cut parts launches from their work.
        if !process.names().has_paradigm(Paradigm::Cuda) || process.meta.is_piece() {
            return missing;
        }
        let mut answered = Links::default();
        // The work of an earlier launch may have been let go.
        let mut whole_from = 0;
        for queue in process.tracks.iter().filter(|track| !track.is_nested()) {
            for_each_detail_of(queue, |time, detail| match detail {
                Detail::Interval { link, .. } => answered.insert(link),
                Detail::LetGo {} => whole_from = time.max(whole_from),
                _ => {}
            });
        }
        for thread in process.tracks.iter().filter(|track| track.is_nested()) {
            for_each_detail_of(thread, |time, detail| {
                if let Detail::Launched { name, link, queue } = detail {
                    missing.add(UnansweredLaunch { time, name, queue, link }, &answered);
                }
            });
        }
        missing.launches.retain(|launch| launch.time >= whole_from);
        missing.launches.sort_by_key(|launch| launch.time);
        missing
    }

    fn add(&mut self, launch: UnansweredLaunch, answered: &Links) {
        if launch.name == NameId::NONE {
            // The thread takes its last launch back.
            self.launches.pop_if(|last| last.link == launch.link);
        } else if answered.contains(launch.link) {
            let last = self.last_answered.entry(launch.queue).or_default();
            *last = launch.time.max(*last);
        } else {
            self.launches.push(launch);
        }
    }

    /// The launches that may still be in their queues, by time. The work of the others is lost, since later work in the
    /// same queue has finished.
    pub fn unfinished(&self) -> impl Iterator<Item = &UnansweredLaunch> {
        let is_overtaken = |launch: &UnansweredLaunch| {
            self.last_answered.get(&launch.queue).is_some_and(|&last| last > launch.time)
        };
        self.launches.iter().filter(move |launch| !is_overtaken(launch))
    }
}
