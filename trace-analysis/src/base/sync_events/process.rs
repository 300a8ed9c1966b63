//! Merging the synchronisation events of a process's tracks. Only the chunks that overlap the present are in memory.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use trace_core::read::Process;
use trace_core::{LocalNs, NameId};

use super::event::{SyncEvent, SyncKind};
use super::path_roles::PathRoles;
use super::thread::ThreadEvents;
use crate::base::details::{Interval, for_each_detail};
use crate::base::frame::RegionKind;
use crate::base::labeller::Labeller;
use crate::base::recorded::has_own_events;
use crate::base::scope::Window;
use crate::base::trie::Node;

/// Events that are in time order among themselves.
enum Source<'a> {
    Thread(Box<ThreadEvents<'a>>),
    /// One chunk of intervals, which is read once its time has come.
    Intervals {
        track: usize,
        chunk: usize,
        ready: Option<VecDeque<SyncEvent>>,
    },
    /// What is left of a source whose events have all been taken.
    Ended,
}

/// A source's place in the merge. It is no later than the source's next event.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    time: LocalNs,
    /// See [`SyncKind::comes_last`].
    comes_last: bool,
    source: usize,
}

/// One process's synchronisation events, in time order.
pub struct SyncEvents<'a> {
    process: &'a Process,
    labeller: Labeller<'a>,
    interval_delay_ns: u64,
    sources: Vec<Source<'a>>,
    turns: BinaryHeap<Reverse<Turn>>,
}

impl<'a> SyncEvents<'a> {
    /// All events of `process`. The window limits only [`SyncEvent::spent`]. An interval's event comes
    /// `interval_delay_ns` after its start.
    pub fn new(process: &'a Process, window: Window, interval_delay_ns: u64) -> Self {
        let mut sources = Vec::new();
        let mut turns = BinaryHeap::new();
        let mut add_source = |time, source| {
            turns.push(Reverse(Turn { time, comes_last: false, source: sources.len() }));
            sources.push(source);
        };
        for (index, track) in process.tracks.iter().enumerate() {
            if !track.is_nested() {
                for (number, chunk) in track.chunks().iter().enumerate() {
                    add_source(
                        chunk.head.start.get(),
                        Source::Intervals { track: index, chunk: number, ready: None },
                    );
                }
            } else if let Some(first) = track.chunks().first() {
                let thread = ThreadEvents::new(track, index, window);
                add_source(first.head.start.get(), Source::Thread(Box::new(thread)));
            }
        }
        Self { process, labeller: Labeller::new(process.names()), interval_delay_ns, sources, turns }
    }

    /// These events, with marks at the times that `marks_of` gives for a track. A thread that has only calls on files and
    /// waits is left out, unless it has marks.
    pub fn with_marks<'m>(mut self, marks_of: impl Fn(usize) -> Option<&'m [LocalNs]>) -> Self {
        let Self { process, sources, turns, .. } = &mut self;
        turns.retain(|Reverse(turn)| {
            let Source::Thread(thread) = &mut sources[turn.source] else { return true };
            let marks = marks_of(thread.track());
            thread.mark(marks.unwrap_or_default());
            marks.is_some() || has_own_events(&process.tracks[thread.track()])
        });
        self
    }

    /// These events, with a call in each of `periods` on the track with this index. No span stands for those calls.
    pub fn with_unseen_calls(mut self, track: usize, periods: impl Iterator<Item = Range<LocalNs>>) -> Self {
        let thread = self.sources.iter_mut().find_map(|source| match source {
            Source::Thread(thread) if thread.track() == track => Some(thread),
            _ => None,
        });
        if let Some(thread) = thread {
            thread.add_unseen_calls(periods);
        }
        self
    }

    /// These events, with their paths labelled by `labeller`.
    pub fn labelled_by(self, labeller: Labeller<'a>) -> Self {
        Self { labeller, ..self }
    }

    /// The path of an interval called `name` on `track`, under the path of its launch.
    pub fn interval_path(&mut self, roles: &mut PathRoles, launch: Node, track: usize, name: NameId) -> Node {
        let kind = RegionKind::of(&self.process.tracks[track]);
        let label = self.labeller.interval(&mut roles.paths, name, kind);
        roles.child(launch, label)
    }

    /// Appends the next few events to `events`, and says whether there were any. See [`SyncEvents::next`] for `roles`.
    #[inline]
    pub fn append_some(&mut self, roles: &mut PathRoles, events: &mut VecDeque<SyncEvent>) -> bool {
        // Most ranks have one thread, which needs no merging.
        if self.turns.len() == 1
            && let Some(Reverse(only)) = self.turns.peek()
            && let Source::Thread(thread) = &mut self.sources[only.source]
        {
            let ready = thread.ready_events(roles, &mut self.labeller);
            let has_any = !ready.is_empty();
            if events.is_empty() {
                std::mem::swap(events, ready);
            } else {
                events.append(ready);
            }
            return has_any;
        }
        self.next(roles).map(|event| events.push_back(event)).is_some()
    }

    /// The next event. Every call must be given the same `roles`, to which it adds the paths that it meets.
    pub fn next(&mut self, roles: &mut PathRoles) -> Option<SyncEvent> {
        loop {
            let mut first = self.turns.peek_mut()?;
            let source = first.0.source;
            let ready = match &mut self.sources[source] {
                Source::Thread(thread) => thread.ready_events(roles, &mut self.labeller),
                Source::Intervals { track, chunk, ready } => ready.get_or_insert_with(|| {
                    read_intervals(self.process, *track, *chunk, self.interval_delay_ns)
                }),
                Source::Ended => &mut VecDeque::new(),
            };
            let Some(event) = ready.front() else {
                self.sources[source] = Source::Ended;
                PeekMut::pop(first);
                continue;
            };
            let turn = Turn { time: event.time, comes_last: event.kind.comes_last(), source };
            if turn <= first.0 {
                return ready.pop_front();
            }
            *first = Reverse(turn);
        }
    }
}

fn read_intervals(process: &Process, track: usize, chunk: usize, delay_ns: u64) -> VecDeque<SyncEvent> {
    let mut events = Vec::new();
    for_each_detail(&process.tracks[track], chunk, |start, detail, _| {
        if let Some(interval) = Interval::of(start, detail) {
            events.push(SyncEvent {
                time: start + delay_ns,
                track,
                spent: Default::default(),
                kind: SyncKind::Work(interval),
            });
        }
    });
    events.sort_by_key(|event| event.time);
    events.into()
}
