//! One thread's events as steps.

use std::cell::Cell;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use trace_core::chunk::{Replay, Visitor};
use trace_core::read::Track;
use trace_core::{Detail, LocalNs, NameId, Open};

use super::atlas::{Atlas, Role};
use super::{Step, What};
use crate::paths::{Naming, Node, ROOT, has_sites};
use crate::scope::Window;

/// About this many steps are decoded at a time. Each may hold a sum for every call path.
const BATCH: usize = 8;

pub struct Thread<'a> {
    track: &'a Track,
    index: usize,
    window: Window,
    /// The chunk that is being read, or that is next.
    chunk: usize,
    replay: Option<Replay>,
    /// The open paths, outermost first.
    nodes: Vec<Node>,
    /// The call that the thread is in, or the root, and when it began.
    call: (Node, LocalNs),
    /// The last event, if it was an enter whose step is still to be made: a call site may follow.
    entered: Option<LocalNs>,
    /// How far the thread's time is in `spent`, or in a call.
    now: LocalNs,
    spent: FxHashMap<Node, u64>,
    pub ready: VecDeque<Step>,
}

impl<'a> Thread<'a> {
    pub fn new(track: &'a Track, index: usize, window: Window) -> Self {
        let (replay, nodes, entered, spent, ready) = Default::default();
        let now = track.extent().map_or(0, |(start, _)| start);
        Self { track, index, window, chunk: 0, replay, nodes, call: (ROOT, 0), entered, now, spent, ready }
    }

    /// Makes more steps ready, unless there are some or the thread has ended.
    pub fn fill(&mut self, atlas: &mut Atlas, naming: &mut Naming) {
        let (track, is_full) = (self.track, Cell::new(false));
        let mut reader = Reader { thread: self, atlas, naming, is_full: &is_full };
        while reader.thread.ready.is_empty() && reader.thread.chunk <= track.chunks().len() {
            let chunk = reader.thread.chunk;
            if chunk == track.chunks().len() {
                reader.end();
            } else if let Some(mut replay) = reader.thread.replay.take().or_else(|| reader.begin_chunk()) {
                track.advance_while(chunk, &mut replay, &mut reader, |_| !is_full.get());
                if !replay.is_done() {
                    self.replay = Some(replay);
                    return;
                }
                reader.settle_enter();
                reader.thread.spend(track.chunks()[chunk].head.end.get());
            }
            reader.thread.chunk += 1;
        }
    }

    fn top(&self) -> Node {
        self.nodes.last().copied().unwrap_or(ROOT)
    }

    #[inline]
    fn spend(&mut self, until: LocalNs) {
        let ns = self.window.clip(until).saturating_sub(self.window.clip(self.now));
        self.now = until;
        if ns > 0 && self.call.0 == ROOT {
            *self.spent.entry(self.top()).or_default() += ns;
        }
    }

    fn push(&mut self, time: LocalNs, what: What) {
        self.ready.push_back(Step { time, track: self.index, spent: Vec::new(), what });
    }

    /// A step that ends a stretch of the thread's own work.
    fn push_spent(&mut self, time: LocalNs, what: What) {
        self.ready.push_back(Step { time, track: self.index, spent: self.spent.drain().collect(), what });
    }
}

struct Reader<'r, 'a, 'n> {
    thread: &'r mut Thread<'a>,
    atlas: &'r mut Atlas,
    naming: &'r mut Naming<'n>,
    is_full: &'r Cell<bool>,
}

impl Reader<'_, '_, '_> {
    fn begin_chunk(&mut self) -> Option<Replay> {
        let Thread { track, chunk, .. } = *self.thread;
        let replay = track.replay(chunk)?;
        let start = track.chunks()[chunk].head.start.get();
        if !track.follows_on(chunk)
            || start != self.thread.now
            || self.thread.nodes.len() != replay.stack().len()
        {
            // Events are lost, and with them what happened until here.
            self.thread.nodes.clear();
            self.change_call(self.thread.now, false);
            self.thread.spend(start);
            replay.stack().iter().for_each(|open| self.push_node(open.name));
            self.change_call(start, false);
        }
        Some(replay)
    }

    fn end(&mut self) {
        let thread = &mut *self.thread;
        let time = if thread.nodes.is_empty() { thread.now } else { thread.track.horizon() };
        thread.spend(time);
        thread.push_spent(time, What::End { path: thread.top() });
    }

    #[inline]
    fn push_node(&mut self, name: NameId) {
        let label = self.naming.of_call(&mut self.atlas.paths, name);
        self.thread.nodes.push(self.atlas.child(self.thread.top(), label));
    }

    /// Makes the steps for a change in which call the thread is in, if there is one.
    #[inline]
    fn change_call(&mut self, time: LocalNs, has_returned: bool) {
        let call = self.atlas.facts(self.thread.top()).call;
        if call == self.thread.call.0 {
            return;
        }
        if self.thread.call.0 != ROOT {
            self.thread.push(time, What::Leave { has_returned });
        }
        if call != ROOT {
            self.thread.push_spent(time, What::Enter { call });
        }
        self.thread.call = (call, time);
        self.note_fullness();
    }

    fn note_fullness(&self) {
        self.is_full.set(self.thread.ready.len() >= BATCH);
    }

    #[inline]
    fn settle_enter(&mut self) {
        let Some(time) = self.thread.entered.take() else { return };
        self.change_call(time, false);
        let facts = self.atlas.facts(self.thread.top());
        if facts.role == Role::Parallel {
            self.thread.push_spent(time, What::Fork { region: self.thread.top() });
            self.note_fullness();
        }
    }
}

impl Visitor for Reader<'_, '_, '_> {
    #[inline]
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.settle_enter();
        self.thread.spend(time);
        self.push_node(name);
        self.thread.entered = Some(time);
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, _: Open, _: &[Open]) {
        self.settle_enter();
        self.thread.spend(time);
        let region = self.thread.nodes.pop().unwrap_or(ROOT);
        if self.atlas.facts(region).role == Role::Parallel {
            self.thread.push_spent(time, What::Join { region });
        }
        self.change_call(time, true);
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        if let (Detail::CallSite { name: site }, Some(call), Some(_)) =
            (detail, stack.last(), self.thread.entered)
            && has_sites(self.naming.names.category(call.name))
        {
            self.thread.nodes.pop();
            let parent = self.thread.top();
            let label = self.naming.of_call_from(&mut self.atlas.paths, parent, call.name, site);
            self.thread.nodes.push(self.atlas.child(parent, label));
        }
        self.settle_enter();
        let thread = &mut *self.thread;
        thread.spend(time);
        // A launch counts from the start of its call, since its work may begin before it is recorded.
        let (is_in_call, top) = (thread.call.0 != ROOT, thread.top());
        let (at, what) = match detail {
            Detail::LinkSource { link } => (thread.call.1, What::Launch { link, call: top }),
            Detail::Collective { .. } => (time, What::Detail { detail, place: None }),
            _ if detail.is_about_messages() => (time, What::Detail { detail, place: None }),
            _ => return,
        };
        if is_in_call {
            thread.push(at, what);
        } else {
            // A filter has hidden its call.
            thread.push_spent(time, What::Enter { call: top });
            thread.push(time, what);
            thread.push(time, What::Leave { has_returned: true });
        }
        self.note_fullness();
    }
}
