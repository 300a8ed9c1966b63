//! One process's call tree.
//!
//! As in the flat profile, each chunk adds the time that lies within it, and a call is counted by the chunk
//! that leaves it or by the last one of the window. Only inclusive time is added up: the rest follows.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_core::chunk::Visitor;
use trace_core::polls::Polls;
use trace_core::read::{Names, Process, Track};
use trace_core::{Category, Detail, LocalNs, NameId, Open, Span};

use super::rank::{RankTree, Values};
use crate::paths::{Naming, Node, ROOT, Trie, has_sites};
use crate::profile::RegionKind;
use crate::recent::Launches;
use crate::scope::Window;
use crate::steps::{Atlas, Steps, What};

/// A worker takes this many chunks at a time.
const BATCH: usize = 8;
/// Marks the label of a call site, which hangs under its call and stands in for it.
const SITE: u32 = 1 << 31;
/// A device's clock may put work this long before its launch.
const SKEW_NS: u64 = 10_000_000;

/// Adds the threads' calls, on all cores.
pub fn add_calls(tree: &mut RankTree, process: &Process, window: Window) {
    let mut jobs = Vec::new();
    for track in process.tracks.iter().filter(|track| track.is_nested()) {
        let mut chunks = track.chunks_in(window.from, window.to).peekable();
        while let Some(chunk) = chunks.next() {
            jobs.push(Job { track, chunk, last_in_window: chunks.peek().is_none() });
        }
    }
    // Rayon's own splitting would build, and then merge, a tree for every split.
    let (batches, next): (Vec<_>, _) = (jobs.chunks(BATCH).collect(), AtomicUsize::new(0));
    let work = |_| {
        let mut counter = Counter::new(process.names(), window);
        while let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
            batch.iter().for_each(|job| counter.count(job));
        }
        counter
    };
    let counters: Vec<_> =
        (0..rayon::current_num_threads().min(batches.len())).into_par_iter().map(work).collect();
    let mut naming = Naming::new(process.names());
    counters.into_iter().for_each(|counter| counter.add_to(tree, &mut naming));
}

/// Adds each interval, under the call that launched it or else at the top.
pub fn add_work(tree: &mut RankTree, process: &Process, window: Window) {
    if process.tracks.iter().all(|track| track.is_nested() || track.chunks().is_empty()) {
        return;
    }
    let (mut atlas, mut launches) = (Atlas::default(), Launches::default());
    let (mut steps, mut values) = (Steps::new(process, window, SKEW_NS), Vec::<Values>::new());
    while let Some(step) = steps.next(&mut atlas) {
        match step.what {
            What::Launch { link, call } => launches.add(link, call),
            What::Work { span, link } if span.touches(window.from, window.to) => {
                let node = steps.work(&mut atlas, launches.find(link).unwrap_or(ROOT), step.track, span.name);
                let ns = window.clip(span.end) - window.clip(span.start);
                // A region that is put around kernels must not count their time again.
                let is_busy = RegionKind::of(&process.tracks[step.track]) == RegionKind::Device
                    && matches!(process.names().category(span.name), Category::Kernel | Category::Copy);
                let device = if is_busy { ns } else { 0 };
                values.resize(atlas.paths.len(), Values::default());
                values[node as usize].add(&Values { calls: 1, inclusive: ns, device, ..Values::default() });
            }
            What::Work { link, .. } => _ = launches.find(link),
            _ => {}
        }
    }
    for (node, values) in tree.paths.absorb(&atlas.paths).into_iter().zip(&values) {
        tree.at(node).add(values);
    }
}

struct Job<'a> {
    track: &'a Track,
    chunk: usize,
    last_in_window: bool,
}

