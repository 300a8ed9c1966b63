//! Hovering, selecting and measuring.

use egui::{Color32, FontId, Painter, PointerButton, Pos2, Rect, Response, StrokeKind, Ui, pos2, vec2};
use trace_analysis::Call;
use trace_analysis::units::exact;
use trace_core::read::TrackIndex;
use trace_query::{Probe, Query};

use super::rows::{LANE, PADDING, Row};
use super::spans::TAIL_WIDTH;
use super::{Content, Timeline, Zoom};
use crate::look::Palette;
use crate::panels::details;

/// The pointer finds a call this many points away.
const REACH: f32 = 2.0;

/// What is under the pointer.
#[derive(Clone, Copy)]
enum Target {
    Call(Call),
    /// A call too short to be listed, or nothing.
    Unknown(Probe),
}

fn tooltip(response: &Response, contents: impl FnOnce(&mut Ui)) {
    let (ctx, layer) = (response.ctx.clone(), response.layer_id);
    egui::Tooltip::always_open(ctx, layer, response.id, egui::PopupAnchor::Pointer).gap(14.0).show(contents);
}

impl Timeline {
    /// Handles the left button and the hovering pointer, and paints what they select.
    pub(super) fn point(&mut self, response: &Response, painter: &Painter, palette: &Palette) {
        self.measure(response);
        let pointer =
            response.interact_pointer_pos().or(response.hover_pos()).filter(|_| !response.dragged());
        let under = |pointer: Pos2| {
            self.visible_rows().into_iter().rfind(|row| self.frame.room_of(row.y).contains(pointer))
        };
        let place = pointer
            .filter(|&pointer| self.frame.lanes.contains(pointer))
            .and_then(|pointer| Some((pointer, under(pointer)?)));
        let target = place.and_then(|(pointer, row)| self.target_at(pointer, row));
        if response.clicked() {
            self.clear_selection();
            let zoom = if response.double_clicked() { Zoom::Fit } else { Zoom::Never };
            match target {
                Some(Target::Call(call)) => self.select(call, zoom),
                Some(Target::Unknown(probe)) => self.go_to_probed(probe, zoom),
                None => {}
            }
            response.ctx.request_repaint();
        }
        let hovered = target.and_then(|target| match target {
            Target::Call(call) => Some(call),
            Target::Unknown(probe) => {
                Some(Call { track: probe.track, span: self.store.span(&Query::Span(probe))?? })
            }
        });
        match (hovered, target, place) {
            (Some(call), ..) => tooltip(response, |ui| details::tooltip(ui, self, call)),
            (_, Some(Target::Unknown(Probe { track, depth: None, .. })), _) => {
                tooltip(response, |ui| drop(ui.label(self.heading_of(track.process))));
            }
            (.., Some((pointer, Row { content: Content::Series(series), .. }))) => {
                if let Some([title, more]) = self.describe_series(series, pointer) {
                    tooltip(response, |ui| drop((ui.label(title), ui.weak(more))));
                }
            }
            _ => {}
        }
        if std::mem::replace(&mut self.hovered, hovered) != hovered {
            response.ctx.request_repaint();
        }
        self.paint_selection(&painter.with_clip_rect(self.frame.lanes), palette);
    }

    pub(super) fn clear_selection(&mut self) {
        self.chosen.clear();
        (self.selected, self.measured, self.sought) = (None, None, None);
    }

    /// The calls whose own arrows stand out.
    pub(super) fn singled_out(&self) -> impl Iterator<Item = Call> + use<> {
        [self.selected, self.hovered.filter(|_| !self.rows.layout.is_dense())].into_iter().flatten()
    }

    fn measure(&mut self, response: &Response) {
        let origin = response.ctx.input(|input| input.pointer.press_origin());
        if response.dragged_by(PointerButton::Primary)
            && let (Some(origin), Some(pointer)) = (origin, response.interact_pointer_pos())
        {
            let time_at =
                |x: f32| self.time_at(self.frame.lanes.x_range().clamp(x)).clamp(0, self.run.duration());
            let began =
                self.measured.filter(|_| !response.drag_started()).map_or(time_at(origin.x), |range| range.0);
            self.measured = Some((began, time_at(pointer.x)));
        }
    }

