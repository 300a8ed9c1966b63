//! What is known about one call.

use egui::{Grid, Label, RichText, ScrollArea, Ui};
use trace_analysis::units::{duration, exact};
use trace_analysis::{Call, Waited};
use trace_core::read::{Run, TrackIndex};
use trace_core::text::brief;
use trace_core::{Category, Detail, NameId};
use trace_query::{Answer, Probe, Query};

use super::facts::{facts, place_of};
use super::swatch;
use crate::look::name_color;
use crate::timeline::{Timeline, Zoom, is_in};

/// A call has buttons for this many of its messages and launches.
const LINKS: usize = 6;

fn length(call: Call, format: fn(u64) -> String) -> String {
    let length = format(call.span.duration());
    if call.span.finished { length } else { format!("unfinished, at least {length}") }
}

fn details_of(timeline: &mut Timeline, call: Call) -> Vec<Detail> {
    if let Some(Answer::Details(details)) = timeline.store.ask(&Query::Details(call)) {
        details.clone()
    } else {
        Vec::new()
    }
}

fn wait_in_words(run: &Run, wait: &Waited) -> String {
    let (process, track) = run.track(wait.awaited);
    let whom = match wait.awaited.process == wait.track.process {
        true => brief(&track.meta.name, 60),
        false => format!("rank {}", process.meta.rank),
    };
    format!("{} for {whom} ({})", duration(wait.to.abs_diff(wait.from)), wait.kind.label().replace('_', " "))
}

/// A label and a value for each of a call's details and waits.
fn facts_of<'a>(timeline: &mut Timeline, run: &'a Run, call: Call) -> Vec<(&'a str, String)> {
    let waits =
        Vec::from_iter(timeline.waits_in(call).take(LINKS).map(|wait| ("Waits", wait_in_words(run, wait))));
    [waits, facts(run.track(call.track).0, &details_of(timeline, call))].concat()
}

pub fn tooltip(ui: &mut Ui, timeline: &mut Timeline, call: Call) {
    let run = timeline.run.clone();
    let (process, track) = run.track(call.track);
    let name = track.names().get(call.span.name);
    ui.set_max_width(520.0);
    ui.horizontal(|ui| {
        swatch(ui, name_color(name));
        ui.add(Label::new(brief(&name.text, 240)).wrap());
    });
    let rank = if timeline.rows.layout.is_dense() {
        format!("Rank {}  ·  ", process.meta.rank)
    } else {
        String::new()
    };
    ui.weak(format!("{rank}{}  ·  from {}", length(call, duration), exact(call.times_in(&run).0 as u64)));
    // The details of any other span may be spread over the whole track.
    if matches!(name.category, Category::Mpi | Category::Io) {
        for (label, value) in facts_of(timeline, &run, call).into_iter().take(5) {
            ui.add(Label::new(RichText::new(brief(&format!("{label} {value}"), 240)).weak()).wrap());
        }
    }
}

fn row(ui: &mut Ui, label: &str, value: &str) {
    let label = ui.weak(brief(label, 40));
    ui.add(Label::new(brief(value, 1000)).wrap().selectable(true)).labelled_by(label.id);
    ui.end_row();
}

/// A row whose value leads somewhere. Returns whether it was clicked.
fn link(ui: &mut Ui, label: &str, value: String) -> bool {
    ui.weak(label);
    ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Wrap);
    let clicked = ui.link(value).clicked();
    ui.style_mut().wrap_mode = None;
    ui.end_row();
    clicked
}

