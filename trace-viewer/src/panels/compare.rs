//! What has changed since another run, by call path.

use std::borrow::Cow;
use std::path::PathBuf;

use egui::{Label, RichText, TextEdit, Ui};
use trace_analysis::{Frame, Scope};
use trace_core::text::brief;
use trace_report::tables::{self, BeforeAndAfter};
use trace_report::units::{call_path, count};
use trace_report::wording;
use trace_source::{Comparison, request};

use super::panel::{Action, Panel, PanelContext};
use super::table::{RowStyle, ShownColumn, TableView};
use crate::data::OpenRequest;
use crate::timeline::Timeline;
use crate::widgets::was_submitted;

const COLUMNS: [ShownColumn; 7] = [
    ShownColumn::names("path", "Call path"),
    ShownColumn::figures("exclusive_change_ns", 74.0),
    ShownColumn::figures("growth", 70.0),
    ShownColumn::figures("exclusive_before_ns", 66.0),
    ShownColumn::figures("exclusive_after_ns", 66.0),
    ShownColumn::figures("inclusive_change_ns", 74.0),
    ShownColumn::figures("calls", 150.0),
];

const SAMPLED_COLUMNS: [ShownColumn; 7] = [
    ShownColumn::names("path", "Call path"),
    ShownColumn::figures("shown_exclusive_change", 80.0),
    ShownColumn::figures("shown_error", 70.0),
    ShownColumn::figures("shown_growth", 84.0),
    ShownColumn::figures("shown_before", 72.0),
    ShownColumn::figures("shown_after", 72.0),
    ShownColumn::figures("shown_inclusive_change", 80.0),
];

#[derive(Default)]
pub struct ComparePanel {
    /// The run before.
    baseline: Option<PathBuf>,
    typed_path: String,
    /// Whether the user has asked for the sampled paths in place of the regions.
    wants_sampled_paths: bool,
}

impl Panel for ComparePanel {
    type Request = request::Compare;

    const USES_SCOPE: bool = false;

    fn take_open_request(&mut self, request: &OpenRequest) -> bool {
        let Some(path) = &request.compare else { return false };
        self.typed_path = path.to_string_lossy().into();
        self.baseline = Some(path.clone());
        true
    }

    fn request(&self, _: &Scope, _: &Timeline) -> Option<request::Compare> {
        Some(request::Compare { baseline: self.baseline.clone()? })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        let label = ui.weak("The run before");
        let width = (ui.available_width() - 240.0).clamp(60.0, 360.0);
        let field = TextEdit::singleline(&mut self.typed_path).hint_text("The path of a file or a folder");
        let field = ui.add(field.desired_width(width)).labelled_by(label.id);
        if ui.button("Read it").clicked() || was_submitted(ui, &field) {
            let path = self.typed_path.trim();
            self.baseline = if path.is_empty() { None } else { Some(path.into()) };
            ui.ctx().request_repaint();
        }
    }

    fn ui(
        &mut self,
        ui: &mut Ui,
        comparison: &Comparison,
        _: &PanelContext<request::Compare>,
    ) -> Option<Action> {
        ui.label(headline(comparison));
        if comparison.is_incomplete {
            ui.colored_label(
                ui.visuals().warn_fg_color,
                "The run before is incomplete; `rtrace info` says why.",
            );
        }
        if self.shows_sampled_paths(ui, comparison) {
            let changes = &comparison.sampled_changes;
            let table =
                tables::sampled_changes(changes, |row| Cow::Borrowed(&row.path[..]), |row| &row.change);
            let mut rows = ChangeRows { path_of: &|row| &changes[row].path };
            return TableView::new(&table, &SAMPLED_COLUMNS).show(ui, &mut rows).action;
        }
        let changes = &comparison.changes;
        let table = tables::path_changes(
            changes,
            |change| Cow::Borrowed(&change.path[..]),
            |change| BeforeAndAfter { before: change.before, after: change.after },
        );
        TableView::new(&table, &COLUMNS)
            .show(ui, &mut ChangeRows { path_of: &|row| &changes[row].path })
            .action
    }
}

impl ComparePanel {
    /// Whether the table has the sampled paths. Where there are both kinds, the user chooses.
    fn shows_sampled_paths(&mut self, ui: &mut Ui, comparison: &Comparison) -> bool {
        if comparison.sampled_changes.is_empty() {
            return false;
        }
        if comparison.changes.is_empty() {
            return true;
        }
        ui.checkbox(&mut self.wants_sampled_paths, "Sampled paths");
        self.wants_sampled_paths
    }
}

fn headline(comparison: &Comparison) -> String {
    let mut text = wording::diff_headline(comparison.duration_ns, comparison.ranks).join(" ");
    let listed = comparison.changes.len() as u64;
    let all = comparison.paths as u64;
    if listed < all {
        text += &format!(" These {} of {} paths changed most.", count(listed), count(all));
    }
    text
}

struct ChangeRows<'a> {
    path_of: &'a dyn Fn(usize) -> &'a [Frame],
}

impl RowStyle for ChangeRows<'_> {
    fn region(&self, row: usize) -> Option<&str> {
        Some(&(self.path_of)(row).last()?.name)
    }

    /// The path's last step comes first, since a narrow column loses its end.
    fn name_ui(&mut self, ui: &mut Ui, row: usize, _: &dyn Fn() -> String) {
        let Some((last, callers)) = (self.path_of)(row).split_last() else { return };
        ui.add(Label::new(brief(&last.label(), 200)).truncate());
        if !callers.is_empty() && ui.available_width() > 40.0 {
            let text = brief(&format!("in {}", call_path(callers)), 600);
            ui.add(Label::new(RichText::new(text).weak()).truncate());
        }
    }
}