/// One worker's tree. Its labels are the process's own name slots.
struct Counter<'a> {
    names: &'a Names,
    window: Window,
    trie: Trie,
    /// For each node, its calls and their time.
    sums: Vec<[u64; 2]>,
    unfinished: FxHashMap<Node, u64>,
    /// The time of polling loops, which is in the sums once for the span and once for its calls.
    folded: FxHashMap<Node, u64>,
    /// The innermost open path, and those around it.
    top: Node,
    below: Vec<Node>,
    /// The chunk at whose end that stack stands.
    counted: Option<(&'a Track, usize)>,
    /// Whether the last event was an enter.
    is_fresh: bool,
    /// Where the chunk's part of the window starts.
    start: LocalNs,
    polls: Polls,
    poll_sites: Vec<NameId>,
}

impl<'a> Counter<'a> {
    fn new(names: &'a Names, window: Window) -> Self {
        let (trie, unfinished, folded, below, polls, poll_sites) = Default::default();
        let (sums, top, counted, is_fresh, start) = (vec![[0; 2]], ROOT, None, false, 0);
        Self {
            names,
            window,
            trie,
            sums,
            unfinished,
            folded,
            top,
            below,
            counted,
            is_fresh,
            start,
            polls,
            poll_sites,
        }
    }

    #[inline]
    fn child(&mut self, parent: Node, label: u32) -> Node {
        let node = self.trie.child(parent, label);
        if node as usize >= self.sums.len() {
            self.sums.push([0; 2]);
        }
        node
    }

    /// The node that stands in for `call`, which is a call of `name`, when it is made from `site`.
    fn at_site(&mut self, call: Node, name: NameId, site: NameId) -> Node {
        let is_told = site != NameId::NONE && has_sites(self.names.category(name));
        if is_told { self.child(call, SITE | self.names.slot(site) as u32) } else { call }
    }

    #[inline]
    fn add(&mut self, node: Node, calls: u64, ns: u64) {
        let sums = &mut self.sums[node as usize];
        *sums = [sums[0].saturating_add(calls), sums[1].saturating_add(ns)];
    }

    /// The paths of the open spans, outermost first.
    fn open_nodes(&self) -> Vec<Node> {
        self.below.iter().copied().chain([self.top]).skip(1).collect()
    }

    fn count(&mut self, &Job { track, chunk, last_in_window }: &Job<'a>) {
        let before = self.counted.take();
        let Some(mut replay) = track.replay(chunk) else { return };
        let goes_on = |(last, index): (&Track, usize)| std::ptr::eq(last, track) && index + 1 == chunk;
        if !before.is_some_and(goes_on)
            || !track.follows_on(chunk)
            || self.below.len() != replay.stack().len()
        {
            (self.top, self.below) = (ROOT, Vec::new());
            for (depth, open) in replay.stack().iter().enumerate() {
                self.enter(open.start, open.name, &[]);
                if has_sites(self.names.category(open.name)) {
                    self.top = self.at_site(self.top, open.name, site_of(track, chunk, depth));
                }
            }
        }
        let (head, window) = (&track.chunks()[chunk].head, self.window);
        let end =
            window.clip(if chunk + 1 == track.chunks().len() { track.horizon() } else { head.end.get() });
        (self.start, self.is_fresh) = (window.clip(head.start.get()), false);
        track.advance(chunk, &mut replay, window.to, self);

        // A process that dies in a polling loop leaves its counts, and no leave.
        if let Some(open) = replay.stack().last().filter(|_| !self.polls.is_empty()) {
            self.share_out(open.name, 0);
        }
        self.polls.clear();
        let nodes = self.open_nodes();
        for (open, &node) in replay.stack().iter().zip(&nodes) {
            self.add(node, 0, end - open.start.max(self.start));
        }
        let spans = if last_in_window { track.open_spans(chunk, &replay) } else { Vec::new() };
        for (span, node) in spans.iter().zip(nodes) {
            match span {
                _ if !span.touches(window.from, window.to) => {}
                Span { finished: true, .. } => self.add(node, 1, 0),
                _ => *self.unfinished.entry(node).or_default() += 1,
            }
        }
        self.counted = Some((track, chunk));
    }

