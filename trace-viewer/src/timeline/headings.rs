//! The names of rows under the pointer: collapsing, folding, pinning and hiding, and zooming to some ranks.

use egui::{CursorIcon, Rangef, Rect, Response, Role, Sense, Ui, WidgetInfo};
use trace_analysis::{Ranks, Series};
use trace_core::read::TrackIndex;
use trace_core::text::brief;
use trace_query::Key;

use super::rows::Row;
use super::{Content, Timeline, flip};

impl Timeline {
    pub(super) fn headings(&mut self, ui: &Ui) {
        let run = self.run.clone();
        for row in self.visible_rows() {
            match row.content {
                Content::Host(first) => {
                    let processes = Vec::from_iter(self.rows.beside(&run, first));
                    self.heading(ui, row, &processes, &run.processes()[first].meta.host);
                }
                Content::Heading(process) => self.heading(ui, row, &[process], &self.heading_of(process)),
                Content::Track(track) => {
                    let response = self.name_of(ui, row, ("track", track), Sense::click());
                    response.widget_info(|| {
                        WidgetInfo::labeled(
                            Role::Button,
                            true,
                            format!("Track {}", Key::of_track(&run, track)),
                        )
                    });
                    self.track_menu(&response, track, "");
                }
                Content::Series(Series { id, .. }) => {
                    let name =
                        id.counter.map_or("Marks", |name| &run.track(id.track).1.names().get(name).text);
                    self.track_menu(
                        &self.name_of(ui, row, ("series", id), Sense::click()),
                        id.track,
                        &format!("{} of ", brief(name, 400)),
                    );
                }
                Content::Dense => {
                    self.dense_names(ui, row, &self.name_of(ui, row, "dense", Sense::click_and_drag()))
                }
            }
        }
    }

    fn part_of(&self, ui: &Ui, row: Row, x: Rangef, id: impl egui::AsIdSalt, sense: Sense) -> Response {
        ui.interact(
            Rect::from_x_y_ranges(x, self.frame.room_of(row.y).y_range()),
            ui.scope_id().with(id),
            sense,
        )
    }

    fn name_of(&self, ui: &Ui, row: Row, id: impl egui::AsIdSalt, sense: Sense) -> Response {
        self.part_of(ui, row, Rangef::new(self.frame.whole.left(), self.frame.lanes.left()), id, sense)
    }

    /// A row's name collapses it. The rest of the row selects it, or unfolds the group that it stands for.
    fn heading(&mut self, ui: &Ui, row: Row, processes: &[usize], label: &str) {
        let (id, extends) = ((processes.first(), label), ui.input(|input| input.modifiers.shift));
        let name = self.name_of(ui, row, id, Sense::click()).on_hover_cursor(CursorIcon::PointingHand);
        name.widget_info(|| WidgetInfo::labeled(Role::DisclosureTriangle, true, label));
        let rest = self.part_of(ui, row, self.frame.lanes.x_range(), (id, "rest"), Sense::click());
        let keys = Vec::from_iter(processes.iter().map(|&process| Key::of_process(&self.run, process)));
        let group =
            if let Content::Heading(process) = row.content { self.rows.groups.get(&process) } else { None };
        name.context_menu(|ui| {
            if group.is_some_and(|group| {
                ui.button(if group.is_folded { "Unfold its group" } else { "Fold its group" }).clicked()
            }) {
                flip(&mut self.options.rows.unfolded, keys[0]);
            }
            if ui.button("Hide").clicked() {
                self.options.rows.hidden.extend(&keys);
            }
        });
        if name.clicked() && !extends {
            let is_collapsed = |&process: &usize| self.rows.is_collapsed(&self.run, process);
            let all = processes.iter().all(is_collapsed);
            let changed = processes.iter().zip(keys).filter(|(process, _)| is_collapsed(process) == all);
            changed.for_each(|(_, key)| flip(&mut self.options.rows.flipped, key));
        } else if rest.clicked() && group.is_some() && !extends {
            flip(&mut self.options.rows.unfolded, keys[0]);
        } else if name.clicked() || rest.clicked() {
            self.choose(processes, extends);
            if rest.double_clicked() {
                self.zoom_ranks();
            }
            ui.ctx().request_repaint();
        }
    }

    /// A click of either button opens it. A counter and marks go with their track, whose name follows `what`.
    fn track_menu(&mut self, response: &Response, index: TrackIndex, what: &str) {
        let (key, (process, track)) = (Key::of_track(&self.run, index), self.run.track(index));
        let label = || format!("{what}{}, {}", brief(&track.meta.name, 400), process.label());
        let is_opened = response.clicked() || response.secondary_clicked();
        let opening = is_opened.then_some(egui::SetOpenCommand::Bool(true));
        egui::Popup::context_menu(response).open_memory(opening).show(|ui| {
            ui.weak(label());
            let rows = &mut self.options.rows;
            if ui.button(if rows.pinned.contains(&key) { "Unpin" } else { "Pin to the top" }).clicked() {
                flip(&mut rows.pinned, key);
            }
            if ui.button("Hide").clicked() {
                rows.hidden.insert(key);
            }
        });
        response.clone().on_hover_cursor(CursorIcon::PointingHand).on_hover_ui(|ui| drop(ui.label(label())));
    }

    /// A click or a drag beside a dense layout selects ranks.
    fn dense_names(&mut self, ui: &Ui, row: Row, response: &Response) {
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Ranks in rows"));
        let (top, shown) = (self.frame.y_of(row.y).min, self.rows.processes());
        let at = |y: f32| shown[(((y - top) / self.rows.dense_height()) as usize).min(shown.len() - 1)];
        if let Some(pointer) =
            response.interact_pointer_pos().filter(|_| response.dragged() || response.clicked())
        {
            let origin = ui.input(|input| input.pointer.press_origin()).unwrap_or(pointer);
            self.choose(&[at(origin.y), at(pointer.y)], ui.input(|input| input.modifiers.shift));
            ui.ctx().request_repaint();
        }
    }

    /// Selects these processes, or with `extends` all the rows from the selection to them.
    fn choose(&mut self, processes: &[usize], extends: bool) {
        let shown = self.rows.processes();
        let is_end =
            |process: &usize| processes.contains(process) || (extends && self.chosen.contains(process));
        if let Some((first, last)) = shown.iter().position(is_end).zip(shown.iter().rposition(is_end)) {
            self.chosen = shown[first..=last].iter().copied().collect();
        }
    }

    /// The ranks that are selected, or else that of the selected call.
    pub fn chosen_ranks(&self) -> Option<Ranks> {
        let of_call = self.selected.filter(|_| self.chosen.is_empty()).map(|call| call.track.process);
        let mut ranks = self
            .chosen
            .iter()
            .copied()
            .chain(of_call)
            .map(|index| self.run.processes()[index].meta.rank)
            .peekable();
        ranks.peek().is_some().then(|| ranks.collect()).filter(|ranks| *ranks != self.options.rows.ranks)
    }

    /// Shows only the selected ranks, or else all.
    pub fn zoom_ranks(&mut self) {
        self.show_ranks(self.chosen_ranks().unwrap_or_default());
    }
}
