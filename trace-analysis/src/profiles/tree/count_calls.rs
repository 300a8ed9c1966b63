//! Adding the calls of one process's threads to its call tree.
//!
//! As in the flat profile, each chunk adds the time that it accounts for, and a call is counted by the chunk that
//! leaves it or by the last one of the window. Only inclusive time is added up: the rest follows.
//!
//! This visitor is tuned, and can start at any chunk, so it does not read the span stream. It follows the same rule
//! for gaps, from `base/chunks.rs`, and `tests/properties/spans.rs` holds the two together.
//!
//! The replay of a chunk pauses at each of the thread's samples, to note which path is open there.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_core::codec::Visitor;
use trace_core::read::{Names, Process, Track};
use trace_core::samples::{PathId, Sample};
use trace_core::{Detail, LocalNs, NameId, Open};

use super::rank_tree::{PathFigures, RankTree};
use crate::base::chunks::{self, ChunkTask};
use crate::base::is_mpi_call;
use crate::base::labeller::Labeller;
use crate::base::polling::{PollingLoop, Repeat};
use crate::base::scope::Window;
use crate::base::sums::add;
use crate::base::trie::{Branch, Node, ROOT, Trie};

/// A worker takes this many chunks at a time.
const BATCH_CHUNKS: usize = 8;
/// Marks the label of a call site. A site's node hangs under the node of its call, and stands in for that node.
const SITE_BIT: u32 = 1 << 31;

/// How many samples have each stack, by the path of the regions that were open.
pub type SampleCounts = FxHashMap<(Node, PathId), u64>;

/// A chunk to count, with the samples that fall into its time.
struct Task<'a> {
    chunk: ChunkTask<'a>,
    samples: &'a [Sample],
}

/// Adds the threads' calls, on all cores, and finds the path on which each sample was taken.
///
/// `samples` has those of each of the process's tracks, in order, or is empty.
pub fn add_calls(
    tree: &mut RankTree,
    process: &Process,
    window: Window,
    labeller: &mut Labeller,
    samples: &[Vec<Sample>],
) -> SampleCounts {
    let mut counts = SampleCounts::default();
    let mut tasks = Vec::new();
    for (index, track) in process.tracks.iter().enumerate() {
        if track.is_nested() {
            let samples = samples.get(index).map_or(&[][..], Vec::as_slice);
            list_tasks(track, window, samples, &mut tasks, &mut counts);
        }
    }
    let batches: Vec<&[Task]> = tasks.chunks(BATCH_CHUNKS).collect();

    // Each worker takes batches from one queue. Rayon's own splitting would build and merge a tree for every split.
    let next_batch = AtomicUsize::new(0);
    let work = |_worker| {
        let mut counter = PathCounter::new(process.names(), window);
        while let Some(&batch) = batches.get(next_batch.fetch_add(1, Ordering::Relaxed)) {
            for task in batch {
                counter.count_chunk(&task.chunk, task.samples);
            }
        }
        counter
    };
    let workers = rayon::current_num_threads().min(batches.len());
    let counters: Vec<PathCounter> = (0..workers).into_par_iter().map(work).collect();

    for counter in counters {
        counter.add_to(tree, labeller, &mut counts);
    }
    counts
}

/// Adds a task for each chunk of a thread. The samples that fall into no chunk go straight to `counts`.
fn list_tasks<'a>(
    track: &'a Track,
    window: Window,
    mut samples: &'a [Sample],
    tasks: &mut Vec<Task<'a>>,
    counts: &mut SampleCounts,
) {
    for chunk in ChunkTask::list(track, window) {
        let accounted = chunk.accounted_time();
        count_outside_regions(take_before(&mut samples, accounted.from), counts);
        tasks.push(Task { chunk, samples: take_before(&mut samples, accounted.to) });
    }
    count_outside_regions(samples, counts);
}

/// Takes the samples that are earlier than `time` from the front of `samples`.
fn take_before<'a>(samples: &mut &'a [Sample], time: LocalNs) -> &'a [Sample] {
    let (before, rest) = samples.split_at(samples.partition_point(|sample| sample.time < time));
    *samples = rest;
    before
}

fn count_outside_regions(samples: &[Sample], counts: &mut SampleCounts) {
    for sample in samples {
        *counts.entry((ROOT, sample.path)).or_default() += 1;
    }
}

/// The figures that every call adds to.
#[derive(Clone, Copy, Default)]
struct CallSums {
    calls: u64,
    inclusive_ns: u64,
}

/// The chunk at whose end a counter stands.
struct CountedChunk<'a> {
    track: &'a Track,
    chunk: usize,
}

