//! One frame of the timeline in a window: input first, and then painting.

use egui::scroll_area::ScrollSource;
use egui::{Response, Role, ScrollArea, Sense, Ui, WidgetInfo};
use trace_analysis::Call;
use trace_source::{Layout, Probe, Query, Stretch};

use super::input::headings::Headings;
use super::input::keys::{self, Command};
use super::input::pointer::{self, Target, show_tooltip};
use super::input::{minimap, navigation, series_tooltip};
use super::paint::paint_selection;
use super::rows::Room;
use super::selection::Zoom;
use super::state::Timeline;
use super::viewport::{FOOTER_HEIGHT, Geometry, MINIMAP_HEIGHT, RULER_HEIGHT};
use crate::theme::Palette;

/// The functions that fill the tooltips.
#[derive(Clone, Copy)]
pub struct Tooltips {
    pub call: fn(&mut Ui, &mut Timeline, Call),
    pub stretch: fn(&mut Ui, &mut Timeline, Stretch),
}

impl Timeline {
    /// Fills `ui`. Without `has_keys`, the keyboard is someone else's.
    pub fn ui(&mut self, ui: &mut Ui, has_keys: bool, tooltips: Tooltips) {
        let area = ui.available_rect_before_wrap();
        let painter = ui.painter_at(area);
        let palette = Palette::of(ui.ctx().theme());
        let options_before = self.options.clone();

        let has_keys = has_keys && keys::are_free(ui);
        if has_keys {
            for command in keys::commands(ui) {
                self.carry_out(command);
                ui.ctx().request_repaint();
            }
        }
        if self.finish_lookup() {
            ui.ctx().request_repaint();
        }
        self.viewport.record_move(None);

        let whole = area.with_min_y(area.top() + MINIMAP_HEIGHT);
        self.arrange_rows(Room { height: whole.height() - RULER_HEIGHT - FOOTER_HEIGHT, is_fixed: true });
        let scroll = self.viewport.geometry.scroll;
        self.viewport.geometry =
            Geometry::new(whole, scroll, self.rows.pinned_height(), ui.pixels_per_point());
        if self.rows.layout.is_dense() {
            self.zoom_in_rank(ui, has_keys);
        }
        self.viewport.scroll_to_revealed(&self.rows);

        ui.add_space(MINIMAP_HEIGHT + RULER_HEIGHT);
        self.scroll_area(ui).show_viewport(ui, |ui, scrolled| {
            ui.set_height(self.rows.height() + self.viewport.geometry.pinned_height);
            self.viewport.geometry.scroll = scrolled.top();
            let id = ui.scope_id().with("timeline");
            let plot = ui.interact(self.viewport.geometry.plot, id, Sense::click_and_drag());
            plot.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Timeline"));

            self.interact_with_headings(ui);
            navigation::move_in_time(ui, &plot, &mut self.viewport, has_keys);
            self.paint(&painter, palette);
            self.interact_with_plot(&plot, palette, tooltips);
            let (scene, _) = self.scene_and_caches(palette);
            paint_selection(&painter, &scene);
        });

        minimap::interact(ui, &mut self.viewport);
        let drag_time = ui.input(|input| input.pointer.any_down().then_some(input.time));
        self.viewport.record_move(drag_time);
        self.paint_minimap(&painter, palette);
        if self.options != options_before || self.viewport.is_revealing() {
            ui.ctx().request_repaint();
        }
    }

    fn carry_out(&mut self, command: Command) {
        match command {
            Command::FitSelection => self.fit_selection(),
            Command::ShowWholeRun => self.viewport.time.show_all(),
            Command::UndoMove => self.viewport.undo_move(),
            Command::ToggleCollapsed => self.set_layout(match self.rows.layout {
                Layout::Collapsed => None,
                _ => Some(Layout::Collapsed),
            }),
            Command::CycleDenseLayouts => self.set_layout(match self.rows.layout {
                Layout::Dense => Some(Layout::Stragglers),
                Layout::Stragglers => Some(Layout::Nested),
                Layout::Nested | Layout::Collapsed => Some(Layout::Dense),
            }),
            Command::ToggleFolding => self.options.rows.fold = !self.options.rows.fold,
            Command::ZoomToSelectedRanks => self.zoom_to_selected_ranks(),
            Command::ToggleMessages => self.options.no_messages = !self.options.no_messages,
            Command::ToggleWholeStacks if self.has_samples => {
                self.set_whole_stacks(!self.options.rows.whole_stacks)
            }
            Command::ToggleWholeStacks => {}
            Command::GoToMatch { forward } => self.go_to_match(forward),
            Command::GoToNeighbour(direction) => self.selection.go_to_neighbour(direction),
            Command::ClearSelection => self.selection.clear(),
        }
    }

