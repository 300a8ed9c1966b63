//! What has changed since another run, by call path.

mod flame;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use egui::{Label, RichText, TextEdit, Ui};
use flame::DiffFlame;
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
    /// Whether the answer has both exact and sampled paths.
    has_both_kinds: bool,
    /// Whether the exact paths are at most two calls deep, which makes a poor flame graph.
    has_flat_regions: bool,
    shows_flame_graph: bool,
    hides_timeline: bool,
    /// The graph of the exact paths, and that of the sampled ones.
    flames: [DiffFlame; 2],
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

    const HINT: Option<&'static str> = Some(
        "Name an earlier run, to see its timeline under this one's and what has changed on each call path.",
    );

    fn compared_run(&self) -> Option<&Path> {
        if self.hides_timeline { None } else { self.baseline.as_deref() }
    }

    fn prepare(&mut self, _: &request::Compare, comparison: &Comparison) {
        self.has_both_kinds = !comparison.changes.is_empty() && !comparison.sampled_changes.is_empty();
        self.has_flat_regions = comparison.changes.iter().all(|change| change.path.len() <= 2);
        self.flames[0].prepare(&comparison.tree);
        self.flames[1].prepare(&comparison.sampled_tree);
    }

    fn request(&self, _: &Scope, _: &Timeline) -> Option<request::Compare> {
        Some(request::Compare { baseline: self.baseline.clone()? })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        let label = ui.weak("The run before");
        let width = (ui.available_width() - 560.0).clamp(60.0, 360.0);
        let field = TextEdit::singleline(&mut self.typed_path).hint_text("The path of a file or a folder");
        let field = ui.add(field.desired_width(width)).labelled_by(label.id);
        if ui.button("Read it").clicked() || was_submitted(ui, &field) {
            let path = self.typed_path.trim();
            self.baseline = if path.is_empty() { None } else { Some(path.into()) };
            ui.ctx().request_repaint();
        }
        if self.baseline.is_none() {
            return;
        }
        let mut shows_timeline = !self.hides_timeline;
        if ui.checkbox(&mut shows_timeline, "Its timeline").changed() {
            self.hides_timeline = !shows_timeline;
            ui.ctx().request_repaint();
        }
        ui.radio_value(&mut self.shows_flame_graph, false, "Table");
        if ui.radio_value(&mut self.shows_flame_graph, true, "Differential flames").changed() {
            self.wants_sampled_paths |= self.has_flat_regions;
        }
        if self.has_both_kinds {
            ui.checkbox(&mut self.wants_sampled_paths, "Sampled paths");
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
        let shows_sampled_paths =
            if self.has_both_kinds { self.wants_sampled_paths } else { comparison.changes.is_empty() };
        if self.shows_flame_graph {
            let nodes = if shows_sampled_paths { &comparison.sampled_tree } else { &comparison.tree };
            return self.flames[usize::from(shows_sampled_paths)].ui(ui, nodes);
        }
        if shows_sampled_paths {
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
