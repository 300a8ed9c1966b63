//! Arrows from sends to their receives.

use egui::{FontId, Painter, Rect, pos2, vec2};
use trace_analysis::units::count;
use trace_analysis::{End, Message};

use super::{Call, Timeline};
use crate::data::{Arrow, Query, Stretch};
use crate::look::Palette;

/// Arrows are thinned until they are this many points apart, on average.
const SPACING: f32 = 14.0;
/// One call has at most this many arrows of its own.
const MOST_OF_CALL: usize = 64;

impl Call {
    fn holds(&self, end: End) -> bool {
        (end.track, end.depth) == (self.track, self.span.depth)
            && (self.span.start..=self.span.end).contains(&end.time)
    }

    /// Whether it sent the message, or completed its receive.
    pub fn takes_part_in(&self, message: &Message) -> bool {
        self.holds(message.sent) || self.holds(message.received)
    }
}

impl Timeline {
    /// Calls `visit` on each known message in view, the first of a fair sample first. It gives whether
    /// there are others.
    pub fn visit_messages(&mut self, mut visit: impl FnMut(&Self, &Arrow)) -> bool {
        let (whole, (from, to)) = (Query::Messages(None), self.view.range());
        if self.run.processes().iter().all(|process| process.communicators.is_empty())
            || !self.store.ask_later(whole)
        {
            return false;
        }
        // A long run has only a sample in memory. Zoomed in, a stretch that is likely to fit is matched again.
        let part = self.store.arrows(whole).map_or(1.0, |arrows| arrows.part);
        let level = ((self.run.duration() as f64 * part / 4.0) as u64).max(1).ilog2();
        let stretch = Stretch { level, index: (from.midpoint(to) >> level) - 1 };
        let near = Some(Query::Messages(Some(stretch)))
            .filter(|&query| part < 1.0 && to - from <= 1 << level && self.store.ask_later(query))
            .and_then(|query| self.store.arrows(query));
        let is_near =
            |arrow: &Arrow| near.is_some() && arrow.times.iter().all(|time| stretch.range().contains(time));
        let far = self
            .store
            .arrows(whole)
            .into_iter()
            .flat_map(|arrows| &arrows.all)
            .filter(|arrow| !is_near(arrow));
        for arrow in near.into_iter().flat_map(|arrows| &arrows.all).chain(far) {
            if arrow.times[0].min(arrow.times[1]) <= to && arrow.times[0].max(arrow.times[1]) >= from {
                visit(self, arrow);
            }
        }
        near.map_or(part, |arrows| arrows.part) < 1.0
    }

    /// Where on the screen an end of a message is, in height: in its call, or in its collapsed rank.
    fn y_of_end(&self, end: End) -> Option<f32> {
        Some(match self.rows.y_of_track(end.track) {
            Some(y) => self.lane(self.frame.y_of(y), end.depth as usize).center(),
            None => self.frame.y_of(self.rows.y_of_heading(end.track.process)?).center(),
        })
    }

    pub(super) fn paint_messages(&mut self, painter: &Painter, palette: &Palette) {
        let (lanes, shown) = (self.frame.lanes, self.shows_messages);
        let chosen: Vec<Call> = [self.selected, self.hovered].into_iter().flatten().collect();
        if !shown && chosen.is_empty() {
            return;
        }
        let most = if shown { (lanes.width() / SPACING) as usize } else { 0 };
        let (mut plain, mut strong, mut in_view) = (Vec::new(), Vec::new(), 0);
        let is_sample = self.visit_messages(|timeline, Arrow { message, times }| {
            let Some((from, to)) = timeline.y_of_end(message.sent).zip(timeline.y_of_end(message.received))
            else {
                return;
            };
            if from.min(to) > lanes.bottom() || from.max(to) < lanes.top() {
                return;
            }
            in_view += 1;
            let ends = [(times[0], from), (times[1], to)];
            if strong.len() < MOST_OF_CALL && chosen.iter().any(|call| call.takes_part_in(message)) {
                strong.push(ends);
            } else if plain.len() < most {
                plain.push(ends);
            }
        });
        let drawn = plain.len() + strong.len();
        let is_thinned = is_sample || drawn < in_view;
        let faint = palette.text.gamma_multiply(if is_thinned { 0.3 } else { 0.65 });
        plain.into_iter().for_each(|ends| self.paint_arrow(painter, ends, faint));
        strong.into_iter().for_each(|ends| self.paint_arrow(painter, ends, palette.accent));
        if is_thinned && shown {
            let text = match is_sample {
                true => "arrows: a sample of the messages".into(),
                false => format!("arrows: {} of {} messages", count(drawn as u64), count(in_view as u64)),
            };
            let galley = painter.layout_no_wrap(text, FontId::proportional(11.5), palette.weak);
            let label = Rect::from_min_size(
                pos2(lanes.right() - galley.size().x - 22.0, lanes.top() + 5.0),
                galley.size(),
            );
            painter.rect_filled(label.expand2(vec2(6.0, 2.0)), 0, palette.raised);
            painter.galley(label.min, galley, palette.weak);
        }
    }
}