/// One worker's tree. Its labels are the process's own name slots.
struct PathCounter<'a> {
    names: &'a Names,
    window: Window,
    trie: Trie,
    /// By node.
    sums: Vec<CallSums>,
    /// See [`PathFigures::unfinished`]. Few nodes have any.
    unfinished: FxHashMap<Node, u64>,
    /// See [`PathFigures::counted_twice_ns`]. Few nodes have any.
    counted_twice_ns: FxHashMap<Node, u64>,
    /// By node of `trie`.
    samples: SampleCounts,
    /// The path of the innermost open span, or the root.
    innermost: Node,
    /// The paths around `innermost`, from the root on.
    outer: Vec<Node>,
    last_counted: Option<CountedChunk<'a>>,
    /// The regions that `last_counted` left open.
    left_open: Vec<Open>,
    /// Whether the latest event was an enter, which a call site may follow.
    has_just_entered: bool,
    /// Whether the innermost span is about to be left with its call only suspended.
    is_suspending: bool,
    /// Where the chunk's part of the window starts.
    chunk_start: LocalNs,
    polls: PollingLoop,
}

impl<'a> PathCounter<'a> {
    fn new(names: &'a Names, window: Window) -> Self {
        Self {
            names,
            window,
            trie: Trie::default(),
            sums: vec![CallSums::default()],
            unfinished: FxHashMap::default(),
            counted_twice_ns: FxHashMap::default(),
            samples: SampleCounts::default(),
            innermost: ROOT,
            outer: Vec::new(),
            last_counted: None,
            left_open: Vec::new(),
            has_just_entered: false,
            is_suspending: false,
            chunk_start: 0,
            polls: PollingLoop::default(),
        }
    }

    fn count_chunk(&mut self, task: &ChunkTask<'a>, samples: &[Sample]) {
        let ChunkTask { track, chunk, window, is_last_in_window } = *task;
        let last_counted = self.last_counted.take();
        let Some(mut replay) = track.replay(chunk) else {
            count_outside_regions(samples, &mut self.samples);
            return;
        };
        let stands_at_start = last_counted.is_some_and(|last| {
            std::ptr::eq(last.track, track)
                && chunks::continues(track, Some(last.chunk), chunk)
                && self.left_open == replay.stack()
        });
        if !stands_at_start {
            self.rebuild_stack(track, chunk, replay.stack());
        }
        let accounted = task.accounted_time();
        self.chunk_start = accounted.from;
        self.has_just_entered = false;
        for sample in samples {
            track.advance(chunk, &mut replay, sample.time + 1, self);
            *self.samples.entry((self.innermost, sample.path)).or_default() += 1;
        }
        track.advance(chunk, &mut replay, window.to, self);

        // A process that dies in a polling loop leaves its counts, and no leave.
        if let Some(innermost) = replay.stack().last()
            && !self.polls.is_empty()
        {
            self.count_polls(innermost.name, 0);
        }
        self.polls.clear();
        self.is_suspending = false;

        let open_paths = self.open_paths();
        for (open, &node) in replay.stack().iter().zip(&open_paths) {
            self.add(node, 0, accounted.to - open.start.max(accounted.from));
        }
        if is_last_in_window {
            for (span, node) in track.open_spans(chunk, &replay).iter().zip(open_paths) {
                if !window.touches(span) {
                    continue;
                }
                if span.finished {
                    self.add(node, 1, 0);
                } else {
                    *self.unfinished.entry(node).or_default() += 1;
                }
            }
        }
        self.last_counted = Some(CountedChunk { track, chunk });
        replay.stack().clone_into(&mut self.left_open);
    }

    /// Finds the paths of `stack`, which is open at the start of `chunk`.
    fn rebuild_stack(&mut self, track: &Track, chunk: usize, stack: &[Open]) {
        self.innermost = ROOT;
        self.outer.clear();
        for (depth, &open) in stack.iter().enumerate() {
            self.enter(open.start, open.name, &[]);
            if is_mpi_call(self.names.get(open.name).meaning) {
                self.innermost =
                    self.with_site(self.innermost, open.name, find_site(track, chunk, depth, open));
            }
        }
    }

    /// The paths of the open spans, outermost first.
    fn open_paths(&self) -> Vec<Node> {
        let from_root = self.outer.iter().copied().chain([self.innermost]);
        from_root.skip(1).collect()
    }

    #[inline]
    fn child(&mut self, parent: Node, label: u32) -> Node {
        let node = self.trie.child(parent, label);
        if node as usize >= self.sums.len() {
            self.sums.push(CallSums::default());
        }
        node
    }

    /// The node that stands in for `call`, which is a call of `name`, when it is made from `site`.
    fn with_site(&mut self, call: Node, name: NameId, site: NameId) -> Node {
        if site == NameId::NONE || !is_mpi_call(self.names.get(name).meaning) {
            return call;
        }
        self.child(call, SITE_BIT | self.names.slot(site) as u32)
    }

    #[inline]
    fn add(&mut self, node: Node, calls: u64, ns: u64) {
        let sums = &mut self.sums[node as usize];
        add(&mut sums.calls, calls);
        add(&mut sums.inclusive_ns, ns);
    }

