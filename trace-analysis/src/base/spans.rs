//! The span stream: one track as begins and ends that always nest, whatever has been lost.
//!
//! ```text
//! events:  enter main   enter solve   | unreadable chunk |    leave io      (the process dies)
//! stream:  begin main   begin solve   end solve (cut)     begin main (after the gap)
//!                                     end main (cut)      begin io (after the gap)
//!                                                              end io (left)   end main (unfinished)
//! ```
//!
//! `chunks.rs` has the rule for gaps and unfinished calls. The stream also gathers the details that change how a
//! span counts: its call site, the repeats of a polling loop, and the stretches of a coroutine.

use trace_core::codec::{Replay, Visitor};
use trace_core::model::stretch::Stretch;
use trace_core::read::{Cancel, Cancelled, Track};
use trace_core::{Detail, LocalNs, NameId, Open, Span};

use super::chunks;
use super::polling::{PollShare, PollingLoop, Repeat};

/// The start of a span on a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpanBegin {
    /// The region.
    pub name: NameId,
    /// How many spans are open around it.
    pub depth: usize,
    /// When it begins in the stream: when it was entered, or at the end of a gap.
    pub time: LocalNs,
    /// When the region was entered.
    pub entered: LocalNs,
    /// After a gap, the call site that was read before the gap. Otherwise [`NameId::NONE`]: a site is a detail,
    /// which follows the begin.
    pub site: NameId,
    /// Whether the span was already open at the end of a gap.
    pub is_after_gap: bool,
}

/// Why a span ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The thread left the region.
    Left,
    /// A gap follows. If the region is still open after the gap, it begins again there.
    Cut,
    /// The track ends with the region open. The span lasts until its process was last seen.
    Unfinished,
}

/// The end of a span on a thread.
#[derive(Clone, Copy)]
pub struct SpanEnd<'a> {
    /// The region.
    pub name: NameId,
    /// How many spans are open around it.
    pub depth: usize,
    /// When the region was entered.
    pub entered: LocalNs,
    /// The [`SpanBegin::time`] of this span.
    pub start: LocalNs,
    /// When it ends.
    pub end: LocalNs,
    /// The call site, or [`NameId::NONE`].
    pub site: NameId,
    /// Why it ends.
    pub ending: Ending,
    /// Which part of a coroutine's call it is.
    pub stretch: Stretch,
    polls: &'a PollingLoop,
}

impl SpanEnd<'_> {
    /// Whether a call returns here: the region is left, and not because its coroutine is suspended.
    #[inline]
    pub fn is_finished_call(&self) -> bool {
        self.ending == Ending::Left && self.stretch != Stretch::Suspended
    }

    /// Whether the span stands for many calls, which [`SpanEnd::poll_shares`] gives.
    #[inline]
    pub fn is_polling_loop(&self) -> bool {
        !self.polls.is_empty()
    }

    /// Shares out `ns` among the calls of a polling loop. An ordinary span has no shares.
    pub fn poll_shares(&self, ns: u64) -> Vec<PollShare> {
        self.polls.shares(self.name, ns)
    }

    /// The call from its enter to this end, with any gaps in between.
    #[inline]
    pub fn whole_span(&self) -> Span {
        Span {
            depth: self.depth as u32,
            start: self.entered,
            end: self.end,
            name: self.name,
            finished: self.ending == Ending::Left,
        }
    }
}

/// Receives a [`SpanStream`].
#[allow(unused_variables)]
pub trait SpanVisitor {
    /// A span begins on a thread.
    fn begin(&mut self, span: SpanBegin) {}
    /// The innermost span ends.
    fn end(&mut self, span: SpanEnd) {}
    /// A gap is over at `time`, and all the spans that are open then have begun.
    fn resume(&mut self, time: LocalNs) {}
    /// A whole piece of device or asynchronous work. The span's depth is its lane.
    fn interval(&mut self, span: Span, link: u64) {}
    /// Any other event, with the regions that are open around it, outermost first.
    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {}
}

/// How far one call of [`SpanStream::advance_while`] has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reached {
    MiddleOfChunk,
    EndOfChunk,
    /// Every span has ended, and nothing more will come.
    EndOfTrack,
}

/// Reads one track from its start, with one chunk in memory at a time.
pub struct SpanStream<'a> {
    track: &'a Track,
    /// The chunk that is being read, or that is next.
    chunk: usize,
    /// The position in that chunk, if reading has paused there.
    replay: Option<Replay>,
    /// The latest chunk that has been read to its end.
    last_read: Option<usize>,
    /// The regions that `last_read` left open.
    left_open: Vec<Open>,
    annotations: Annotations,
}