/// Rows that lead to the other ends of its launches and its messages.
fn links(ui: &mut Ui, timeline: &mut Timeline, run: &Run, call: Call) {
    let names = run.track(call.track).1.names();
    for launch in timeline.launches_of(call).into_iter().take(LINKS) {
        let (on, lag) = (
            |track| TrackIndex { track, ..call.track },
            duration(launch.work.start.saturating_sub(launch.call.start)),
        );
        let text = |name, when| format!("{}, {lag} {when}", brief(&names.get(name).text, 80));
        if (launch.queue, launch.work) != (call.track.track, call.span) {
            if link(ui, "Launches", text(launch.work.name, "later")) {
                timeline.select(Call { track: on(launch.queue), span: launch.work }, Zoom::IfNeeded);
            }
        } else if link(ui, "Launched by", text(launch.call.name, "earlier")) {
            let (track, from) = (on(launch.thread), launch.call.start);
            timeline.go_to_probed(
                Probe { track, depth: Some(launch.depth), sample: from, from, to: from + 1 },
                Zoom::IfNeeded,
            );
        }
    }
    for message in timeline.messages_of(call).into_iter().take(LINKS) {
        let is_sent = is_in(message.sent, call);
        let (label, other, when) = if is_sent {
            ("Arrives", message.received, "later")
        } else {
            ("Was sent", message.sent, "earlier")
        };
        let ns = message.received.time_in(run) - message.sent.time_in(run);
        let when =
            if ns < 0 { "the wrong way round".into() } else { format!("{} {when}", duration(ns as u64)) };
        if link(ui, label, format!("on rank {}, {when}", run.track(other.track).0.meta.rank)) {
            timeline.go_to_end(other, is_sent);
        }
    }
}

/// The lines around the region's own source place, or else around that of its caller.
fn source_lines(ui: &mut Ui, timeline: &mut Timeline, run: &Run, call: Call) {
    let names = run.track(call.track).1.names();
    let site = |detail| if let Detail::CallSite { name } = detail { Some(name) } else { None };
    let sites = details_of(timeline, call).into_iter().filter_map(site);
    let Some(id): Option<NameId> =
        [call.span.name].into_iter().chain(sites).find(|&id| names.get(id).line > 0)
    else {
        return;
    };
    let Some(Answer::Lines(lines)) = timeline.store.ask(&Query::Lines(call.track.process, id)) else {
        return;
    };
    ui.add_space(4.0);
    for (number, text) in lines {
        let text = RichText::new(format!("{number:>4}  {text}")).monospace().size(11.0);
        let is_it = *number == names.get(id).line;
        ui.add(
            Label::new(if is_it {
                text.background_color(ui.visuals().selection.bg_fill)
            } else {
                text.weak()
            })
            .truncate(),
        );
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
    let (name, (start, end)) = (track.names().get(call.span.name), call.times_in(&run));
    ui.horizontal(|ui| {
        ui.heading("Details");
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            if ui.button("Zoom to span").on_hover_text("F").clicked() {
                timeline.select(call, Zoom::Fit);
            }
            if ui.available_width() > 90.0 && ui.button("Copy name").clicked() {
                ui.ctx().copy_text(name.text.clone());
            }
        });
    });
    let times = [
        ("Duration", length(call, exact)),
        ("Start", exact(start as u64)),
        ("End", if call.span.finished { exact(end as u64) } else { "not in the trace".into() }),
    ];
    let mut rest = facts_of(timeline, &run, call);
    rest.extend([
        ("Track", format!("{}, {}", track.meta.name, process.label())),
        (if track.is_nested() { "Depth" } else { "Lane" }, call.span.depth.to_string()),
        ("Category", name.category.label().into()),
        (if name.line > 0 { "Source" } else { "Binary" }, place_of(name)),
    ]);
    ScrollArea::vertical().auto_shrink(false).min_scrolled_height(0.0).show(ui, |ui| {
        ui.horizontal(|ui| {
            swatch(ui, name_color(name));
            ui.add(Label::new(RichText::new(brief(&name.text, 2000)).size(14.0)).wrap().selectable(true));
        });
        Grid::new("facts").num_columns(2).spacing([16.0, 1.0]).min_row_height(16.0).show(ui, |ui| {
            times.iter().for_each(|(label, value)| row(ui, label, value));
            links(ui, timeline, &run, call);
            rest.iter()
                .filter(|(_, value)| !value.is_empty())
                .for_each(|(label, value)| row(ui, label, value));
        });
        source_lines(ui, timeline, &run, call);
    });
}