    /// Counts the calls of the polling loop that is innermost, and has lasted `ns` as a span called `name`.
    #[cold]
    fn count_polls(&mut self, name: NameId, ns: u64) {
        add(self.counted_twice_ns.entry(self.innermost).or_default(), ns);
        let parent = self.outer.last().copied().unwrap_or(ROOT);
        for share in self.polls.shares(name, ns) {
            let call = self.child(parent, self.names.slot(share.name) as u32);
            let node = self.with_site(call, share.name, share.site);
            self.add(node, share.calls, share.ns);
        }
    }

    /// Adds this worker's paths, figures and samples to the rank's.
    fn add_to(self, tree: &mut RankTree, labeller: &mut Labeller, samples: &mut SampleCounts) {
        // By node of this worker's trie.
        let mut nodes_in_tree = vec![ROOT];
        for node in 1..self.trie.len() as Node {
            let Branch { parent, label } = self.trie.branch(node);
            let node_in_tree = if label & SITE_BIT == 0 {
                let label = labeller.call(&mut tree.paths, NameId(label));
                tree.paths.trie.child(nodes_in_tree[parent as usize], label)
            } else {
                // In the rank's tree, a call and its site are one step.
                let call = self.trie.branch(parent);
                let caller = nodes_in_tree[call.parent as usize];
                let label =
                    labeller.call_from(&mut tree.paths, caller, NameId(call.label), NameId(label ^ SITE_BIT));
                tree.paths.trie.child(caller, label)
            };
            nodes_in_tree.push(node_in_tree);

            let CallSums { calls, inclusive_ns } = self.sums[node as usize];
            let figures = PathFigures {
                calls,
                inclusive_ns,
                unfinished: self.unfinished.get(&node).copied().unwrap_or(0),
                counted_twice_ns: self.counted_twice_ns.get(&node).copied().unwrap_or(0),
                ..PathFigures::default()
            };
            tree.add(node_in_tree, &figures);
        }
        for ((node, stack), count) in self.samples {
            *samples.entry((nodes_in_tree[node as usize], stack)).or_default() += count;
        }
    }
}

impl Visitor for PathCounter<'_> {
    #[inline]
    fn enter(&mut self, _: LocalNs, name: NameId, _: &[Open]) {
        self.outer.push(self.innermost);
        self.innermost = self.child(self.innermost, self.names.slot(name) as u32);
        self.has_just_entered = true;
        self.polls.clear();
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        let window_start = self.window.from;
        let ends_call = !std::mem::take(&mut self.is_suspending) && self.polls.is_empty();
        // A span that only ends where the window starts does not touch it.
        if time > window_start || open.start >= window_start {
            self.add(self.innermost, u64::from(ends_call), time - open.start.max(self.chunk_start));
            if !self.polls.is_empty() {
                self.count_polls(open.name, time - open.start.max(window_start));
            }
        }
        self.polls.clear();
        self.innermost = self.outer.pop().unwrap_or(ROOT);
        self.has_just_entered = false;
    }

    #[inline(never)]
    fn detail(&mut self, _: LocalNs, detail: Detail, stack: &[Open]) {
        match (detail, stack.last()) {
            (Detail::CallSite { name: site }, Some(call)) if self.has_just_entered => {
                self.innermost = self.with_site(self.innermost, call.name, site);
            }
            (Detail::Suspended {}, _) => self.is_suspending = true,
            (Detail::Repeat { calls, busy_ns, name, site }, _) => {
                self.polls.add(Repeat { name, site, calls, busy_ns })
            }
            _ => {}
        }
        self.has_just_entered = false;
    }
}

/// The call site of the span `open`, which is at `depth` when `chunk` starts. The site is where the span began.
fn find_site(track: &Track, chunk: usize, depth: usize, open: Open) -> NameId {
    let mut finder = SiteFinder { depth, open, has_just_entered: false, site: NameId::NONE };
    let reaches_depth = |&earlier: &usize| track.chunks()[earlier].head.min_depth.get() as usize <= depth;
    if let Some(first) = (0..chunk).rfind(reaches_depth) {
        track.visit_chunk(first, &mut finder);
    }
    finder.site
}

/// Finds the call site of the last span at `depth` in a chunk, if that span is `open`. After a gap it may not be.
struct SiteFinder {
    depth: usize,
    open: Open,
    /// Whether the latest event was the enter of `open`.
    has_just_entered: bool,
    site: NameId,
}

impl Visitor for SiteFinder {
    fn enter(&mut self, start: LocalNs, name: NameId, stack: &[Open]) {
        let is_at_depth = stack.len() == self.depth;
        if is_at_depth {
            self.site = NameId::NONE;
        }
        self.has_just_entered = is_at_depth && self.open == Open { name, start };
    }

    fn leave(&mut self, _: LocalNs, _: Open, _: &[Open]) {
        self.has_just_entered = false;
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::CallSite { name } = detail
            && self.has_just_entered
        {
            self.site = name;
        }
        self.has_just_entered = false;
    }
}