    /// Counts the calls of the polling loop that is innermost, and has lasted `ns` as a span called `name`.
    #[cold]
    fn share_out(&mut self, name: NameId, ns: u64) {
        let folded = self.folded.entry(self.top).or_default();
        *folded = folded.saturating_add(ns);
        let parent = self.below.last().copied().unwrap_or(ROOT);
        for (share, site) in self.polls.take(name, ns).iter().zip(std::mem::take(&mut self.poll_sites)) {
            let call = self.child(parent, self.names.slot(share.name) as u32);
            let node = self.at_site(call, share.name, site);
            self.add(node, share.calls, share.total_ns);
        }
    }

    fn add_to(self, tree: &mut RankTree, naming: &mut Naming) {
        let mut nodes = vec![ROOT];
        for (node, &[calls, ns]) in (0..).zip(&self.sums).skip(1) {
            let (mut parent, label) = self.trie.branch(node);
            let label = if label & SITE == 0 {
                naming.of_call(&mut tree.paths, NameId(label))
            } else {
                let (outer, name) = self.trie.branch(parent);
                parent = outer;
                naming.of_call_from(
                    &mut tree.paths,
                    nodes[outer as usize],
                    NameId(name),
                    NameId(label ^ SITE),
                )
            };
            let merged = tree.paths.trie.child(nodes[parent as usize], label);
            nodes.push(merged);
            let [unfinished, folded] =
                [&self.unfinished, &self.folded].map(|rare| rare.get(&node).copied().unwrap_or(0));
            tree.at(merged).add(&Values { calls, unfinished, inclusive: ns, folded, ..Values::default() });
        }
    }
}

impl Visitor for Counter<'_> {
    #[inline]
    fn enter(&mut self, _: LocalNs, name: NameId, _: &[Open]) {
        self.below.push(self.top);
        self.top = self.child(self.top, self.names.slot(name) as u32);
        self.is_fresh = true;
        self.polls.clear();
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        let from = self.window.from;
        // A span that only ends where the window starts does not touch it.
        if time > from || open.start >= from {
            self.add(self.top, u64::from(self.polls.is_empty()), time - open.start.max(self.start));
            if !self.polls.is_empty() {
                self.share_out(open.name, time - open.start.max(from));
            }
        }
        self.polls.clear();
        self.top = self.below.pop().unwrap_or(ROOT);
        self.is_fresh = false;
    }

    #[inline(never)]
    fn detail(&mut self, _: LocalNs, detail: Detail, stack: &[Open]) {
        match (detail, stack.last()) {
            (Detail::CallSite { name }, Some(call)) if self.is_fresh => {
                self.top = self.at_site(self.top, call.name, name);
            }
            (Detail::Repeat { calls, busy_ns, name, site }, _) => {
                if self.polls.is_empty() {
                    self.poll_sites.clear();
                }
                self.polls.add(name, calls, busy_ns);
                self.poll_sites.push(site);
            }
            _ => {}
        }
        self.is_fresh = false;
    }
}

/// The call site of the span at `depth` that is open when `chunk` starts. It is where the span began.
fn site_of(track: &Track, chunk: usize, depth: usize) -> NameId {
    struct Last {
        depth: usize,
        is_fresh: bool,
        site: NameId,
    }
    impl Visitor for Last {
        fn enter(&mut self, _: LocalNs, _: NameId, stack: &[Open]) {
            self.is_fresh = stack.len() == self.depth;
            self.site = if self.is_fresh { NameId::NONE } else { self.site };
        }

        fn leave(&mut self, _: LocalNs, _: Open, _: &[Open]) {
            self.is_fresh = false;
        }

        fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
            if let (true, Detail::CallSite { name }) = (std::mem::take(&mut self.is_fresh), detail) {
                self.site = name;
            }
        }
    }
    let mut last = Last { depth, is_fresh: false, site: NameId::NONE };
    let mut earlier = (0..chunk).rev().take_while(|index| track.follows_on(index + 1));
    if let Some(first) = earlier.find(|&index| track.chunks()[index].head.min_depth.get() as usize <= depth) {
        track.visit_chunk(first, &mut last);
    }
    last.site
}
