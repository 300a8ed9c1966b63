//! A process as one stream, in time order, of the moments at which its threads and devices meet others.
//!
//! All that a thread does between two of them is summed by call path. Only the chunks that overlap the
//! present are in memory.

mod atlas;
mod numbered;
mod thread;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use trace_core::read::Process;
use trace_core::{Detail, LocalNs, NameId, Open, Span};

use crate::links::Details;
use crate::messages::Place;
use crate::paths::{Naming, Node};
use crate::profile::RegionKind;
use crate::scope::Window;
pub use atlas::{Atlas, Role};
pub use numbered::NumberedSteps;
use thread::Thread;

pub struct Step {
    pub time: LocalNs,
    /// The index in [`Process::tracks`].
    pub track: usize,
    /// The thread's time in the window since its last call, fork or join, by innermost path.
    pub spent: Vec<(Node, u64)>,
    pub what: What,
}

#[derive(Clone, Copy)]
pub enum What {
    /// A thread enters MPI, a device's runtime or a barrier. Such calls do not nest.
    Enter { call: Node },
    /// It leaves that call, or turns from a barrier to a task.
    Leave { has_returned: bool },
    /// Something about a message or a collective, within a call. [`NumberedSteps`] fills in the place.
    Detail { detail: Detail, place: Option<Place> },
    /// Within a call, on the path `call`.
    Launch { link: u64, call: Node },
    /// A thread enters a parallel region.
    Fork { region: Node },
    /// It leaves one.
    Join { region: Node },
    /// A thread's last step, with what it leaves open.
    End { path: Node },
    /// An interval starts.
    Work { span: Span, link: u64 },
}

/// Steps that are in order.
enum Source<'a> {
    Thread(Box<Thread<'a>>),
    /// One chunk of intervals, once its time has come.
    Work {
        track: usize,
        chunk: usize,
        ready: Option<VecDeque<Step>>,
    },
}

pub struct Steps<'a> {
    process: &'a Process,
    naming: Naming<'a>,
    lag: u64,
    sources: Vec<Source<'a>>,
    /// No later than each source's next step. At one time, threads arrive before any leaves.
    order: BinaryHeap<Reverse<(LocalNs, bool, usize)>>,
}

impl Step {
    /// Whether it must come after other threads' steps of the same time.
    pub fn comes_last(&self) -> bool {
        matches!(self.what, What::Leave { .. } | What::Join { .. } | What::End { .. } | What::Work { .. })
    }
}

impl<'a> Steps<'a> {
    /// All of the process's steps, whatever the window. Intervals come `lag` after their starts.
    pub fn new(process: &'a Process, window: Window, lag: u64) -> Self {
        let (mut sources, mut order) = (Vec::new(), BinaryHeap::new());
        for (index, track) in process.tracks.iter().enumerate() {
            let chunks = if track.is_nested() { track.chunks().len().min(1) } else { track.chunks().len() };
            for (chunk, first) in track.chunks()[..chunks].iter().enumerate() {
                order.push(Reverse((first.head.start.get(), false, sources.len())));
                sources.push(match track.is_nested() {
                    true => Source::Thread(Box::new(Thread::new(track, index, window))),
                    false => Source::Work { track: index, chunk, ready: None },
                });
            }
        }
        Self { process, naming: Naming::new(process.names()), lag, sources, order }
    }

    /// The path of an interval on `track`, under `launch`.
    pub fn work(&mut self, atlas: &mut Atlas, launch: Node, track: usize, name: NameId) -> Node {
        let label = self.naming.of_work(&mut atlas.paths, name, RegionKind::of(&self.process.tracks[track]));
        atlas.child(launch, label)
    }

    pub fn next(&mut self, atlas: &mut Atlas) -> Option<Step> {
        loop {
            let mut first = self.order.peek_mut()?;
            let index = first.0.2;
            let ready = match &mut self.sources[index] {
                Source::Thread(thread) => {
                    thread.fill(atlas, &mut self.naming);
                    &mut thread.ready
                }
                Source::Work { track, chunk, ready } => {
                    ready.get_or_insert_with(|| intervals(self.process, *track, *chunk, self.lag))
                }
            };
            match ready.front().map(|step| Reverse((step.time, step.comes_last(), index))) {
                Some(key) if key >= *first => return ready.pop_front(),
                Some(key) => *first = key,
                None => {
                    ready.shrink_to_fit();
                    std::collections::binary_heap::PeekMut::pop(first);
                }
            }
        }
    }
}

fn intervals(process: &Process, track: usize, chunk: usize, lag: u64) -> VecDeque<Step> {
    let mut steps = Vec::new();
    let mut keep = Details(|start, detail, _: &[Open]| {
        if let Detail::Interval { name, duration_ns, lane, link } = detail {
            let span = Span { depth: lane, start, end: start + duration_ns, name, finished: true };
            steps.push(Step { time: start + lag, track, spent: Vec::new(), what: What::Work { span, link } });
        }
    });
    process.tracks[track].visit_chunk(chunk, &mut keep);
    steps.sort_by_key(|step| step.time);
    steps.into()
}
