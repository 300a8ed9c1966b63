//! The timeline in a window: zooming, panning, scrolling, and the keys.

use egui::scroll_area::ScrollSource;
use egui::{CursorIcon, Key, PointerButton, Response, Role, ScrollArea, Sense, Ui, WidgetInfo, vec2};
use trace_analysis::Direction;
use trace_query::Layout;

use super::{Frame, OVERVIEW, RULER, Timeline};
use crate::look::Palette;

/// A held key zooms by `e` this many times a second, or pans this many widths.
const ZOOM_RATE: f64 = 4.0;
const PAN_RATE: f64 = 1.25;
/// A tap counts as a hold of this many seconds.
const TAP: f64 = 0.08;

impl Timeline {
    /// Fills `ui`. Without `keys`, the keyboard is someone else's.
    pub fn ui(&mut self, ui: &mut Ui, keys: bool) {
        let all = ui.available_rect_before_wrap();
        let (whole, painter) = (all.with_min_y(all.top() + OVERVIEW), ui.painter_at(all));
        let (palette, before) = (Palette::of(ui.ctx().theme()), self.options.clone());
        let keys = keys
            && !ui.text_edit_focused()
            && !ui.input(|input| input.modifiers.command || input.modifiers.alt);
        if keys {
            self.commands(ui);
        }
        if self.seek() {
            ui.ctx().request_repaint();
        }
        self.history.note(self.view, None);
        self.arrange(whole.height() - RULER);
        self.frame = Frame::new(whole, self.frame.scroll, self.rows.pinned_height(), ui.pixels_per_point());
        self.zoom_in_rank(ui, keys);
        self.scroll_to_revealed();

        ui.add_space(OVERVIEW + RULER);
        let source =
            ScrollSource { mouse_wheel: !ui.input(|input| input.modifiers.alt), ..ScrollSource::SCROLL_BAR };
        let mut area = ScrollArea::vertical().auto_shrink(false).scroll_source(source).animated(false);
        if let Some(scroll) = self.scroll_to {
            let most = (self.rows.height() - self.frame.scrolled().span()).max(0.0);
            area = area.vertical_scroll_offset(scroll.min(most));
            // The rows that it is meant for may be yet to come.
            let is_by_hand = ui.input(|input| input.smooth_scroll_delta.y != 0.0 || input.pointer.any_down());
            self.scroll_to.take_if(|_| scroll <= most || is_by_hand || self.studies.is_settled());
        }
        area.show_viewport(ui, |ui, viewport| {
            ui.set_height(self.rows.height() + self.frame.pinned);
            self.frame.scroll = viewport.top();
            let response =
                ui.interact(self.frame.lanes, ui.scope_id().with("timeline"), Sense::click_and_drag());
            response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Timeline"));
            self.headings(ui);
            self.navigate(ui, &response, keys);
            self.paint(&painter, palette);
            self.point(&response, &painter, palette);
        });
        self.overview_input(ui);
        self.history.note(
            self.view,
            Some(ui.input(|input| input.time)).filter(|_| ui.input(|input| input.pointer.any_down())),
        );
        self.paint_overview(&painter, palette);
        if self.options != before || self.revealed.is_some() {
            ui.ctx().request_repaint();
        }
    }

