//! The run's name, its main figures, and its warnings.

use std::collections::HashSet;
use std::sync::Arc;

use egui::containers::menu::MenuButton;
use egui::{Align, Label, Layout, RichText, ScrollArea, Ui};
use trace_analysis::Summary;
use trace_core::read::Run;
use trace_core::text::brief;
use trace_report::units::duration;
use trace_report::wording;
use trace_source::{RunLocation, request};

use crate::data::Analyses;
use crate::widgets::{SEPARATOR, counted, label_if_room};

/// The menu lists at most this many warnings.
const MAX_LISTED_WARNINGS: usize = 200;

#[derive(Default)]
pub struct SummaryBar {
    /// The summary of the run as it is, or else as it last was.
    summary: Option<Arc<Summary>>,
    /// The warnings of that summary, in words.
    summary_warnings: Vec<String>,
}

impl SummaryBar {
    /// Asks for the summary, and keeps it when it has come.
    pub fn update(&mut self, analyses: &mut Analyses) {
        let Some(summary) = analyses.get(&request::Summary) else { return };
        if self.summary.as_ref().is_none_or(|known| !Arc::ptr_eq(known, &summary)) {
            self.summary_warnings = wording::warnings(analyses.source().run(), &summary);
            self.summary = Some(summary);
        }
    }

    /// Fills what is left of a toolbar that runs from the right. `notice` tells what the user has last done.
    pub fn ui(&self, ui: &mut Ui, run: &Run, location: &RunLocation, notice: Option<&str>) {
        self.warnings_ui(ui, run);

        let mut figures = vec![duration(run.duration() as u64)];
        figures.push(counted(run.processes().len() as u64, "process", "processes"));
        let threads = run
            .processes()
            .iter()
            .filter(|process| process.samples.is_some())
            .flat_map(|process| &process.tracks);
        let samples = threads
            .filter_map(|track| track.sampled.as_ref())
            .fold(0, |sum, thread| thread.summary.samples.saturating_add(sum));
        if let Some(summary) = &self.summary
            && (summary.events > 0 || samples == 0)
        {
            figures.push(counted(summary.events, "event", "events"));
        }
        if samples > 0 {
            figures.push(counted(samples, "sample", "samples"));
        }
        if let Some(notice) = notice {
            figures.push(notice.into());
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            label_if_room(ui, RichText::new(brief(&location.title(), 60)).size(14.0));
            label_if_room(ui, RichText::new(figures.join(SEPARATOR)).weak());
        });
    }

    fn warnings_ui(&self, ui: &mut Ui, run: &Run) {
        // Damage may come to light after the summary was made, so the run's own problems count too.
        let problems = run.problems();
        if problems.is_empty() && self.summary_warnings.is_empty() {
            return;
        }
        let problem_texts = Vec::from_iter(problems.iter().map(ToString::to_string));
        let mut seen = HashSet::new();
        let warnings = Vec::from_iter(
            problem_texts.iter().chain(&self.summary_warnings).filter(|&text| seen.insert(text)),
        );

        let is_incomplete = problems.iter().any(|problem| problem.is_incomplete())
            || self.summary.as_ref().is_some_and(|summary| !summary.complete);
        let prefix = if is_incomplete { "Incomplete: " } else { "" };
        let label = format!("{prefix}{}", counted(warnings.len() as u64, "warning", "warnings"));
        MenuButton::new(RichText::new(label).color(ui.visuals().warn_fg_color)).ui(ui, |ui| {
            ui.set_width(560.0);
            ScrollArea::vertical().max_height(400.0).show(ui, |ui| warning_list_ui(ui, &warnings));
        });
    }
}

fn warning_list_ui(ui: &mut Ui, warnings: &[&String]) {
    for warning in warnings.iter().take(MAX_LISTED_WARNINGS) {
        ui.add(Label::new(brief(warning, 1000)).wrap());
    }
    if warnings.len() > MAX_LISTED_WARNINGS {
        ui.weak("`rtrace info` lists the rest.");
    }
}
