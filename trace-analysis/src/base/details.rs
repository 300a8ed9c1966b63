//! Reading only the details of a chunk, for analyses that need no spans.

use serde::{Deserialize, Serialize};
use trace_core::codec::Visitor;
use trace_core::read::Track;
use trace_core::{Detail, LocalNs, Open, Span};

/// Gives `visit` each detail of one chunk, with its time and the regions that are open around it.
pub fn for_each_detail(track: &Track, chunk: usize, visit: impl FnMut(LocalNs, Detail, &[Open])) {
    struct OnlyDetails<F>(F);

    impl<F: FnMut(LocalNs, Detail, &[Open])> Visitor for OnlyDetails<F> {
        fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
            self.0(time, detail, stack);
        }
    }

    track.visit_chunk(chunk, &mut OnlyDetails(visit));
}

/// Gives `visit` each detail of a track, with its time. Only the chunks that have details are read.
pub fn for_each_detail_of(track: &Track, mut visit: impl FnMut(LocalNs, Detail)) {
    for chunk in track.chunks_with_details() {
        for_each_detail(track, chunk, |time, detail, _| visit(time, detail));
    }
}

/// One piece of device or asynchronous work.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Interval {
    /// Its depth is the interval's lane.
    pub span: Span,
    /// The link of the call that launched it, or 0.
    pub link: u64,
}

impl Interval {
    /// The interval that starts at `start`, if `detail` is one.
    #[inline]
    pub fn of(start: LocalNs, detail: Detail) -> Option<Self> {
        let Detail::Interval { name, duration_ns, lane, link } = detail else { return None };
        let span = Span { depth: lane, start, end: start + duration_ns, name, finished: true };
        Some(Self { span, link })
    }
}
