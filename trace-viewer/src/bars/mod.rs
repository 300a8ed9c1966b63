//! The strips above and below everything else.

pub mod controls;
pub mod share;

use std::collections::HashSet;

use egui::containers::menu::MenuButton;
use egui::{Align, Label, Layout, RichText, ScrollArea, Theme, Ui};
use trace_analysis::units::{count, duration, exact};
use trace_core::text::brief;
use trace_query::{Outcome, Study};

use crate::shown::Shown;
use crate::timeline::Timeline;

const KEYS: &str = "W / S: zoom    A / D: pan    drag: measure    F: fit    Backspace: back    arrows: next call    /: search    ?: all keys";

pub fn theme_button(ui: &mut Ui) {
    let (label, other) = match ui.ctx().theme() {
        Theme::Dark => ("Light", Theme::Light),
        Theme::Light => ("Dark", Theme::Dark),
    };
    if ui.button(label).clicked() {
        ui.ctx().set_theme(other);
    }
}

/// The buttons that act on a run, and then its figures, from the right.
pub fn run_controls(ui: &mut Ui, shown: &mut Shown) -> Result<(), String> {
    let Shown { timeline, memory, share, place, refresh, panels } = shown;
    let result = share.menu(ui, timeline, place).and(share.bookmarks(ui, timeline, memory));
    if refresh.follows || timeline.run.processes().iter().any(|process| !process.finished) {
        ui.toggle_value(&mut refresh.follows, "Follow").on_hover_text("Keep up with a job that is running");
    }
    let summary = panels.lasting(&Study::Summary);
    let summary = if let Some(Outcome::Summary(summary)) = summary.as_deref() { Some(summary) } else { None };
    // Damage may come to light after the summary was made.
    let problems = timeline.run.problems();
    let complete =
        problems.iter().all(|problem| !problem.incomplete) && summary.is_none_or(|summary| summary.complete);
    let of_summary = summary.into_iter().flat_map(|summary| &summary.warnings);
    let mut texts = Vec::from_iter(problems.iter().map(|problem| &problem.text).chain(of_summary));
    let mut seen = HashSet::new();
    texts.retain(|&text| seen.insert(text));
    warnings(ui, &texts, complete);
    let mut figures = vec![duration(timeline.run.duration() as u64)];
    figures.push(counted(timeline.run.processes().len() as u64, "process", "processes"));
    figures.extend(summary.map(|summary| counted(summary.events, "event", "events")));
    figures.extend(share.notice.clone());
    let title = &place.title();
    ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
        for text in [RichText::new(brief(title, 60)).size(14.0), RichText::new(figures.join("  ·  ")).weak()]
        {
            // With less room, even the ellipsis would lie on the buttons.
            if ui.available_width() > 30.0 {
                ui.add(Label::new(text).truncate());
            }
        }
    });
    result
}

pub fn counted(n: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(n), if n == 1 { one } else { many })
}

fn warnings(ui: &mut Ui, warnings: &[&String], complete: bool) {
    const SHOWN: usize = 200;
    if warnings.is_empty() {
        return;
    }
    let state = if complete { "" } else { "Incomplete: " };
    let label = format!("{state}{}", counted(warnings.len() as u64, "warning", "warnings"));
    MenuButton::new(RichText::new(label).color(ui.visuals().warn_fg_color)).ui(ui, |ui| {
        ui.set_width(560.0);
        ScrollArea::vertical().max_height(400.0).show(ui, |ui| {
            for warning in warnings.iter().take(SHOWN) {
                ui.add(Label::new(brief(warning, 1000)).wrap());
            }
            if warnings.len() > SHOWN {
                ui.weak("`rtrace info` lists the rest.");
            }
        });
    });
}

pub fn status(ui: &mut Ui, timeline: &Timeline) {
    let (from, to) = timeline.view.range();
    let (from, to) = (from.max(0) as u64, to.max(0) as u64);
    let width = (timeline.view.width().round() as u64).min(to - from);
    ui.allocate_ui_with_layout(
        [ui.available_width(), 16.0].into(),
        Layout::right_to_left(Align::Center),
        |ui| {
            ui.label(
                RichText::new(format!("{} to {}  ({})", exact(from), exact(to), duration(width))).small(),
            );
            if !timeline.store.is_settled() {
                ui.label(RichText::new("reading…").small().weak());
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.add(Label::new(RichText::new(KEYS).small().weak()).truncate());
            });
        },
    );
}
