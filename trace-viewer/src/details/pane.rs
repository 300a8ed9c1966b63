//! The pane that tells all about the selected call.

use egui::{Align, Label, Layout, RichText, Ui};
use trace_analysis::Call;
use trace_core::read::Run;
use trace_core::text::brief;
use trace_core::{Detail, NameId};
use trace_report::units::exact;
use trace_source::{Answer, Query};

use super::facts::{Fact, details_of, facts_grid, facts_of, facts_ui, length_of, source_location_of};
use super::links::links_ui;
use super::stretch;
use crate::theme::name_color;
use crate::timeline::{Timeline, Zoom};
use crate::widgets::{filling_scroll_area, swatch};

pub fn pane_ui(ui: &mut Ui, timeline: &mut Timeline) {
    if let Some(stretch) = timeline.selection.stretch {
        ui.horizontal(|ui| stretch_header_ui(ui, timeline));
        stretch::pane_ui(ui, timeline, stretch);
        return;
    }
    let Some(call) = timeline.selection.call else { return };
    // The links change the timeline while names are borrowed from its run.
    let run = timeline.run.clone();
    let (_, track) = run.track(call.track);
    let name = track.names().get(call.span.name);
    ui.horizontal(|ui| header_ui(ui, timeline, call, &name.text));
    filling_scroll_area().show(ui, |ui| {
        ui.horizontal(|ui| {
            swatch(ui, name_color(name));
            let title = RichText::new(brief(&name.text, 2000)).size(14.0);
            ui.add(Label::new(title).wrap().selectable(true));
        });
        facts_grid(ui, |ui| {
            facts_ui(ui, time_facts(&run, call));
            links_ui(ui, timeline, &run, call);
            facts_ui(ui, facts_of(timeline, &run, call));
            facts_ui(ui, origin_facts(&run, call));
        });
        source_lines_ui(ui, timeline, &run, call);
    });
}

fn header_ui(ui: &mut Ui, timeline: &mut Timeline, call: Call, name: &str) {
    ui.heading("Details");
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if ui.button("Zoom to span").on_hover_text("F").clicked() {
            timeline.select(call, Zoom::Fit);
        }
        if ui.available_width() > 90.0 && ui.button("Copy name").clicked() {
            ui.ctx().copy_text(name.into());
        }
    });
}

fn stretch_header_ui(ui: &mut Ui, timeline: &mut Timeline) {
    ui.heading("Details");
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if ui.button("Zoom to it").on_hover_text("F").clicked() {
            timeline.selection.measurement = None;
            timeline.fit_selection();
        }
    });
}

fn time_facts(run: &Run, call: Call) -> [Fact<'static>; 3] {
    let (start, end) = call.times_in(run);
    let end = if call.span.finished { exact(end as u64) } else { "not in the trace".into() };
    [
        Fact::new("Duration", length_of(call, exact)),
        Fact::new("Start", exact(start as u64)),
        Fact::new("End", end),
    ]
}

/// Where a call ran, and where its code is.
fn origin_facts(run: &Run, call: Call) -> [Fact<'static>; 4] {
    let (process, track) = run.track(call.track);
    let name = track.names().get(call.span.name);
    let depth_label = if track.is_nested() { "Depth" } else { "Lane" };
    let location_label = if name.line > 0 { "Source" } else { "Binary" };
    [
        Fact::new("Track", format!("{}, {}", track.meta.name, process.label())),
        Fact::new(depth_label, call.span.depth.to_string()),
        Fact::new("Category", name.category.label().into()),
        Fact::new(location_label, source_location_of(name)),
    ]
}

/// The lines of source code around the region's own line, or else around that of its caller.
fn source_lines_ui(ui: &mut Ui, timeline: &mut Timeline, run: &Run, call: Call) {
    let Some(name) = name_with_source_line(timeline, run, call) else { return };
    let Some(Answer::Lines(lines)) = timeline.caches.queries.ask(&Query::Lines(call.track.process, name))
    else {
        return;
    };
    let own_line = run.processes()[call.track.process].names().get(name).line;
    ui.add_space(4.0);
    for (number, code) in lines {
        let text = RichText::new(format!("{number:>4}  {code}")).monospace().size(11.0);
        let text = if *number == own_line {
            text.background_color(ui.visuals().selection.bg_fill)
        } else {
            text.weak()
        };
        ui.add(Label::new(text).truncate());
    }
}

fn name_with_source_line(timeline: &mut Timeline, run: &Run, call: Call) -> Option<NameId> {
    let names = run.processes()[call.track.process].names();
    let has_line = |name: NameId| names.get(name).line > 0;
    if has_line(call.span.name) {
        return Some(call.span.name);
    }
    details_of(timeline, call).iter().find_map(|detail| match *detail {
        Detail::CallSite { name } if has_line(name) => Some(name),
        _ => None,
    })
}
