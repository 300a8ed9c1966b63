//! The names of rows under the pointer: collapsing, folding, pinning and hiding, and selecting ranks.

use std::collections::BTreeSet;

use egui::{
    AsIdSalt, CursorIcon, Popup, Rangef, Rect, Response, Role, Sense, SetOpenCommand, Ui, WidgetInfo,
};
use trace_analysis::SeriesId;
use trace_core::read::{Run, TrackIndex};
use trace_core::text::brief;
use trace_source::{Arrangement, RowKey};

use crate::timeline::rows::{RowContent, Rows, SampledRow, TimelineRow};
use crate::timeline::selection::Selection;
use crate::timeline::viewport::Geometry;

/// The width of the part of a name that has its triangle.
const TRIANGLE_WIDTH: f32 = 22.0;

/// The parts of the timeline that the names of its rows act on.
pub struct Headings<'a> {
    pub run: &'a Run,
    pub rows: &'a Rows,
    pub geometry: &'a Geometry,
    pub arrangement: &'a mut Arrangement,
    pub selection: &'a mut Selection,
}

impl Headings<'_> {
    /// Makes the visible rows' names clickable. Returns whether a double click asks to zoom to the selected ranks.
    #[must_use]
    pub fn interact(&mut self, ui: &Ui) -> bool {
        let run = self.run;
        let rows = self.rows;
        let mut wants_zoom = false;
        for row in rows.within(self.geometry.scrolled()) {
            match row.content {
                RowContent::Host(first) => {
                    let processes = Vec::from_iter(rows.on_host_of(run, first));
                    wants_zoom |= self.heading(ui, row, &processes, &run.processes()[first].meta.host);
                }
                RowContent::Heading(process) => {
                    wants_zoom |= self.heading(ui, row, &[process], &rows.title_of(run, process));
                }
                RowContent::Device(_) => {}
                RowContent::Track(track) => wants_zoom |= self.track_name(ui, row, track),
                RowContent::Samples(track) => wants_zoom |= self.samples_name(ui, row, track),
                RowContent::Series(series) => self.series_name(ui, row, series.id),
                RowContent::Dense => wants_zoom |= self.dense_names(ui, row),
            }
        }
        wants_zoom
    }

    /// Senses the pointer in the part `x` of a row.
    fn sense(&self, ui: &Ui, row: TimelineRow, x: Rangef, id: impl AsIdSalt, sense: Sense) -> Response {
        let rect = Rect::from_x_y_ranges(x, self.geometry.clip_of(row.y).y_range());
        ui.interact(rect, ui.scope_id().with(id), sense)
    }

    /// Senses the pointer in the part of a row that is left of the plot.
    fn sense_name(&self, ui: &Ui, row: TimelineRow, id: impl AsIdSalt, sense: Sense) -> Response {
        let x = Rangef::new(self.geometry.whole.left(), self.geometry.plot.left());
        self.sense(ui, row, x, id, sense)
    }

    /// The row of a host or a process. Its name collapses `processes`. The rest of the row selects them, or unfolds
    /// the group that it stands for. Returns whether a double click has selected them.
    fn heading(&mut self, ui: &Ui, row: TimelineRow, processes: &[usize], label: &str) -> bool {
        let id = (processes.first(), label);
        let name = self.sense_name(ui, row, id, Sense::click()).on_hover_cursor(CursorIcon::PointingHand);
        name.widget_info(|| WidgetInfo::labeled(Role::DisclosureTriangle, true, label));
        let rest = self.sense(ui, row, self.geometry.plot.x_range(), (id, "rest"), Sense::click());

        let run = self.run;
        let key_of = |&process: &usize| RowKey::of_process(run, process);
        let group = match row.content {
            RowContent::Heading(process) => self.rows.groups.get(&process),
            _ => None,
        };
        name.context_menu(|ui| {
            if let Some(group) = group {
                let label = if group.is_folded { "Unfold its group" } else { "Fold its group" };
                if ui.button(label).clicked() {
                    toggle(&mut self.arrangement.unfolded, key_of(&processes[0]));
                }
            }
            if ui.button("Hide").clicked() {
                self.arrangement.hidden.extend(processes.iter().map(key_of));
            }
        });

        let extends_selection = ui.input(|input| input.modifiers.shift);
        if name.clicked() && !extends_selection {
            self.toggle_collapsed(processes);
        } else if rest.clicked() && group.is_some() && !extends_selection {
            toggle(&mut self.arrangement.unfolded, key_of(&processes[0]));
        } else if name.clicked() || rest.clicked() {
            self.selection.select_processes(self.rows.processes(), processes, extends_selection);
            ui.ctx().request_repaint();
            return rest.double_clicked();
        }
        false
    }

    /// Expands `processes` if all are collapsed, and else collapses them.
    fn toggle_collapsed(&mut self, processes: &[usize]) {
        let is_collapsed = |&process: &usize| self.rows.is_collapsed(self.run, process);
        let should_collapse = !processes.iter().all(is_collapsed);
        for process in processes {
            if is_collapsed(process) != should_collapse {
                toggle(&mut self.arrangement.flipped, RowKey::of_process(self.run, *process));
            }
        }
    }

    /// Returns whether a double click has selected the track's process.
    fn track_name(&mut self, ui: &Ui, row: TimelineRow, track: TrackIndex) -> bool {
        let name = self.sense_name(ui, row, ("track", track), Sense::click());
        let label = || format!("Track {}", RowKey::of_track(self.run, track));
        name.widget_info(|| WidgetInfo::labeled(Role::Button, true, label()));
        if self.rows.is_one_row(track.process) {
            return self.name_of_one_row(ui, row, name, track);
        }
        let opens_menu = name.clicked() || name.secondary_clicked();
        self.track_menu(name, opens_menu, track, "");
        false
    }

    /// The name of a process that is one row. Its triangle collapses it, a click selects it, and a right-click has its
    /// thread's menu. Returns whether a double click has selected it.
    fn name_of_one_row(&mut self, ui: &Ui, row: TimelineRow, name: Response, track: TrackIndex) -> bool {
        let process = track.process;
        let left = self.geometry.whole.left();
        let triangle =
            self.sense(ui, row, Rangef::new(left, left + TRIANGLE_WIDTH), ("fold", process), Sense::click());
        let title = self.rows.title_of(self.run, process);
        triangle.widget_info(|| WidgetInfo::labeled(Role::DisclosureTriangle, true, &title));
        if triangle.on_hover_cursor(CursorIcon::PointingHand).clicked() {
            self.toggle_collapsed(&[process]);
        }
        if name.clicked() {
            let extends_selection = ui.input(|input| input.modifiers.shift);
            self.selection.select_processes(self.rows.processes(), &[process], extends_selection);
            ui.ctx().request_repaint();
        }
        let wants_zoom = name.double_clicked();
        let opens_menu = name.secondary_clicked();
        self.track_menu(name, opens_menu, track, "");
        wants_zoom
    }

    /// The name of a thread that has only samples, and the switch between compact and whole stacks. Returns whether a double
    /// click has selected the thread's process.
    fn samples_name(&mut self, ui: &Ui, row: TimelineRow, index: TrackIndex) -> bool {
        let (_, track) = self.run.track(index);
        let is_first = track.depth() == 0;
        let wants_zoom = is_first && self.track_name(ui, row, index);
        let sampled_row = SampledRow::at(self.geometry.y_of(row.y), self.rows.heights.frame, is_first);
        let Some(y) = sampled_row.y_of_switch(is_first) else { return wants_zoom };
        let rect = Rect::from_x_y_ranges(self.geometry.whole.left()..=self.geometry.plot.left(), y);
        let rect = rect.intersect(self.geometry.clip_of(row.y));
        let switch = ui.interact(rect, ui.scope_id().with(("stacks", index)), Sense::click());
        let key = RowKey::of_track(self.run, index);
        switch
            .widget_info(|| WidgetInfo::labeled(Role::DisclosureTriangle, true, format!("Stacks of {key}")));
        let hint = "Show whole stacks, or only their innermost frames. X does so for all threads";
        if switch.on_hover_cursor(CursorIcon::PointingHand).on_hover_text(hint).clicked() {
            toggle(&mut self.arrangement.flipped_stacks, key);
        }
        wants_zoom
    }

    /// A counter and marks are pinned and hidden with their track.
    fn series_name(&mut self, ui: &Ui, row: TimelineRow, series: SeriesId) {
        let (process, _) = self.run.track(series.track);
        let text = series.counter.map_or("Marks".into(), |counter| counter.name(process));
        let name = self.sense_name(ui, row, ("series", series), Sense::click());
        let opens_menu = name.clicked() || name.secondary_clicked();
        self.track_menu(name, opens_menu, series.track, &format!("{} of ", brief(&text, 400)));
    }

    /// The menu of `name`, which opens now if `opens`. Its title is `prefix` and then the track's name.
    fn track_menu(&mut self, name: Response, opens: bool, index: TrackIndex, prefix: &str) {
        let key = RowKey::of_track(self.run, index);
        let (process, track) = self.run.track(index);
        let title = || format!("{prefix}{}, {}", brief(&track.meta.name, 400), process.label());
        let open_command = opens.then_some(SetOpenCommand::Bool(true));
        Popup::context_menu(&name).open_memory(open_command).show(|ui| {
            ui.weak(title());
            let pin_label = if self.arrangement.pinned.contains(&key) { "Unpin" } else { "Pin to the top" };
            if ui.button(pin_label).clicked() {
                toggle(&mut self.arrangement.pinned, key);
            }
            if ui.button("Hide").clicked() {
                self.arrangement.hidden.insert(key);
            }
        });
        name.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui(|ui| {
            ui.label(title());
            ui.weak(brief(&self.rows.facts_of(self.run, index.process), 400));
        });
    }

    /// A click or a drag beside a dense layout selects ranks. Returns whether a double click has selected one.
    fn dense_names(&mut self, ui: &Ui, row: TimelineRow) -> bool {
        let names = self.sense_name(ui, row, "dense", Sense::click_and_drag());
        names.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Ranks in rows"));
        let top = self.geometry.y_of(row.y).min;
        let ribbons = &self.rows.ribbons;
        let ribbon_at =
            |y: f32| ribbons[(((y - top) / self.rows.ribbon_height()) as usize).min(ribbons.len() - 1)];
        if let Some(pointer) = names.hover_pos() {
            let ribbon = ribbon_at(pointer.y);
            let process = ribbon.track().process;
            names.clone().on_hover_ui_at_pointer(|ui| {
                let name = brief(&Rows::name_of_ribbon(self.run, ribbon), 200);
                ui.label(format!("{}, {name}", self.rows.title_of(self.run, process)));
                ui.weak(brief(&self.rows.facts_of(self.run, process), 400));
                ui.weak("Double-click to show only this rank.");
            });
        }
        if !names.dragged() && !names.clicked() {
            return false;
        }
        let Some(pointer) = names.interact_pointer_pos() else { return false };
        let origin = ui.input(|input| input.pointer.press_origin()).unwrap_or(pointer);
        let ends = [origin.y, pointer.y].map(|y| ribbon_at(y).track().process);
        self.selection.select_processes(
            self.rows.processes(),
            &ends,
            ui.input(|input| input.modifiers.shift),
        );
        ui.ctx().request_repaint();
        names.double_clicked()
    }
}

/// Adds `key` to a set, or takes it out if it is there.
fn toggle(set: &mut BTreeSet<RowKey>, key: RowKey) {
    if !set.remove(&key) {
        set.insert(key);
    }
}
