//! The messages that are known around the view.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use trace_analysis::{Call, Message, MessageEnd};
use trace_core::read::Run;
use trace_core::{Paradigm, RunNs};
use trace_source::{Arrows, Flight, request};

use crate::data::Analyses;
use crate::timeline::viewport::TimeView;

/// Of more messages than this, an answer holds a subset.
const MAX_PER_ANSWER: usize = if cfg!(test) { 1 << 11 } else { 1 << 18 };
/// At most this many messages of one call are found.
const MAX_PER_CALL: usize = 64;

/// The messages of a stretch around the view.
struct Nearby {
    stretch: Range<RunNs>,
    arrows: Arc<Arrows>,
}

/// The messages that are in memory.
///
/// A long run has only a subset of its messages there. Zoomed in, a stretch that is likely to fit is matched again.
pub struct KnownMessages {
    whole_run: Arc<Arrows>,
    nearby: Option<Nearby>,
}

impl KnownMessages {
    /// What is known for `view`, if the run has messages and the first answer has come. It asks for the rest.
    pub fn near(analyses: &mut Analyses, run: &Run, view: &TimeView) -> Option<Self> {
        if run.processes().iter().all(|process| process.communicators.is_empty()) {
            return None;
        }
        let whole_run = analyses.get(&request::Messages { most: MAX_PER_ANSWER, within: None })?;
        // A stretch is three blocks long, so blocks of a quarter of what would fit leave some room.
        let block_ns = (run.duration() as f64 * whole_run.part / 4.0) as u64;
        let level = block_ns.max(1).ilog2();
        let mut nearby = None;
        if whole_run.part < 1.0 && view.width() <= (1_u64 << level) as f64 {
            let stretch = view.surroundings(level);
            let request = request::Messages { most: MAX_PER_ANSWER, within: Some(stretch.clone()) };
            nearby = analyses.get(&request).map(|arrows| Nearby { stretch, arrows });
        }
        Some(Self { whole_run, nearby })
    }

    /// Whether the view has messages that are not known.
    pub fn is_subset(&self) -> bool {
        let best = self.nearby.as_ref().map_or(&self.whole_run, |nearby| &nearby.arrows);
        best.part < 1.0
    }

    /// Visits each message that touches `from..=to`, until `visit` breaks. The first few are a fair subset.
    pub fn visit(
        &self,
        from: RunNs,
        to: RunNs,
        mut visit: impl FnMut(&Flight, &Message) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut visit_all = |arrows: &Arrows, skipped: Option<&Range<RunNs>>| {
            for (flight, message) in arrows.flights.iter().zip(&arrows.messages) {
                let [sent, received] = flight.times;
                if sent.min(received) > to || sent.max(received) < from {
                    continue;
                }
                if skipped.is_some_and(|stretch| stretch.contains(&sent) && stretch.contains(&received)) {
                    continue;
                }
                visit(flight, message)?;
            }
            ControlFlow::Continue(())
        };
        let Some(nearby) = &self.nearby else { return visit_all(&self.whole_run, None) };
        visit_all(&nearby.arrows, None)?;
        visit_all(&self.whole_run, Some(&nearby.stretch))
    }
}

/// Whether an end of a message is in `call` itself.
pub fn is_end_in_call(end: MessageEnd, call: Call) -> bool {
    let span = call.span;
    end.track == call.track && end.depth == span.depth && (span.start..=span.end).contains(&end.time)
}

/// The known messages that a call sent, or whose receives it completed.
pub fn messages_of_call(analyses: &mut Analyses, run: &Run, view: &TimeView, call: Call) -> Vec<Message> {
    let mut found = Vec::new();
    let (process, track) = run.track(call.track);
    let paradigm = track.names().get(call.span.name).meaning.paradigm;
    if process.communicators.is_empty()
        || !matches!(paradigm, Paradigm::Mpi | Paradigm::Nccl | Paradigm::Gloo)
    {
        return found;
    }
    let Some(known) = KnownMessages::near(analyses, run, view) else { return found };
    let (start, end) = call.times_in(run);
    let _ = known.visit(start, end, |flight, message| {
        if flight.processes.contains(&(call.track.process as u32))
            && (is_end_in_call(message.sent, call) || is_end_in_call(message.received, call))
        {
            found.push(*message);
        }
        if found.len() < MAX_PER_CALL { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    found
}