impl<'a> SpanStream<'a> {
    /// A stream that stands before the first event of `track`.
    pub fn new(track: &'a Track) -> Self {
        Self {
            track,
            chunk: 0,
            replay: None,
            last_read: None,
            left_open: Vec::new(),
            annotations: Annotations::default(),
        }
    }

    /// Gives `visitor` the whole track.
    pub fn read_all(mut self, visitor: &mut impl SpanVisitor) -> Result<(), Cancelled> {
        while self.read_chunk(visitor)? {}
        Ok(())
    }

    /// Gives `visitor` the next chunk. After the last, it ends the spans that are still open and returns false.
    pub fn read_chunk(&mut self, visitor: &mut impl SpanVisitor) -> Result<bool, Cancelled> {
        let reached = self.advance_while(visitor, || true);
        Cancel::check_here()?;
        Ok(reached != Reached::EndOfTrack)
    }

    /// Gives `visitor` the chunks whose indexes `is_wanted` accepts. The others are gaps.
    ///
    /// A chunk is also read if a span with a call site is open at its start, since that span may end in it.
    pub(crate) fn read_some(mut self, visitor: &mut impl SpanVisitor, is_wanted: impl Fn(usize) -> bool) {
        while self.chunk < self.track.chunks().len() {
            if is_wanted(self.chunk) || !self.annotations.sites.is_empty() {
                self.advance_while(visitor, || true);
            } else {
                self.skip_chunk();
            }
        }
        self.end_open_spans(visitor, self.final_ending());
    }

    /// The index of the chunk at whose start the stream stands, if it stands at any.
    pub(crate) fn chunk_ahead(&self) -> Option<usize> {
        (self.replay.is_none() && self.chunk < self.track.chunks().len()).then_some(self.chunk)
    }

    /// Whether the next chunk, which starts inside `stack`, goes on from here with no gap, and in no span that has a call site.
    pub(crate) fn goes_on_plainly(&self, stack: &[Open]) -> bool {
        chunks::continues(self.track, self.last_read, self.chunk)
            && self.left_open == stack
            && self.annotations.sites.is_empty()
    }

    /// Moves past the next chunk, which the caller has read by itself, and which leaves `stack` open.
    pub(crate) fn pass_chunk(&mut self, stack: Vec<Open>) {
        self.left_open = stack;
        self.last_read = Some(self.chunk);
        self.chunk += 1;
    }

    /// Passes over the next chunk, which makes it a gap.
    pub(crate) fn skip_chunk(&mut self) {
        self.chunk += 1;
    }

    /// Gives `visitor` events for as long as `wants_more` holds, and at most to the end of a chunk.
    #[inline]
    pub(crate) fn advance_while(
        &mut self,
        visitor: &mut impl SpanVisitor,
        wants_more: impl Fn() -> bool,
    ) -> Reached {
        if self.chunk >= self.track.chunks().len() {
            self.end_open_spans(visitor, self.final_ending());
            return Reached::EndOfTrack;
        }
        if self.replay.is_none() {
            self.replay = self.open_chunk(visitor);
        }
        if let Some(replay) = &mut self.replay {
            let mut translator = Translator { annotations: &mut self.annotations, visitor };
            self.track.advance_while(self.chunk, replay, &mut translator, |_| wants_more());
            if !replay.is_done() {
                return Reached::MiddleOfChunk;
            }
            replay.stack().clone_into(&mut self.left_open);
            self.last_read = Some(self.chunk);
            self.replay = None;
        }
        self.chunk += 1;
        Reached::EndOfChunk
    }

    /// Starts on the next chunk, if it can be read.
    fn open_chunk(&mut self, visitor: &mut impl SpanVisitor) -> Option<Replay> {
        let replay = self.track.replay(self.chunk)?;
        // The stacks differ if the chunk before broke off in its middle.
        let is_unbroken =
            chunks::continues(self.track, self.last_read, self.chunk) && self.left_open == replay.stack();
        if self.track.is_nested() && !is_unbroken {
            self.cross_gap(visitor, replay.stack());
        }
        Some(replay)
    }