    fn target_at(&self, pointer: Pos2, row: Row) -> Option<Target> {
        let y = self.frame.y_of(row.y);
        match row.content {
            Content::Track(track) if y.shrink(PADDING).contains(pointer.y) => {
                let depth = ((pointer.y - y.min - PADDING) / LANE) as u32;
                let listed = self.listed_at(track, depth, pointer.x).map(Target::Call);
                listed.or_else(|| self.probe_at(track, Some(depth), pointer.x).map(Target::Unknown))
            }
            Content::Dense => {
                let &track =
                    self.rows.dense.get(((pointer.y - y.min) / self.rows.dense_height()) as usize)?;
                self.probe_at(track, None, pointer.x).map(Target::Unknown)
            }
            _ => None,
        }
    }

    fn listed_at(&self, track: TrackIndex, depth: u32, x: f32) -> Option<Call> {
        let keys = self.tile_keys(self.run.track(track).0);
        let tiles = keys.iter().filter_map(|&key| self.store.tile(&Query::Tile(track, key)));
        let listed = tiles.flat_map(|tile| &tile.spans).filter(|span| span.depth == depth);
        listed.map(|&span| Call { track, span }).find(|call| {
            let own = self.x_range_of(*call);
            (own.min..own.max + if call.span.finished { 0.0 } else { TAIL_WIDTH }).contains(&x)
        })
    }

    fn probe_at(&self, track: TrackIndex, depth: Option<u32>, x: f32) -> Option<Probe> {
        let process = self.run.track(track).0;
        let keys = self.tile_keys(process);
        let [from, at, to] = [-REACH, 0.0, REACH].map(|by| process.local_from_run(self.time_at(x + by)));
        let key = keys.iter().find(|key| at < key.end()).or(keys.last())?;
        let sample =
            if (key.start()..key.end()).contains(&at) { key.sample_time(key.bin_of(at)) } else { at };
        Some(Probe { track, depth, sample, from, to: to + 1 })
    }

    /// Where a call is on the screen, and the part of the screen in which it may show.
    fn rect_of(&self, call: Call) -> Option<(Rect, Rect)> {
        let (row, y) = match self.rows.y_of_track(call.track) {
            Some(row) => (row, self.lane(self.frame.y_of(row), call.span.depth as usize)),
            None => {
                let row =
                    self.rows.y_of_process(call.track.process).filter(|_| self.rows.layout.is_dense())?;
                (row, self.frame.y_of(row))
            }
        };
        let room = self.frame.room_of(row);
        room.is_positive().then(|| (Rect::from_x_y_ranges(self.x_range_of(call), y), room.expand(4.0)))
    }

    fn paint_selection(&self, painter: &Painter, palette: &Palette) {
        if let Some((rect, room)) = self.hovered.and_then(|call| self.rect_of(call)) {
            let stroke = (1.0, palette.text);
            painter.with_clip_rect(room).rect(
                rect,
                0,
                Color32::from_white_alpha(50),
                stroke,
                StrokeKind::Outside,
            );
        }
        if let Some((rect, room)) = self.selected.and_then(|call| self.rect_of(call)) {
            let painter = painter.with_clip_rect(room);
            painter.rect_stroke(rect.expand(2.0), 0, (2.0, palette.canvas), StrokeKind::Outside);
            painter.rect_stroke(rect, 0, (2.0, palette.text), StrokeKind::Outside);
        }
        let Some((began, ended)) = self.measured else { return };
        let (lanes, x) = (self.frame.lanes, self.x_of(began.min(ended))..=self.x_of(began.max(ended)));
        let band = Rect::from_x_y_ranges(x, lanes.y_range().expand(2.0));
        painter.rect(band, 0, palette.accent.gamma_multiply(0.16), (1.0, palette.accent), StrokeKind::Middle);
        if band.intersects(lanes) {
            let galley = painter.layout_no_wrap(
                exact(began.abs_diff(ended)),
                FontId::proportional(12.0),
                palette.canvas,
            );
            let label = Rect::from_center_size(
                pos2(band.intersect(lanes).center().x, lanes.top() + 13.0),
                galley.size(),
            );
            painter.rect_filled(label.expand2(vec2(7.0, 3.0)), 4, palette.accent);
            painter.galley(label.min, galley, palette.canvas);
        }
    }
}
