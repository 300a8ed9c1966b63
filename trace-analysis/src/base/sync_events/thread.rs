//! One thread's spans as synchronisation events.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;

use trace_core::read::Track;
use trace_core::{Detail, LocalNs, NameId, Open};

use super::event::{SyncEvent, SyncKind};
use super::path_roles::{PathRoles, SyncRole};
use super::quiet::{QuietChunk, QuietChunks};
use super::spent::Spent;
use crate::base::labeller::Labeller;
use crate::base::meanings::is_mpi_call;
use crate::base::scope::Window;
use crate::base::spans::{Ending, Reached, SpanBegin, SpanEnd, SpanStream, SpanVisitor};
use crate::base::trie::{Branch, Node, ROOT};

/// About this many events are made at a time. Each may hold a sum for every call path.
const BATCH_EVENTS: usize = 12;
/// The key of the attribute that tells apart the teams which run one parallel region at the same time.
const TEAM_NUMBER_KEY: &str = "team";

/// Makes one thread's events, a few at a time.
pub struct ThreadEvents<'a> {
    track: &'a Track,
    spans: SpanStream<'a>,
    quiet: QuietChunks,
    state: ThreadState,
    has_ended: bool,
}

impl<'a> ThreadEvents<'a> {
    /// `index` is the place of `track` in its process.
    pub fn new(track: &'a Track, index: usize, window: Window) -> Self {
        let state = ThreadState {
            track: index,
            window,
            open_paths: Vec::new(),
            path_before_gap: ROOT,
            call: ROOT,
            call_start: 0,
            unsettled_enter: None,
            now: track.extent().map_or(0, |(start, _)| start),
            spent: Spent::default(),
            marks: VecDeque::new(),
            unseen_calls: VecDeque::new(),
            ready: VecDeque::new(),
        };
        Self { track, spans: SpanStream::new(track), quiet: QuietChunks::default(), state, has_ended: false }
    }

    /// Asks for a [`SyncKind::Mark`] at each of `times` that falls into the thread's own work. They are in order.
    pub fn mark(&mut self, times: &[LocalNs]) {
        self.state.marks = times.iter().copied().filter(|&time| time > self.state.now).collect();
    }

    /// Asks for a call in each of `periods`, which are in order and in which the thread has no events.
    pub fn add_unseen_calls(&mut self, periods: impl Iterator<Item = Range<LocalNs>>) {
        self.state.unseen_calls.extend(periods);
    }

    /// The place of the thread's track in its process.
    pub fn track(&self) -> usize {
        self.state.track
    }

    /// The next few events, for the caller to take from the front. There are none only once the thread has ended.
    #[inline]
    pub fn ready_events(
        &mut self,
        roles: &mut PathRoles,
        labeller: &mut Labeller,
    ) -> &mut VecDeque<SyncEvent> {
        while self.state.ready.is_empty() && !self.has_ended {
            self.read_more(roles, labeller);
        }
        &mut self.state.ready
    }

    fn read_more(&mut self, roles: &mut PathRoles, labeller: &mut Labeller) {
        let chunk_ahead = self.spans.chunk_ahead();
        if let Some(chunk) = chunk_ahead
            && let Some(quiet) = self.quiet.take(self.track, chunk, self.state.window)
            && self.add_quiet_chunk(chunk, quiet, roles, labeller).is_some()
        {
            self.quiet.streak += 1;
            return;
        }
        let is_batch_full = Cell::new(false);
        let mut reader = Reader { thread: &mut self.state, roles, labeller, is_batch_full: &is_batch_full };
        match self.spans.advance_while(&mut reader, || !is_batch_full.get()) {
            Reached::MiddleOfChunk => {}
            Reached::EndOfChunk => reader.settle_enter(),
            Reached::EndOfTrack => {
                self.state.push_end();
                self.has_ended = true;
            }
        }
        let is_quiet_chunk = chunk_ahead.is_some() && self.state.ready.is_empty();
        self.quiet.streak = if is_quiet_chunk { self.quiet.streak + 1 } else { 0 };
    }