    fn navigate(&mut self, ui: &Ui, response: &Response, keys: bool) {
        let pointer = ui.pointer_hover_pos().filter(|&pointer| self.frame.whole.contains(pointer));
        let anchor = pointer.map_or(0.5, |pointer| self.place_at(pointer.x).clamp(0.0, 1.0));
        let (width, before) = (f64::from(self.frame.lanes.width()), self.view);
        if ui.rect_contains_pointer(self.frame.body) {
            // A pinch comes as a zoom, like Ctrl and the wheel.
            let (zoom, scroll) = ui.input(|input| (input.zoom_delta(), input.smooth_scroll_delta));
            self.view.zoom(f64::from(zoom).powi(2), anchor);
            self.view.pan(-f64::from(scroll.x) / width);
        }
        if response.dragged_by(PointerButton::Secondary) || response.dragged_by(PointerButton::Middle) {
            self.view.pan(-f64::from(response.drag_delta().x) / width);
            ui.scroll_with_delta(vec2(0.0, response.drag_delta().y));
            ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
        }
        if keys {
            let [zoom_in, zoom_out, later, earlier] =
                [Key::W, Key::S, Key::D, Key::A].map(|key| held_for(ui, key));
            self.view.zoom(((zoom_in - zoom_out) * ZOOM_RATE).exp(), anchor);
            self.view.pan((later - earlier) * PAN_RATE);
        }
        if self.view != before {
            self.history.note(self.view, Some(ui.input(|input| input.time)));
        }
    }

    /// Stretches a dense layout around the pointer.
    fn zoom_in_rank(&mut self, ui: &Ui, keys: bool) {
        if !self.rows.layout.is_dense() {
            return;
        }
        let pointer = ui.pointer_hover_pos().filter(|&pointer| self.frame.body.contains(pointer));
        let held = if keys { (held_for(ui, Key::E) - held_for(ui, Key::Q)) * ZOOM_RATE } else { 0.0 };
        let wheel = ui.input(|input| {
            if input.modifiers.alt && pointer.is_some() { input.smooth_scroll_delta.y } else { 0.0 }
        });
        let earlier = self.rank_anchor.take();
        if held == 0.0 && wheel == 0.0 {
            return;
        }
        let (zoom, seen) = (&mut self.options.rows.rank_zoom, self.frame.scrolled());
        *zoom = (*zoom + held as f32 + wheel / 100.0).clamp(0.0, self.rows.most_rank_zoom());
        let anchor = pointer
            .map_or(seen.span() / 2.0, |pointer| pointer.y - self.frame.body.top() - self.frame.pinned);
        // The scrolling is rounded in every frame, and the zoom would magnify that.
        let earlier = earlier.filter(|earlier| earlier[0] == anchor);
        let [_, place] = *self
            .rank_anchor
            .insert(earlier.unwrap_or([anchor, (seen.min + anchor) / self.rows.dense_height()]));
        self.arrange(self.frame.body.height());
        let most = (self.rows.height() - seen.span()).max(0.0);
        self.scroll_to = Some((place * self.rows.dense_height() - anchor).clamp(0.0, most));
    }

    fn commands(&mut self, ui: &Ui) {
        let (is_focused, shift) =
            (ui.memory(|memory| memory.focused().is_some()), ui.input(|input| input.modifiers.shift));
        let pressed = |event: &egui::Event| {
            if let egui::Event::Key { key, pressed: true, .. } = event { Some(*key) } else { None }
        };
        for key in ui.input(|input| input.events.iter().filter_map(pressed).collect::<Vec<_>>()) {
            let layout = self.rows.layout;
            match key {
                Key::F => self.fit_selection(),
                Key::Home => self.view.show_all(),
                Key::Backspace => self.history.undo(&mut self.view),
                Key::C => self.set_layout(if layout == Layout::Collapsed {
                    Layout::Nested
                } else {
                    Layout::Collapsed
                }),
                Key::R => self.set_layout(match layout {
                    Layout::Dense => Layout::Stragglers,
                    Layout::Stragglers => Layout::Nested,
                    _ => Layout::Dense,
                }),
                Key::G => self.options.rows.fold ^= true,
                Key::Z => self.zoom_ranks(),
                Key::M => self.options.no_messages ^= true,
                Key::N => self.go_to_match(!shift),
                Key::ArrowUp if !is_focused => self.step(Direction::Parent),
                Key::ArrowDown if !is_focused => self.step(Direction::Child),
                Key::ArrowLeft if !is_focused => self.step(Direction::Earlier),
                Key::ArrowRight if !is_focused => self.step(Direction::Later),
                Key::Escape => self.clear_selection(),
                _ => continue,
            }
            ui.ctx().request_repaint();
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
