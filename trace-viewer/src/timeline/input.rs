//! The timeline in a window: zooming, panning, scrolling, hovering and selecting.

use egui::scroll_area::ScrollSource;
use egui::{
    Color32, CursorIcon, FontId, Key, Painter, PointerButton, Pos2, Rangef, Rect, Response, Role, ScrollArea,
    Sense, StrokeKind, Ui, WidgetInfo, pos2, vec2,
};
use trace_analysis::units::exact;
use trace_core::read::TrackIndex;

use super::rows::{LANE, PADDING};
use super::spans::TAIL_WIDTH;
use super::{Call, Content, Frame, RULER, Timeline};
use crate::data::{Probe, Query};
use crate::look::Palette;
use crate::panels::details;

/// A held key zooms by `e` this many times a second, or pans this many widths.
const ZOOM_RATE: f64 = 4.0;
const PAN_RATE: f64 = 1.25;
/// A tap counts as a hold of this many seconds.
const TAP: f64 = 0.08;
/// The pointer finds a call this many points away.
const REACH: f32 = 2.0;

/// What is under the pointer.
enum Target {
    Call(Call),
    /// A call too short to be listed, or nothing.
    Unknown(Probe),
}

impl Timeline {
    /// Fills `ui`. Without `keys`, the keyboard is someone else's.
    pub fn ui(&mut self, ui: &mut Ui, keys: bool) {
        let whole = ui.available_rect_before_wrap();
        let painter = ui.painter_at(whole);
        let palette = Palette::of(ui.ctx().theme());
        ui.add_space(RULER);
        let source = ScrollSource { mouse_wheel: true, ..ScrollSource::SCROLL_BAR };
        ScrollArea::vertical().auto_shrink(false).scroll_source(source).animated(false).show_viewport(
            ui,
            |ui, viewport| {
                ui.set_height(self.rows.height());
                self.frame = Frame::new(whole, viewport.top(), ui.pixels_per_point());
                let response =
                    ui.interact(self.frame.body, ui.scope_id().with("timeline"), Sense::click_and_drag());
                response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Timeline"));
                self.headings(ui);
                self.navigate(ui, &response, keys);
                self.paint(&painter, palette);
                let hovered = self.point(&response);
                if std::mem::replace(&mut self.hovered, hovered) != hovered {
                    ui.ctx().request_repaint();
                }
                self.paint_selection(&painter.with_clip_rect(self.frame.lanes), hovered, palette);
            },
        );
    }

    fn navigate(&mut self, ui: &Ui, response: &Response, keys: bool) {
        let pointer = ui.pointer_hover_pos().filter(|&pointer| self.frame.whole.contains(pointer));
        let anchor = pointer.map_or(0.5, |pointer| self.place_at(pointer.x).clamp(0.0, 1.0));
        let width = f64::from(self.frame.lanes.width());
        if response.contains_pointer() {
            let (zoom, scroll) = ui.input(|input| (input.zoom_delta(), input.smooth_scroll_delta));
            self.view.zoom(f64::from(zoom).powi(2), anchor);
            self.view.pan(-f64::from(scroll.x) / width);
        }
        if response.dragged_by(PointerButton::Secondary) || response.dragged_by(PointerButton::Middle) {
            self.view.pan(-f64::from(response.drag_delta().x) / width);
            ui.scroll_with_delta(vec2(0.0, response.drag_delta().y));
            ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
        }
        if !keys || ui.text_edit_focused() || ui.input(|input| input.modifiers.command || input.modifiers.alt)
        {
            return;
        }
        let [zoom_in, zoom_out, later, earlier] =
            [Key::W, Key::S, Key::D, Key::A].map(|key| held_for(ui, key));
        self.view.zoom(((zoom_in - zoom_out) * ZOOM_RATE).exp(), anchor);
        self.view.pan((later - earlier) * PAN_RATE);
        let pressed = |key| ui.input(|input| input.key_pressed(key));
        if pressed(Key::F) {
            self.fit_selection();
        }
        if pressed(Key::Home) {
            self.view.show_all();
        }
        if pressed(Key::C) {
            self.rows.toggle_all(&self.run);
        }
        if pressed(Key::Z) {
            self.zoom_ranks();
        }
        self.shows_messages ^= pressed(Key::M);
        if pressed(Key::C) || pressed(Key::Z) {
            ui.ctx().request_repaint();
        }
        if pressed(Key::Escape) {
            self.chosen.clear();
            (self.selected, self.measured, self.clicked) = (None, None, None);
        }
    }