    /// Moves on through a chunk that has been summed up. `None` if it would make an event after all, and must be read.
    fn add_quiet_chunk(
        &mut self,
        chunk: usize,
        quiet: QuietChunk,
        roles: &mut PathRoles,
        labeller: &mut Labeller,
    ) -> Option<()> {
        let head = &self.track.chunks()[chunk].head;
        let end = head.end.get();
        let state = &mut self.state;
        let has_other_event = state.marks.front().is_some_and(|&mark| mark <= end)
            || state.unseen_calls.front().is_some_and(|call| call.end <= end);
        if has_other_event || state.now != head.start.get() || !self.spans.goes_on_plainly(&quiet.open_before)
        {
            return None;
        }
        // The chunk's paths, in their order, as paths in `roles`.
        let mut paths = vec![ROOT];
        paths.extend(&state.open_paths);
        for node in paths.len()..quiet.paths.len() {
            let Branch { parent, label } = quiet.paths.branch(node as Node);
            let label = labeller.call(&mut roles.paths, NameId(label));
            paths.push(roles.child(paths[parent as usize], label));
        }
        let (shallowest, entered_or_left) = paths.get(head.min_depth.get() as usize..)?.split_first()?;
        let is_work = |&path: &Node| roles.facts(path).role == SyncRole::Work;
        if roles.facts(*shallowest).call != ROOT || !entered_or_left.iter().all(is_work) {
            return None;
        }
        for (&path, &ns) in paths.iter().zip(&quiet.ns).filter(|(_, ns)| **ns > 0) {
            state.spent.add(path, ns);
        }
        state.open_paths = quiet.open_paths.iter().map(|&path| paths[path as usize]).collect();
        state.now = end;
        self.spans.pass_chunk(quiet.open_after);
        Some(())
    }
}

/// Where a thread stands, and the events that have been made and not taken.
struct ThreadState {
    track: usize,
    window: Window,
    /// The paths of the open spans, outermost first.
    open_paths: Vec<Node>,
    /// During a gap, the path that was innermost before it. Else the root.
    path_before_gap: Node,
    /// The call that the thread is in, or the root.
    call: Node,
    call_start: LocalNs,
    /// The time of the latest enter, while its event is still to be made: a call site or a team number may follow.
    unsettled_enter: Option<LocalNs>,
    /// How far the thread's time is in `spent`, or in a call.
    now: LocalNs,
    /// The time outside calls since the latest event that took it, by innermost path.
    spent: Spent,
    /// The times of the marks that are still to be made.
    marks: VecDeque<LocalNs>,
    /// The calls without spans that are still to be made.
    unseen_calls: VecDeque<Range<LocalNs>>,
    ready: VecDeque<SyncEvent>,
}

impl ThreadState {
    #[inline]
    fn innermost_path(&self) -> Node {
        self.open_paths.last().copied().unwrap_or(ROOT)
    }

    /// Gives the time up to `until` to the innermost path.
    #[inline]
    fn spend(&mut self, until: LocalNs) {
        while let Some(call) = self.unseen_calls.pop_front_if(|call| call.end <= until) {
            self.push_unseen_call(call);
        }
        if self.marks.front().is_some_and(|&mark| mark <= until) {
            self.push_marks(until);
        }
        self.spend_unmarked(until);
    }

    #[cold]
    fn push_unseen_call(&mut self, call: Range<LocalNs>) {
        if self.call != ROOT || call.start < self.now {
            return;
        }
        self.push_marks(call.start);
        self.spend_unmarked(call.start);
        self.push_with_spent(call.start, SyncKind::Enter { call: self.innermost_path() });
        self.push(call.end, SyncKind::Leave { has_returned: true });
        self.now = call.end;
    }

    #[cold]
    fn push_marks(&mut self, until: LocalNs) {
        while let Some(time) = self.marks.pop_front_if(|mark| *mark <= until) {
            self.spend_unmarked(time);
            if self.call == ROOT {
                let spent = self.spent.so_far();
                self.ready.push_back(SyncEvent { time, track: self.track, spent, kind: SyncKind::Mark });
            }
        }
    }

    #[inline]
    fn spend_unmarked(&mut self, until: LocalNs) {
        let ns = self.window.clip(until).saturating_sub(self.window.clip(self.now));
        self.now = until;
        if ns == 0 || self.call != ROOT {
            return;
        }
        self.spent.add(self.innermost_path(), ns);
    }

    #[inline]
    fn push(&mut self, time: LocalNs, kind: SyncKind) {
        self.ready.push_back(SyncEvent { time, track: self.track, spent: Default::default(), kind });
    }

    /// Makes an event that ends a period of the thread's own work, and so carries that time.
    fn push_with_spent(&mut self, time: LocalNs, kind: SyncKind) {
        let spent = self.spent.so_far();
        self.spent.clear();
        self.ready.push_back(SyncEvent { time, track: self.track, spent, kind });
    }

    fn push_end(&mut self) {
        let path = self.open_paths.last().copied().unwrap_or(self.path_before_gap);
        self.push_with_spent(self.now, SyncKind::End { path });
    }
}

/// A thread's state, with all that is needed to move it on.
struct Reader<'a, 'n> {
    thread: &'a mut ThreadState,
    roles: &'a mut PathRoles,
    labeller: &'a mut Labeller<'n>,
    is_batch_full: &'a Cell<bool>,
}

impl Reader<'_, '_> {
    fn note_if_batch_is_full(&self) {
        self.is_batch_full.set(self.thread.ready.len() >= BATCH_EVENTS);
    }

