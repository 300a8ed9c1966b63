//! Arrows from sends to their receives.

use std::ops::ControlFlow;

use egui::Painter;
use trace_analysis::units::count;
use trace_analysis::{Call, End, Message};
use trace_core::RunNs;
use trace_query::{Arrows, Flight, Layout, Outcome, Study};

use super::Timeline;
use crate::look::Palette;

/// Of more messages than this, an outcome holds a sample.
const MOST: usize = if cfg!(test) { 1 << 11 } else { 1 << 18 };
/// Arrows are thinned until they are this many points apart, on average.
const SPACING: f32 = 14.0;
/// No more than this many in view are counted.
const COUNTED: u64 = 10_000;
/// One call has at most this many arrows of its own.
const MOST_OF_CALL: usize = 64;
/// A dense layout has arrows once each rank has this many points.
const ROOMY: f32 = 12.0;

/// Whether `end` is in `call` itself.
pub fn is_in(end: End, call: Call) -> bool {
    (end.track, end.depth) == (call.track, call.span.depth)
        && (call.span.start..=call.span.end).contains(&end.time)
}

impl Timeline {
    /// Visits each known message that touches `from..=to`, the first of a fair sample first. It gives whether
    /// there are others.
    fn visit_messages(
        &mut self,
        (from, to): (RunNs, RunNs),
        mut visit: impl FnMut(&Self, &Flight, &Message) -> ControlFlow<()>,
    ) -> bool {
        let has_any = self.run.processes().iter().any(|process| !process.communicators.is_empty());
        let whole = has_any.then(|| self.studies.get(&Study::Messages(MOST, None))).flatten();
        let Some(Outcome::Messages(whole)) = whole.as_deref() else { return false };
        // A long run has only a sample in memory. Zoomed in, a stretch that is likely to fit is matched again.
        let level = ((self.run.duration() as f64 * whole.part / 4.0) as u64).max(1).ilog2();
        let (stretch, is_near) =
            (self.stretch(level), whole.part < 1.0 && self.view.width() <= (1_u64 << level) as f64);
        let near = is_near.then(|| self.studies.get(&Study::Messages(MOST, Some(stretch.clone())))).flatten();
        let near = if let Some(Outcome::Messages(near)) = near.as_deref() { Some(near) } else { None };
        let mut go_through = |Arrows { flights, messages, .. }: &Arrows, is_far: bool| {
            for (flight @ Flight { times: [sent, received], .. }, message) in flights.iter().zip(messages) {
                if *sent.min(received) <= to
                    && *sent.max(received) >= from
                    && !(is_far && stretch.contains(sent) && stretch.contains(received))
                {
                    visit(self, flight, message)?;
                }
            }
            ControlFlow::Continue(())
        };
        let is_cut = near.is_some_and(|near| go_through(near, false).is_break())
            || go_through(whole, near.is_some()).is_break();
        is_cut || near.unwrap_or(whole).part < 1.0
    }

    /// The known messages that a call sent, or whose receives it completed.
    pub fn messages_of(&mut self, call: Call) -> Vec<Message> {
        let (mut found, (process, track)) = (Vec::new(), self.run.track(call.track));
        if process.communicators.is_empty()
            || track.names().category(call.span.name) != trace_core::Category::Mpi
        {
            return found;
        }
        self.visit_messages(call.times_in(&self.run), |_, flight, message| {
            if flight.processes.contains(&(call.track.process as u32))
                && (is_in(message.sent, call) || is_in(message.received, call))
            {
                found.push(*message);
            }
            if found.len() < MOST_OF_CALL { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        found
    }

    /// Where on the screen an end of a message is, in height: in its call, or in its process's row.
    fn y_of_end(&self, end: End) -> Option<f32> {
        Some(match self.rows.y_of_track(end.track) {
            Some(y) => self.lane(self.frame.y_of(y), end.depth as usize).center().min(self.frame.y_of(y).max),
            None => self.frame.y_of(self.rows.y_of_process(end.track.process)?).center(),
        })
    }

    fn ends_of(&self, message: &Message) -> Option<[(RunNs, f32); 2]> {
        let end = |end: End| self.y_of_end(end).map(|y| (end.time_in(&self.run), y));
        Some([end(message.sent)?, end(message.received)?])
    }

    pub(super) fn paint_messages(&mut self, painter: &Painter, palette: &Palette) {
        let has_room = match self.rows.layout {
            Layout::Nested | Layout::Collapsed => true,
            Layout::Dense => self.rows.dense_height() >= ROOMY,
            Layout::Stragglers => false,
        };
        if has_room && !self.options.no_messages {
            self.paint_all_messages(painter, palette);
        }
        for call in self.singled_out() {
            let messages = self.messages_of(call);
            messages
                .iter()
                .filter_map(|message| self.ends_of(message))
                .for_each(|ends| self.paint_arrow(painter, ends, palette.accent));
        }
    }

    fn paint_all_messages(&mut self, painter: &Painter, palette: &Palette) {
        let mut is_seen = vec![false; self.run.processes().len()];
        self.visible_processes().into_iter().for_each(|process| is_seen[process] = true);
        let (most, mut drawn, mut in_view) = ((self.frame.lanes.width() / SPACING) as usize, Vec::new(), 0);
        let is_sample = self.visit_messages(self.view.range(), |timeline, flight, message| {
            if flight.processes.iter().any(|&process| is_seen.get(process as usize) == Some(&true))
                && let Some(ends) = timeline.ends_of(message)
            {
                in_view += 1;
                drawn.extend((drawn.len() < most).then_some(ends));
            }
            if in_view < COUNTED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        let is_thinned = is_sample || (drawn.len() as u64) < in_view;
        self.notes.extend(is_thinned.then(|| match is_sample {
            true => "arrows: a sample of the messages".into(),
            false => format!("arrows: {} of {} messages", count(drawn.len() as u64), count(in_view)),
        }));
        let faint = palette.text.gamma_multiply(if is_thinned { 0.3 } else { 0.65 });
        drawn.into_iter().for_each(|ends| self.paint_arrow(painter, ends, faint));
    }
}
