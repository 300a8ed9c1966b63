//! The strips above and below everything else.

use egui::containers::menu::MenuButton;
use egui::{Align, Label, Layout, RichText, ScrollArea, TextEdit, Theme, Ui};
use trace_analysis::units::{count, duration, exact};
use trace_analysis::{Ranks, Summary};
use trace_core::text::brief;

use crate::timeline::Timeline;

const KEYS: &str = "W / S or Ctrl+wheel: zoom    A / D or right-drag: pan    wheel: scroll    drag: measure    F: fit selection    Home: whole run    C: one row a rank    Z: zoom to ranks    M: messages";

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
pub fn run_controls(ui: &mut Ui, timeline: &mut Timeline, title: &str, summary: Option<&Summary>) {
    if ui
        .button(if timeline.rows.all_collapsed() { "Expand ranks" } else { "Collapse ranks" })
        .on_hover_text("C")
        .clicked()
    {
        timeline.rows.toggle_all(&timeline.run);
    }
    if timeline
        .run
        .processes()
        .iter()
        .any(|process| process.meta.rank != timeline.run.processes()[0].meta.rank)
    {
        rank_controls(ui, timeline);
    }
    if ui.button("Whole run").on_hover_text("Home").clicked() {
        timeline.view.show_all();
    }
    match summary {
        Some(summary) => warnings(ui, &summary.warnings, summary.complete),
        None => {
            let problems = timeline.run.problems();
            let whole = problems.iter().all(|problem| !problem.incomplete);
            warnings(ui, &problems.into_iter().map(|problem| problem.text).collect::<Vec<_>>(), whole);
        }
    }
    let mut figures = vec![duration(timeline.run.duration() as u64)];
    figures.push(counted(timeline.run.processes().len() as u64, "process", "processes"));
    figures.extend(summary.map(|summary| counted(summary.events, "event", "events")));
    ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
        for text in [RichText::new(brief(title, 60)).size(14.0), RichText::new(figures.join("  ·  ")).weak()]
        {
            // With less room, even the ellipsis would lie on the buttons.
            if ui.available_width() > 30.0 {
                ui.add(Label::new(text).truncate());
            }
        }
    });
}

/// The ranks that are shown, as text to edit, and a button for the selected ones.
fn rank_controls(ui: &mut Ui, timeline: &mut Timeline) {
    let label = match timeline.chosen_ranks() {
        Some(ranks) => Some(format!("Zoom to {}", brief(&ranks.to_string(), 16))),
        None => (timeline.rows.ranks != Ranks::default()).then(|| "All ranks".into()),
    };
    if label.is_some_and(|label| ui.button(label).on_hover_text("Z").clicked()) {
        timeline.zoom_ranks();
    }
    let id = egui::Id::unique("ranks");
    let typed = ui
        .data(|data| data.get_temp::<String>(id))
        .filter(|_| ui.memory(|memory| memory.had_focus_last_frame(id)));
    let mut text = typed.unwrap_or_else(|| timeline.rows.ranks.to_string());
    let color = (!text.parse().is_ok_and(|ranks: Ranks| ranks.has_any_of(&timeline.run)))
        .then(|| ui.visuals().warn_fg_color);
    let field = ui.add(TextEdit::singleline(&mut text).id(id).desired_width(70.0).text_color_opt(color));
    if field.changed()
        && let Ok(ranks) = if text.trim().is_empty() { Ok(Ranks::default()) } else { text.parse() }
    {
        timeline.show_ranks(ranks);
    }
    field.on_hover_text("Such as 0,4-7, or all").labelled_by(ui.weak("Ranks").id);
    ui.data_mut(|data| data.insert_temp(id, text));
}

fn counted(n: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(n), if n == 1 { one } else { many })
}

fn warnings(ui: &mut Ui, warnings: &[String], complete: bool) {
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
