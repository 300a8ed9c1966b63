//! Waits, shaded within their calls, and the critical path.

use egui::{Painter, Rect, Stroke, pos2};
use trace_analysis::units::duration;
use trace_analysis::{Call, Leg, Waited};
use trace_query::{Outcome, Study};

use super::Timeline;
use crate::look::Palette;

/// An overlay holds this many waits, and legs of the path.
const MOST: usize = if cfg!(test) { 1 << 8 } else { 1 << 18 };
/// With more legs than this in view, the path is sampled, and its steps between tracks are left out.
const JOINED: usize = 300;

impl Timeline {
    /// Finds the best overlay that is known for the view.
    pub(super) fn find_overlay(&mut self) {
        self.overlay = None;
        let (waits, path) = (self.options.waits, self.options.critical_path);
        if !waits && !path {
            return;
        }
        self.overlay = self.studies.get(&Study::Overlay(MOST, 0..self.run.duration() + 1));
        let Some(Outcome::Overlay(whole)) = self.overlay.as_deref() else {
            return self.notes.push("finding the waits…".into());
        };
        // A long run has only a part in memory. Zoomed in, it is gone through again for a stretch.
        let level = ((self.view.width() as u64).max(1).ilog2() + 1).next_multiple_of(3).min(60);
        if ((waits && whole.least_ns > 0) || (path && whole.is_cut)) && 6 << level < self.run.duration() {
            let near = self.studies.get(&Study::Overlay(MOST, self.stretch(level)));
            self.overlay = near.or(self.overlay.take());
        }
        if let Some(Outcome::Overlay(overlay)) = self.overlay.as_deref() {
            let least = (waits && overlay.least_ns > 1).then(|| duration(overlay.least_ns));
            self.notes.extend(least.map(|least| format!("waits under {least} are left out")));
            self.notes
                .extend((path && overlay.is_cut).then(|| "zoom in for the rest of the critical path".into()));
        }
    }

    /// The waits of a call, if they are shown.
    pub fn waits_in(&self, call: Call) -> impl Iterator<Item = &Waited> {
        let all = match self.overlay.as_deref() {
            Some(Outcome::Overlay(overlay)) if self.options.waits => &overlay.waits[..],
            _ => &[],
        };
        let names = self.run.track(call.track).1.names();
        let all = if names.category(call.span.name) == trace_core::Category::User { &[] } else { all };
        let (start, end) = call.times_in(&self.run);
        let later = &all[all.partition_point(|wait| (wait.track, wait.from) < (call.track, start))..];
        later.iter().take_while(move |wait| wait.track == call.track && wait.call == start && wait.from < end)
    }

    pub(super) fn paint_critical_path(&self, painter: &Painter, palette: &Palette) {
        let Some(Outcome::Overlay(overlay)) = self.overlay.as_deref().filter(|_| self.options.critical_path)
        else {
            return;
        };
        let ((from, to), lanes) = (self.view.range(), self.frame.lanes);
        let legs = &overlay.path[overlay.path.partition_point(|leg| leg.to < from)..];
        let legs = &legs[..legs.partition_point(|leg| leg.from <= to)];
        let y_of = |leg: &Leg| match self.rows.y_of_track(leg.track) {
            Some(row) => Some(self.frame.y_of(row).min + 2.0),
            None => Some(self.frame.y_of(self.rows.y_of_process(leg.track.process)?).center()),
        };
        let bar = |left: f32, right: f32, y: f32| {
            let rect = Rect::from_x_y_ranges(left..=right.max(left + 1.0), y - 1.5..=y + 1.5);
            painter.rect_filled(rect.expand2(egui::vec2(0.0, 1.0)), 0, palette.canvas);
            painter.rect_filled(rect, 0, palette.critical);
        };
        if legs.len() > JOINED {
            for x in (lanes.left() as i32..lanes.right() as i32).step_by(2).map(|x| x as f32) {
                let time = self.time_at(x + 1.0);
                let leg = legs.get(legs.partition_point(|leg| leg.to <= time)).filter(|leg| leg.from <= time);
                leg.and_then(y_of).into_iter().for_each(|y| bar(x, x + 2.0, y));
            }
            return;
        }
        let mut before = None;
        for leg in legs {
            let (x, y) = (self.x_of(leg.from), y_of(leg).map(|y| lanes.y_range().expand(8.0).clamp(y)));
            if let Some((before, y)) = std::mem::replace(&mut before, y).zip(y) {
                painter.line_segment([pos2(x, before), pos2(x, y)], Stroke::new(1.5, palette.critical));
            }
            y.into_iter().for_each(|y| bar(x, self.x_of(leg.to), y));
        }
    }
}