    /// Stretches a dense layout around the pointer.
    fn zoom_in_rank(&mut self, ui: &Ui, has_keys: bool) {
        let Some(zoom) = navigation::rank_zoom(ui, &self.viewport.geometry, has_keys) else {
            self.viewport.end_rank_zoom();
            return;
        };
        let anchor = self.viewport.rank_zoom_anchor(zoom.anchor_offset, self.rows.ribbon_height());
        let doublings = self.options.rows.rank_zoom + zoom.doublings;
        self.options.rows.rank_zoom = doublings.clamp(0.0, self.rows.max_rank_zoom());
        self.arrange_rows(Room { height: self.viewport.geometry.body.height(), is_fixed: true });
        let scroll = anchor * self.rows.ribbon_height() - zoom.anchor_offset;
        self.viewport.scroll_target = Some(scroll.clamp(0.0, self.max_scroll()));
    }

    fn max_scroll(&self) -> f32 {
        (self.rows.height() - self.viewport.geometry.scrolled().span()).max(0.0)
    }

    /// The area in which the rows scroll, moved to the viewport's target if there is one.
    fn scroll_area(&mut self, ui: &Ui) -> ScrollArea {
        // With Alt, the wheel zooms in rank.
        let mouse_wheel = !ui.input(|input| input.modifiers.alt);
        let source = ScrollSource { mouse_wheel, ..ScrollSource::SCROLL_BAR };
        let area = ScrollArea::vertical()
            .max_height(self.viewport.geometry.body.height())
            .min_scrolled_height(0.0)
            .auto_shrink(false)
            .scroll_source(source)
            .animated(false);
        let Some(target) = self.viewport.scroll_target else { return area };

        // A target beyond the last row is kept while more rows may be coming, unless the user takes over.
        let max_scroll = self.max_scroll();
        let is_user_scrolling =
            ui.input(|input| input.smooth_scroll_delta.y != 0.0 || input.pointer.any_down());
        if target <= max_scroll || is_user_scrolling || self.caches.analyses.is_settled() {
            self.viewport.scroll_target = None;
        }
        area.vertical_scroll_offset(target.min(max_scroll))
    }

    fn interact_with_headings(&mut self, ui: &Ui) {
        let mut headings = Headings {
            run: &self.run,
            rows: &self.rows,
            geometry: &self.viewport.geometry,
            arrangement: &mut self.options.rows,
            selection: &mut self.selection,
        };
        let wants_zoom = headings.interact(ui);
        if wants_zoom {
            self.zoom_to_selected_ranks();
        }
    }

    /// Handles the left button and the hovering pointer.
    fn interact_with_plot(&mut self, plot: &Response, palette: &'static Palette, tooltips: Tooltips) {
        pointer::measure(plot, &self.run, &self.viewport, &mut self.selection);
        let (scene, caches) = self.scene_and_caches(palette);
        let target = pointer::target(plot, &scene, &caches.queries);
        if plot.clicked() {
            let zoom = if plot.double_clicked() { Zoom::Fit } else { Zoom::Never };
            self.click(target, zoom);
            plot.ctx.request_repaint();
        }

        let hovered = target.and_then(|target| target.call(&mut self.caches.queries));
        let hovered_stretch = target.and_then(|target| target.stretch(&self.run, &mut self.caches.queries));
        if let Some(call) = hovered {
            show_tooltip(plot, |ui| (tooltips.call)(ui, self, call));
        } else if let Some(stretch) = hovered_stretch {
            if self.caches.queries.ask(&Query::Stretch(stretch)).is_some() {
                show_tooltip(plot, |ui| (tooltips.stretch)(ui, self, stretch));
            }
        } else if let Some(Target::Unlisted(Probe { track, depth: None, .. })) = target {
            // Between the calls of a dense layout, the tooltip still tells which rank this is.
            show_tooltip(plot, |ui| {
                ui.label(self.rows.title_of(&self.run, track.process));
            });
        } else if let Some(Target::Series { series, x }) = target {
            let (scene, caches) = self.scene_and_caches(palette);
            series_tooltip::show(plot, &scene, &mut caches.queries, series, x);
        }
        if self.selection.hovered != hovered || self.selection.hovered_stretch != hovered_stretch {
            self.selection.hovered_stretch = hovered_stretch;
            self.selection.hovered = hovered;
            plot.ctx.request_repaint();
        }
    }

    fn click(&mut self, target: Option<Target>, zoom: Zoom) {
        self.selection.clear();
        if let Some(stretch) = target.and_then(|target| target.stretch(&self.run, &mut self.caches.queries)) {
            self.selection.select_stretch(stretch);
            if zoom == Zoom::Fit {
                self.fit_selection();
            }
            return;
        }
        match target {
            Some(Target::Call(call)) => self.select(call, zoom),
            Some(Target::Unlisted(probe)) => self.selection.go_to_probed(probe, zoom),
            Some(work @ Target::DeviceWork(_)) => {
                if let Some(call) = work.call(&mut self.caches.queries) {
                    self.select(call, zoom);
                }
            }
            Some(Target::Stretch(_) | Target::Series { .. }) | None => {}
        }
    }
}