    /// Cuts the spans that were open before a gap, and begins those of `stack`, which are open after it.
    #[cold]
    fn cross_gap(&mut self, visitor: &mut impl SpanVisitor, stack: &[Open]) {
        let mut surviving_sites = self.annotations.sites.clone();
        surviving_sites.retain(|site| stack.get(site.depth) == self.left_open.get(site.depth));
        self.end_open_spans(visitor, Ending::Cut);

        let time = chunks::accounted_from(self.track, self.chunk);
        let mut sites = surviving_sites.iter().peekable();
        for (depth, open) in stack.iter().enumerate() {
            let site = sites.next_if(|site| site.depth == depth).map_or(NameId::NONE, |site| site.name);
            visitor.begin(SpanBegin {
                name: open.name,
                depth,
                time,
                entered: open.start,
                site,
                is_after_gap: true,
            });
        }
        self.annotations.sites = surviving_sites;
        self.annotations.resumed_at = time;
        visitor.resume(time);
    }

    /// How the spans end that are open when no chunk is left.
    fn final_ending(&self) -> Ending {
        match self.last_read {
            Some(chunk) if chunks::is_last(self.track, chunk) => Ending::Unfinished,
            _ => Ending::Cut,
        }
    }

    /// Ends the spans that the latest chunk left open, innermost first.
    fn end_open_spans(&mut self, visitor: &mut impl SpanVisitor, ending: Ending) {
        let Some(chunk) = self.last_read else { return };
        let time = chunks::accounted_until(self.track, chunk);
        while let Some(open) = self.left_open.pop() {
            self.annotations.end_span(visitor, open, self.left_open.len(), time, ending);
        }
    }
}

/// The call site of the open span at `depth`.
#[derive(Clone, Copy)]
struct OpenSite {
    depth: usize,
    name: NameId,
}

/// What is known of the open spans besides their names and starts. Most spans have no entry, and so cost nothing.
#[derive(Default)]
struct Annotations {
    /// Outermost first.
    sites: Vec<OpenSite>,
    /// The repeats of the innermost span.
    polls: PollingLoop,
    /// Which part of its call the span is whose leave comes next.
    stretch: Stretch,
    /// The end of the latest gap.
    resumed_at: LocalNs,
}

impl Annotations {
    /// Removes and returns the site of the innermost span, which is at `depth`.
    #[inline]
    fn take_site(&mut self, depth: usize) -> NameId {
        self.sites.pop_if(|site| site.depth >= depth).map_or(NameId::NONE, |site| site.name)
    }

    #[inline]
    fn end_span(
        &mut self,
        visitor: &mut impl SpanVisitor,
        open: Open,
        depth: usize,
        end: LocalNs,
        ending: Ending,
    ) {
        let site = self.take_site(depth);
        visitor.end(SpanEnd {
            name: open.name,
            depth,
            entered: open.start,
            start: open.start.max(self.resumed_at),
            end,
            site,
            ending,
            stretch: std::mem::take(&mut self.stretch),
            polls: &self.polls,
        });
        self.polls.clear();
    }

    /// Keeps what `detail` says of the innermost span, which is at `depth`.
    #[inline]
    fn note(&mut self, detail: Detail, depth: usize) {
        match detail {
            Detail::CallSite { name } => {
                self.take_site(depth);
                self.sites.push(OpenSite { depth, name });
            }
            Detail::Repeat { calls, busy_ns, name, site } => {
                self.polls.add(Repeat { name, site, calls, busy_ns })
            }
            Detail::Suspended {} | Detail::Resumed { .. } => self.stretch = Stretch::of(&detail),
            _ => {}
        }
    }
}

/// Turns one chunk's events into calls of a [`SpanVisitor`].
struct Translator<'a, V> {
    annotations: &'a mut Annotations,
    visitor: &'a mut V,
}

impl<V: SpanVisitor> Visitor for Translator<'_, V> {
    #[inline]
    fn enter(&mut self, time: LocalNs, name: NameId, stack: &[Open]) {
        self.annotations.polls.clear();
        let depth = stack.len();
        self.visitor.begin(SpanBegin {
            name,
            depth,
            time,
            entered: time,
            site: NameId::NONE,
            is_after_gap: false,
        });
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, stack: &[Open]) {
        self.annotations.end_span(self.visitor, open, stack.len() - 1, time, Ending::Left);
    }

    #[inline]
    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        if let Detail::Interval { name, duration_ns, lane, link } = detail {
            let span = Span { depth: lane, start: time, end: time + duration_ns, name, finished: true };
            self.visitor.interval(span, link);
            return;
        }
        if let Some(depth) = stack.len().checked_sub(1) {
            self.annotations.note(detail, depth);
        }
        self.visitor.detail(time, detail, stack);
    }
}
