//! The whole spans of one chunk. A search jumps to the chunks that it needs, so it does not read the span stream.

use trace_core::codec::Visitor;
use trace_core::read::Track;
use trace_core::{Detail, LocalNs, NameId, Open, Span};

use crate::base::details::Interval;

/// Which of a chunk's spans to visit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhichSpans {
    /// The spans that end in the chunk.
    Ending,
    /// Those, and also the spans that the chunk leaves open, with their true ends.
    EndingOrOpen,
}

/// Gives `visit` each span of a chunk whose name `is_wanted`, with the regions that are open around it.
pub fn visit_spans(
    track: &Track,
    chunk: usize,
    which: WhichSpans,
    is_wanted: impl Fn(NameId) -> bool,
    visit: impl FnMut(Span, &[Open]),
) {
    let Some(mut replay) = track.replay(chunk) else { return };
    let mut visitor = EndingSpans { is_wanted, visit };
    track.advance(chunk, &mut replay, LocalNs::MAX, &mut visitor);
    if which == WhichSpans::EndingOrOpen {
        for span in track.open_spans(chunk, &replay) {
            if (visitor.is_wanted)(span.name) {
                (visitor.visit)(span, &replay.stack()[..span.depth as usize]);
            }
        }
    }
}

struct EndingSpans<W, F> {
    is_wanted: W,
    visit: F,
}

impl<W: Fn(NameId) -> bool, F: FnMut(Span, &[Open])> Visitor for EndingSpans<W, F> {
    #[inline]
    fn leave(&mut self, end: LocalNs, Open { name, start }: Open, stack: &[Open]) {
        if (self.is_wanted)(name) {
            let around = &stack[..stack.len() - 1];
            (self.visit)(Span { depth: around.len() as u32, start, end, name, finished: true }, around);
        }
    }

    fn detail(&mut self, start: LocalNs, detail: Detail, _: &[Open]) {
        if let Some(Interval { span, .. }) = Interval::of(start, detail)
            && (self.is_wanted)(span.name)
        {
            (self.visit)(span, &[]);
        }
    }
}
