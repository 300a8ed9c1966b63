//! The rows of hosts and ranks under the pointer: collapsing, selecting, and zooming to some.

use egui::{CursorIcon, Rect, Role, Sense, Ui, WidgetInfo};
use trace_analysis::Ranks;

use super::paint::heading_of;
use super::{Content, Timeline};

impl Timeline {
    /// A row's name collapses it, and the rest of the row selects it.
    pub(super) fn headings(&mut self, ui: &Ui) {
        let run = self.run.clone();
        for row in self.visible_rows() {
            let (processes, label): (Vec<usize>, String) = match row.content {
                Content::Host(first) => {
                    (self.rows.beside(&run, first).collect(), run.processes()[first].meta.host.clone())
                }
                Content::Heading(process) => (vec![process], heading_of(&run.processes()[process])),
                Content::Track(_) => continue,
            };
            let (y, extends) = (self.frame.y_of(row.y), ui.input(|input| input.modifiers.shift));
            let part = |x, which: u8| {
                ui.interact(
                    Rect::from_x_y_ranges(x, y),
                    ui.scope_id().with((row.content, which)),
                    Sense::click(),
                )
            };
            let name = part(self.frame.whole.left()..=self.frame.lanes.left(), 0)
                .on_hover_cursor(CursorIcon::PointingHand);
            name.widget_info(|| WidgetInfo::labeled(Role::DisclosureTriangle, true, &label));
            let rest = part(self.frame.lanes.left()..=self.frame.lanes.right(), 1);
            if name.clicked() && !extends {
                self.rows.toggle(&run, &processes);
            } else if name.clicked() || rest.clicked() {
                self.choose(&processes, extends);
            } else {
                continue;
            }
            if rest.double_clicked() {
                self.zoom_ranks();
            }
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
        ranks.peek().is_some().then(|| ranks.collect()).filter(|ranks| *ranks != self.rows.ranks)
    }

    /// Shows only the selected ranks, or else all.
    pub fn zoom_ranks(&mut self) {
        self.show_ranks(self.chosen_ranks().unwrap_or_default());
    }

    /// Nothing changes if no process has one of these ranks.
    pub fn show_ranks(&mut self, ranks: Ranks) {
        if ranks.has_any_of(&self.run) {
            self.rows.show(&self.run, ranks);
            self.chosen.clear();
        }
    }
}
