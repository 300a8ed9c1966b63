//! The search field, and the buttons that go to its matches.

use egui::{Button, Key, Label, Modifiers, RichText, Ui};
use trace_analysis::Pattern;
use trace_core::text::brief;

use super::field::field_ui;
use crate::timeline::Timeline;
use crate::widgets::{counted, was_submitted, was_typed};

/// Adds the field and its buttons. Without `has_keys`, the keyboard is someone else's.
pub fn ui(ui: &mut Ui, timeline: &mut Timeline, has_keys: bool) {
    let text = &mut timeline.options.search;
    let mistake = Pattern::Typed(text.clone()).compile().err();
    let field = field_ui(ui, "Search", text, 170.0, mistake.is_none());
    let field = field.on_hover_text("A text, or a /regular expression/");
    if has_keys && (was_typed(ui, "/") || ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::F)))
    {
        field.request_focus();
    }
    // The histogram shows the selected region before the search's matches.
    if field.changed() {
        timeline.selection.region = None;
    }
    if was_submitted(ui, &field) {
        let forward = !ui.input(|input| input.modifiers.shift);
        timeline.go_to_match(forward);
    }
    match mistake {
        Some(mistake) => {
            ui.colored_label(ui.visuals().warn_fg_color, brief(&mistake.to_string(), 70));
        }
        None => matches_ui(ui, timeline),
    }
}

fn matches_ui(ui: &mut Ui, timeline: &mut Timeline) {
    let Some(request) = timeline.search_request() else { return };
    let match_count = timeline.caches.analyses.get(&request).map(|matches| matches.count());
    let sample_count = match timeline.sampled_search_request() {
        Some(request) => timeline.caches.analyses.get(&request).map(|totals| totals.samples),
        None => Some(0),
    };
    let may_have_matches = match_count != Some(0) || sample_count != Some(0);
    let mut button = |label: &str, hint: &str| {
        ui.add_enabled(may_have_matches, Button::new(label)).on_hover_text(hint).clicked()
    };
    if button("Previous", "Shift+N") {
        timeline.go_to_match(false);
    }
    if button("Next", "N") {
        timeline.go_to_match(true);
    }
    if button("Longest", "Go to the longest match") {
        timeline.selection.go_to_longest(request.pattern, request.scope);
    }
    let text = match (match_count, sample_count) {
        (Some(calls), Some(0)) => counted(calls, "match", "matches"),
        (Some(0), Some(samples)) => format!("in {}", counted(samples, "sample", "samples")),
        (Some(calls), Some(samples)) => {
            format!(
                "{}, and in {}",
                counted(calls, "match", "matches"),
                counted(samples, "sample", "samples")
            )
        }
        _ => "counting…".into(),
    };
    ui.add(Label::new(RichText::new(text).weak()).extend());
}
