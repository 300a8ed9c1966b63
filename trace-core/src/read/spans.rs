//! Questions about a track's spans, whose ends may lie many chunks after their starts.

use super::track::Track;
use crate::codec::{Replay, Visitor};
use crate::{Detail, LocalNs, Open, Span};

/// A visitor that passes each finished span to a closure.
pub(crate) struct FinishedSpans<F>(pub F);

impl<F: FnMut(Span)> Visitor for FinishedSpans<F> {
    #[inline]
    fn leave(&mut self, end: LocalNs, Open { name, start }: Open, stack: &[Open]) {
        self.0(Span { depth: stack.len() as u32 - 1, start, end, name, finished: true });
    }

    #[inline]
    fn detail(&mut self, start: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::Interval { name, duration_ns, lane, .. } = detail {
            self.0(Span { depth: lane, start, end: start + duration_ns, name, finished: true });
        }
    }
}

/// A visitor that notes the end of each span that was open when the visit began.
struct EndsOfOpenSpans {
    still_open: usize,
    /// The ends so far, innermost span first.
    ends: Vec<LocalNs>,
}

impl Visitor for EndsOfOpenSpans {
    fn leave(&mut self, time: LocalNs, _: Open, stack: &[Open]) {
        if stack.len() == self.still_open {
            self.still_open -= 1;
            self.ends.push(time);
        }
    }
}

impl Track {
    /// The spans that are open where `replay` stands in chunk `index`, outermost first, with their true ends.
    pub fn open_spans(&self, index: usize, replay: &Replay) -> Vec<Span> {
        let stack = replay.stack();
        let mut ends_in_chunk = self.ends_in_chunk(index, replay).into_iter();
        let mut later_chunk = index + 1;
        let mut spans = Vec::with_capacity(stack.len());
        for (depth, open) in stack.iter().enumerate().rev() {
            let depth = depth as u32;
            let end = match ends_in_chunk.next() {
                Some(end) => Some(end),
                None => self.end_in_later_chunk(depth, open.start, &mut later_chunk),
            };
            spans.push(Span {
                depth,
                start: open.start,
                end: end.unwrap_or_else(|| self.known_until(index)).max(open.start),
                name: open.name,
                finished: end.is_some(),
            });
        }
        spans.reverse();
        spans
    }

    /// The ends within chunk `index` of the spans that are open where `replay` stands, innermost span first.
    fn ends_in_chunk(&self, index: usize, replay: &Replay) -> Vec<LocalNs> {
        let min_depth = self.chunks()[index].head.min_depth.get() as usize;
        let mut visitor = EndsOfOpenSpans { still_open: replay.stack().len(), ends: Vec::new() };
        if let Err(cause) = replay.clone().run_while(&mut visitor, |_, depth| depth > min_depth) {
            self.report_damage(index, &cause);
        }
        visitor.ends
    }

    /// When the span at `depth` ends that began at `start` and is open before chunk `*later`.
    /// Moves `*later` on to the chunk in which the span ends.
    fn end_in_later_chunk(&self, depth: u32, start: LocalNs, later: &mut usize) -> Option<LocalNs> {
        let mut chunk = self.chunks().get(*later)?;
        while chunk.head.min_depth.get() > depth {
            *later = chunk.next_shallower;
            chunk = self.chunks().get(*later)?;
        }
        let spans_inside = chunk.head.start_depth.get().checked_sub(depth + 1)?;
        let close = chunk.closes.get(spans_inside as usize)?;
        // After lost chunks, another span may have taken this span's place.
        let is_same_span = close.start.get() == start;
        is_same_span.then_some(close.end.get())
    }

    /// Up to when a span is known to last that is open after chunk `index`, and has no end.
    fn known_until(&self, index: usize) -> LocalNs {
        let next_gap = self.gaps.partition_point(|&gap| gap < index);
        match self.gaps.get(next_gap) {
            Some(&before_gap) => self.chunks()[before_gap].head.end.get(),
            None => self.horizon(),
        }
    }

    /// The earliest span at `depth` that touches `from..to`, however short the span is.
    pub fn first_span(&self, depth: u32, from: LocalNs, to: LocalNs) -> Option<Span> {
        let mut first: Option<Span> = None;
        for index in self.chunks_in(from, to) {
            if self.chunks()[index].head.max_depth.get() <= depth {
                continue;
            }
            let Some(mut replay) = self.replay(index) else { continue };
            let mut consider = |span: Span| {
                if span.depth == depth && span.touches(from, to) && first.is_none_or(|first| span < first) {
                    first = Some(span);
                }
            };
            self.advance(index, &mut replay, to, &mut FinishedSpans(&mut consider));
            for span in self.open_spans(index, &replay) {
                consider(span);
            }
            // A thread's chunks are in time order, so no later chunk has an earlier span.
            if first.is_some() && self.is_nested() {
                break;
            }
        }
        first
    }
}