    /// Handles the left button, and returns the call under the pointer.
    fn point(&mut self, response: &Response) -> Option<Call> {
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
        let pointer =
            response.interact_pointer_pos().or(response.hover_pos()).filter(|_| !response.dragged());
        let target = pointer.and_then(|pointer| self.target_at(pointer));
        let before = self.selected;
        if response.clicked() {
            self.chosen.clear();
            (self.selected, self.measured, self.clicked) = match target {
                Some(Target::Call(call)) => (Some(call), None, None),
                Some(Target::Unknown(probe)) => (None, None, Some(probe)),
                None => (None, None, None),
            };
        }
        if let Some(found) = self.clicked.and_then(|probe| self.look_up(probe)) {
            (self.selected, self.clicked) = (found, None);
        }
        if response.double_clicked() && self.selected.is_some() {
            self.fit_selection();
        }
        if self.selected != before || response.double_clicked() {
            response.ctx.request_repaint();
        }
        let call = match target? {
            Target::Call(call) => call,
            Target::Unknown(probe) => self.look_up(probe)??,
        };
        let (ctx, layer) = (response.ctx.clone(), response.layer_id);
        let tooltip = egui::Tooltip::always_open(ctx, layer, response.id, egui::PopupAnchor::Pointer);
        tooltip.gap(14.0).show(|ui| details::tooltip(ui, self, call));
        Some(call)
    }

    fn look_up(&mut self, probe: Probe) -> Option<Option<Call>> {
        Some(self.store.span(probe)?.map(|span| Call { track: probe.track, span }))
    }

    /// The visible tracks, and where they are on the screen.
    fn visible_tracks(&self) -> impl Iterator<Item = (TrackIndex, Rangef)> {
        self.visible_rows().into_iter().filter_map(|row| match row.content {
            Content::Track(track) => Some((track, self.frame.y_of(row.y))),
            Content::Host(_) | Content::Heading(_) => None,
        })
    }

    fn target_at(&self, pointer: Pos2) -> Option<Target> {
        let under = |(_, y): &(TrackIndex, Rangef)| y.shrink(PADDING).contains(pointer.y);
        let (track, y) = self.visible_tracks().find(under).filter(|_| self.frame.lanes.contains(pointer))?;
        let depth = ((pointer.y - y.min - PADDING) / LANE) as u32;
        let process = self.run.track(track).0;
        let keys = self.tile_keys(process);
        let tiles = keys.iter().filter_map(|&key| self.store.tile(Query::Tile(track, key)));
        let mut listed = tiles
            .flat_map(|tile| &tile.spans)
            .filter(|span| span.depth == depth)
            .map(|&span| Call { track, span });
        let covers = |call: &Call| {
            let x = self.x_range_of(*call);
            (x.min..x.max + if call.span.finished { 0.0 } else { TAIL_WIDTH }).contains(&pointer.x)
        };
        if let Some(call) = listed.find(covers) {
            return Some(Target::Call(call));
        }
        let [from, at, to] =
            [-REACH, 0.0, REACH].map(|by| process.local_from_run(self.time_at(pointer.x + by)));
        let key = keys.iter().find(|key| at < key.end()).or(keys.last())?;
        let sample =
            if (key.start()..key.end()).contains(&at) { key.sample_time(key.bin_of(at)) } else { at };
        Some(Target::Unknown(Probe { track, depth, sample, from, to: to + 1 }))
    }

    fn paint_selection(&self, painter: &Painter, hovered: Option<Call>, palette: &Palette) {
        let rect_of = |call: Call| {
            let (_, y) = self.visible_tracks().find(|&(track, _)| track == call.track)?;
            Some(Rect::from_x_y_ranges(self.x_range_of(call), self.lane(y, call.span.depth as usize)))
        };
        if let Some(rect) = hovered.and_then(rect_of) {
            painter.rect(rect, 0, Color32::from_white_alpha(50), (1.0, palette.text), StrokeKind::Outside);
        }
        if let Some(rect) = self.selected.and_then(rect_of) {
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

/// For how many seconds `key` acts in this frame.
fn held_for(ui: &Ui, key: Key) -> f64 {
    let is_tap = |event: &&egui::Event| matches!(event, egui::Event::Key { key: hit, pressed: true, repeat: false, .. } if *hit == key);
    let (taps, down, elapsed) =
        ui.input(|input| (input.events.iter().filter(is_tap).count(), input.key_down(key), input.stable_dt));
    if down {
        ui.ctx().request_repaint();
    }
    if taps == 0 && down { f64::from(elapsed.min(0.1)) } else { taps as f64 * TAP }
}
