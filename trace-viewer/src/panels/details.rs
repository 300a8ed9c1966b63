//! What is known about one call.

use egui::{Grid, Label, RichText, ScrollArea, Ui};
use trace_analysis::units::{duration, exact};
use trace_core::Category;
use trace_core::read::Run;
use trace_core::text::brief;

use super::facts::{facts, place_of};
use super::swatch;
use crate::data::Query;
use crate::look::name_color;
use crate::timeline::{Call, Timeline};

fn length(call: Call, format: fn(u64) -> String) -> String {
    let length = format(call.span.duration());
    if call.span.finished { length } else { format!("unfinished, at least {length}") }
}

fn facts_of<'a>(timeline: &mut Timeline, run: &'a Run, call: Call) -> Vec<(&'a str, String)> {
    facts(run.track(call.track).0, timeline.store.details(Query::Details(call.track, call.span)))
}

pub fn tooltip(ui: &mut Ui, timeline: &mut Timeline, call: Call) {
    let run = timeline.run.clone();
    let name = run.track(call.track).1.names().get(call.span.name);
    ui.set_max_width(520.0);
    ui.horizontal(|ui| {
        swatch(ui, name_color(name));
        ui.add(Label::new(brief(&name.text, 240)).wrap());
    });
    ui.weak(format!("{}  ·  from {}", length(call, duration), exact(timeline.times_of(call).0 as u64)));
    // The details of any other span may be spread over the whole track.
    if matches!(name.category, Category::Mpi | Category::Io) {
        for (label, value) in facts_of(timeline, &run, call).into_iter().take(5) {
            ui.add(Label::new(RichText::new(brief(&format!("{label} {value}"), 240)).weak()).wrap());
        }
    }
}

pub fn ui(ui: &mut Ui, timeline: &mut Timeline) {
    let Some(call) = timeline.selected else {
        ui.heading("Details");
        ui.weak("Click a span to see it here.");
        return;
    };
    let run = timeline.run.clone();
    let (process, track) = run.track(call.track);
    let name = track.names().get(call.span.name);
    let (start, end) = timeline.times_of(call);
    ui.horizontal(|ui| {
        ui.heading("Details");
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            if ui.button("Zoom to span").on_hover_text("F").clicked() {
                timeline.view.frame(start, end);
            }
            if ui.button("Copy name").clicked() {
                ui.ctx().copy_text(name.text.clone());
            }
        });
    });
    let mut facts: Vec<(&str, String)> = vec![
        ("Duration", length(call, exact)),
        ("Start", exact(start as u64)),
        ("End", if call.span.finished { exact(end as u64) } else { "not in the trace".into() }),
        ("Track", format!("{}, {}", track.meta.name, process.label())),
        (if track.is_nested() { "Depth" } else { "Lane" }, call.span.depth.to_string()),
        ("Category", name.category.label().into()),
        (if name.line > 0 { "Source" } else { "Binary" }, place_of(name)),
    ];
    let launch = timeline.launches(call.track.process).iter().find(|launch| call.is_end_of(launch)).copied();
    let (names, mut extra) = (track.names(), Vec::new());
    if let Some(launch) = launch {
        let (label, other, when) = if (launch.queue, launch.work) != (call.track.track, call.span) {
            ("Launches", launch.work.name, "later")
        } else {
            ("Launched by", launch.call.name, "earlier")
        };
        extra.push((
            label,
            format!(
                "{}, {} {when}",
                brief(&names.get(other).text, 80),
                duration(launch.work.start.saturating_sub(launch.call.start))
            ),
        ));
    }
    extra.extend(facts_of(timeline, &run, call));
    let mut flights = Vec::new();
    timeline.visit_messages(|_, arrow| {
        flights.extend(call.takes_part_in(&arrow.message).then(|| arrow.times[1] - arrow.times[0]))
    });
    if let [ns @ (0..)] = flights[..] {
        extra.push(("Message", format!("{} from its send to its receive", duration(ns as u64))));
    }
    facts.splice(3..3, extra);
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        ui.horizontal(|ui| {
            swatch(ui, name_color(name));
            ui.add(Label::new(RichText::new(brief(&name.text, 2000)).size(14.0)).wrap().selectable(true));
        });
        Grid::new("facts").num_columns(2).spacing([16.0, 2.0]).show(ui, |ui| {
            for (label, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
                let label = ui.weak(brief(label, 40));
                ui.add(Label::new(brief(&value, 1000)).wrap().selectable(true)).labelled_by(label.id);
                ui.end_row();
            }
        });
    });
}
