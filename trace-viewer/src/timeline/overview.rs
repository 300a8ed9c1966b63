//! The strip above the ruler: the whole run, with the part that is in view and where the matches are.

use egui::{CursorIcon, Painter, Rangef, Rect, Role, Sense, StrokeKind, Ui, WidgetInfo};
use trace_analysis::Matches;
use trace_analysis::units::duration;
use trace_core::RunNs;
use trace_query::{Outcome, Query};

use super::dense::Sheet;
use super::paint::fitted;
use super::{TimeView, Timeline};
use crate::look::Palette;

/// Its height.
pub const OVERVIEW: f32 = 26.0;
/// It shows this many tracks, spread evenly over all.
const TRACKS: usize = 10;

impl Timeline {
    pub(super) fn whole_view(&self) -> TimeView {
        let mut whole = self.view;
        whole.show_all();
        whole
    }

    fn strip(&self) -> Rect {
        let top = self.frame.whole.top() - OVERVIEW;
        Rect::from_x_y_ranges(self.frame.lanes.x_range(), top + 3.0..=top + OVERVIEW - 3.0)
    }

    /// A click or a drag moves the view there. With the whole run in view, a drag zooms to its range.
    pub(super) fn overview_input(&mut self, ui: &Ui) {
        let (strip, whole) = (self.strip(), self.whole_view());
        let response = ui.interact(strip, ui.scope_id().with("overview"), Sense::click_and_drag());
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Overview"));
        let response = response.on_hover_cursor(CursorIcon::ResizeHorizontal);
        let Some(pointer) = response.interact_pointer_pos() else { return };
        let time_at =
            |x: f32| whole.time_at(f64::from((strip.x_range().clamp(x) - strip.left()) / strip.width()));
        if response.drag_started() {
            let origin =
                ui.input(|input| input.pointer.press_origin()).filter(|_| self.view.ends() == (None, None));
            ui.data_mut(|data| data.insert_temp(response.id, origin.map(|origin| time_at(origin.x))));
        }
        let (time, began) =
            (time_at(pointer.x), ui.data(|data| data.get_temp::<Option<RunNs>>(response.id)).flatten());
        match began.filter(|_| response.dragged() || response.drag_stopped()) {
            Some(began) => self.view.show(began.min(time), began.max(time)),
            None => self.view.pan(self.view.place_of(time) - 0.5),
        }
    }

    pub fn paint_overview(&mut self, painter: &Painter, palette: &Palette) {
        let (strip, whole, frame) = (self.strip(), self.whole_view(), self.frame);
        let all = Rect::from_x_y_ranges(frame.whole.x_range(), strip.y_range().expand(3.0));
        let painter = painter.with_clip_rect(all);
        painter.rect_filled(all, 0, palette.panel);
        let name = format!("Run of {}", duration(self.run.duration() as u64));
        fitted(
            &painter,
            &name,
            Rangef::new(all.left() + 10.0, strip.left() - 4.0),
            strip.center().y,
            11.5,
            palette.weak,
        );

        let mut tracks =
            Vec::from_iter(self.run.track_indexes().filter(|&track| self.run.track(track).1.depth() > 0));
        tracks = tracks.iter().copied().step_by(tracks.len().div_ceil(TRACKS).max(1)).collect();
        let Sheet(band) = Sheet::of(tracks.into(), 1, &whole, frame.columns() / 2);
        if self.store.has(&Query::Band(band.clone())) {
            self.paint_band(&painter.with_clip_rect(strip), band, &whole, strip, false);
        } else {
            self.store.want(Query::Band(band));
        }

        let x_of = |time: RunNs| strip.left() + whole.place_of(time).clamp(0.0, 1.0) as f32 * strip.width();
        let seen = Rangef::new(x_of(self.view.range().0), x_of(self.view.range().1));
        let seen = Rect::from_x_y_ranges(seen.expand((4.0 - seen.span()).max(0.0) / 2.0), strip.y_range());
        for unseen in [strip.with_max_x(seen.left()), strip.with_min_x(seen.right())] {
            painter.rect_filled(unseen, 0, palette.panel.gamma_multiply(0.62));
        }
        let matches = self.count_of_matches().and_then(|study| self.studies.get(&study));
        if let Some(Outcome::Matches(matches)) = matches.as_deref() {
            let time_of =
                |place: usize| (self.run.duration() as f64 * place as f64 / Matches::PLACES as f64) as RunNs;
            let mut place = 0;
            for run in matches.places.chunk_by(|a, b| a == b) {
                let x = Rangef::new(x_of(time_of(place)), x_of(time_of(place + run.len()))).expand(0.5);
                place += run.len();
                if run[0] {
                    painter.rect_filled(
                        Rect::from_x_y_ranges(x, strip.bottom() - 4.0..=all.bottom()),
                        0,
                        palette.warning,
                    );
                }
            }
        }
        painter.rect_stroke(seen, 1, (1.5, palette.accent), StrokeKind::Outside);
    }
}