    /// Moves the innermost span, a call of `name`, to the path that has its call site. Only MPI calls have such paths.
    fn set_site(&mut self, name: NameId, site: NameId) {
        if is_mpi_call(self.labeller.names.get(name).meaning) {
            self.thread.open_paths.pop();
            let parent = self.thread.innermost_path();
            let label = self.labeller.call_from(&mut self.roles.paths, parent, name, site);
            self.thread.open_paths.push(self.roles.child(parent, label));
        }
    }

    /// Makes the events for a change in which call the thread is in, if there is one.
    #[inline]
    fn update_call(&mut self, time: LocalNs, has_returned: bool) {
        let call = self.roles.facts(self.thread.innermost_path()).call;
        if call == self.thread.call {
            return;
        }
        if self.thread.call != ROOT {
            self.thread.push(time, SyncKind::Leave { has_returned });
        }
        if call != ROOT {
            self.thread.push_with_spent(time, SyncKind::Enter { call });
        }
        self.thread.call = call;
        self.thread.call_start = time;
        self.note_if_batch_is_full();
    }

    /// Makes the events for the latest enter, unless they have been made.
    #[inline]
    fn settle_enter(&mut self) {
        if let Some(time) = self.thread.unsettled_enter.take() {
            self.make_enter_events(time, 0);
        }
    }

    /// Makes the events for the innermost span, which was entered at `time`.
    #[inline]
    fn make_enter_events(&mut self, time: LocalNs, team_number: i64) {
        self.update_call(time, false);
        let region = self.thread.innermost_path();
        if self.roles.facts(region).role == SyncRole::Parallel {
            self.thread.push_with_spent(time, SyncKind::Fork { region, team_number });
            self.note_if_batch_is_full();
        }
    }

    /// Ends the innermost span at a gap. Whether its call returned, or its team was joined, is not known.
    #[cold]
    fn cut_span(&mut self, time: LocalNs) {
        let path = self.thread.open_paths.pop().unwrap_or(ROOT);
        if self.thread.path_before_gap == ROOT {
            self.thread.path_before_gap = path;
        }
        if self.thread.open_paths.is_empty() {
            self.update_call(time, false);
        }
    }

    /// Makes an event that belongs within a call. If a filter has hidden that call, one of no length stands for it.
    fn push_within_call(&mut self, time: LocalNs, kind: SyncKind) {
        let thread = &mut *self.thread;
        if thread.call == ROOT {
            thread.push_with_spent(time, SyncKind::Enter { call: thread.innermost_path() });
            thread.push(time, kind);
            thread.push(time, SyncKind::Leave { has_returned: true });
        } else if let SyncKind::Launch { .. } = kind {
            // A launch counts from the start of its call, since its work may begin before it is recorded.
            thread.push(thread.call_start, kind);
        } else {
            thread.push(time, kind);
        }
        self.note_if_batch_is_full();
    }
}

impl SpanVisitor for Reader<'_, '_> {
    #[inline]
    fn begin(&mut self, span: SpanBegin) {
        self.settle_enter();
        self.thread.spend(span.time);
        let label = self.labeller.call(&mut self.roles.paths, span.name);
        let path = self.roles.child(self.thread.innermost_path(), label);
        self.thread.open_paths.push(path);
        if !span.is_after_gap {
            self.thread.unsettled_enter = Some(span.time);
        } else if span.site != NameId::NONE {
            self.set_site(span.name, span.site);
        }
    }

    #[inline]
    fn end(&mut self, span: SpanEnd) {
        self.settle_enter();
        self.thread.spend(span.end);
        match span.ending {
            Ending::Left => {
                let region = self.thread.open_paths.pop().unwrap_or(ROOT);
                if self.roles.facts(region).role == SyncRole::Parallel {
                    self.thread.push_with_spent(span.end, SyncKind::Join { region });
                }
                self.update_call(span.end, true);
            }
            Ending::Cut => self.cut_span(span.end),
            // The path stays open, for the thread's last event to name.
            Ending::Unfinished => {}
        }
    }

    fn resume(&mut self, time: LocalNs) {
        self.thread.spend(time);
        self.thread.path_before_gap = ROOT;
        self.update_call(time, false);
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        if let Some(entered) = self.thread.unsettled_enter.take() {
            let mut team_number = 0;
            match (detail, stack.last()) {
                (Detail::CallSite { name: site }, Some(call)) => self.set_site(call.name, site),
                (Detail::AttributeInt { key, value }, _)
                    if self.labeller.names.get(key).text == TEAM_NUMBER_KEY =>
                {
                    team_number = value;
                }
                _ => {}
            }
            self.make_enter_events(entered, team_number);
        }
        self.thread.spend(time);
        if let Detail::LinkSource { link } = detail {
            self.push_within_call(time, SyncKind::Launch { link, call: self.thread.innermost_path() });
        } else if matches!(detail, Detail::Collective { .. }) || detail.is_about_messages() {
            self.push_within_call(time, SyncKind::Detail(detail));
        }
    }
}
