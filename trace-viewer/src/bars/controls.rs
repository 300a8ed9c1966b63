//! The strip that searches the run and arranges its rows.

use std::ops::Range;

use egui::{Button, Id, Ui};
use trace_analysis::{Pattern, Ranks};
use trace_core::RunNs;
use trace_core::read::Run;
use trace_core::text::brief;

use super::field::field_ui;
use super::{rows_menu, search};
use crate::timeline::Timeline;

/// The name and the id of the field for ranks.
const RANKS_FIELD: &str = "Ranks";

/// Adds the controls. `work` is the run without MPI's start-up and end. Without `has_keys`, the keyboard is someone else's.
pub fn ui(ui: &mut Ui, timeline: &mut Timeline, work: Option<&Range<RunNs>>, has_keys: bool) {
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 6.0;
        if ui.button("Whole run").on_hover_text("Home").clicked() {
            timeline.viewport.time.show_all();
        }
        if let Some(work) = work
            && ui
                .button("The work")
                .on_hover_text("From the end of MPI_Init to the start of MPI_Finalize")
                .clicked()
        {
            timeline.viewport.time.show(work.start, work.end);
        }
        rows_menu::ui(ui, timeline);
        if has_several_ranks(&timeline.run) {
            ranks_field_ui(ui, timeline);
            zoom_to_ranks_button(ui, timeline);
        }
        track_filter_ui(ui, &mut timeline.options.rows.filter);
        switches_ui(ui, timeline);
        search::ui(ui, timeline, has_keys);
    });
}

fn has_several_ranks(run: &Run) -> bool {
    let Some((first, others)) = run.processes().split_first() else { return false };
    others.iter().any(|other| other.meta.rank != first.meta.rank)
}

/// The ranks that are shown, as text to edit.
fn ranks_field_ui(ui: &mut Ui, timeline: &mut Timeline) {
    let id = Id::unique(RANKS_FIELD);
    let shown = &timeline.options.rows.ranks;
    // While the user types, the text is theirs, though it may not parse yet. egui's memory keeps it between frames.
    let is_typing = ui.memory(|memory| memory.had_focus_last_frame(id));
    let typed = if is_typing { ui.data(|data| data.get_temp::<String>(id)) } else { None };
    let mut text = match typed {
        Some(typed) => typed,
        None if *shown == Ranks::default() => String::new(),
        None => shown.to_string(),
    };
    let is_valid = parse_ranks(&text).is_some_and(|ranks| ranks.has_any_of(&timeline.run));
    let field = field_ui(ui, RANKS_FIELD, &mut text, 70.0, is_valid).on_hover_text("Such as 0,4-7");
    if field.changed()
        && let Some(ranks) = parse_ranks(&text)
    {
        timeline.show_ranks(ranks);
    }
    ui.data_mut(|data| data.insert_temp(id, text));
}

/// An empty field means every rank.
fn parse_ranks(text: &str) -> Option<Ranks> {
    if text.trim().is_empty() { Some(Ranks::default()) } else { text.parse().ok() }
}

/// A button that shows only the selected rows' ranks, or else every rank again.
fn zoom_to_ranks_button(ui: &mut Ui, timeline: &mut Timeline) {
    let has_selected_rows = !timeline.selection.processes.is_empty();
    let (label, ranks) = match timeline.ranks_to_zoom_to() {
        Some(ranks) if has_selected_rows => (format!("Zoom to {}", brief(&ranks.to_string(), 16)), ranks),
        _ if timeline.options.rows.ranks == Ranks::default() => return,
        _ => ("Every rank".into(), Ranks::default()),
    };
    if ui.button(label).on_hover_text("Z").clicked() {
        timeline.show_ranks(ranks);
    }
}

fn track_filter_ui(ui: &mut Ui, filter: &mut String) {
    let is_valid = Pattern::Typed(filter.clone()).compile().is_ok();
    field_ui(ui, "Tracks", filter, 90.0, is_valid)
        .on_hover_text("Only the tracks whose names hold this text, or match a /regular expression/");
}

fn switches_ui(ui: &mut Ui, timeline: &mut Timeline) {
    let options = &mut timeline.options;
    if timeline.run.processes().iter().any(|process| !process.communicators.is_empty()) {
        let mut shows_messages = !options.no_messages;
        switch(ui, &mut shows_messages, "Arrows", "Messages (M)");
        options.no_messages = !shows_messages;
    }
    if timeline.has_samples {
        let mut shows_stacks = !options.rows.no_stacks;
        switch(ui, &mut shows_stacks, "Stacks", "Draw the sampled call stacks, which are estimates");
        options.rows.no_stacks = !shows_stacks;
    }
    let about_waits = "Shade the time in which a call waits for another rank, thread or device";
    switch(ui, &mut options.waits, "Waits", about_waits);
    let about_path = "Draw the chain of work that sets the run's length";
    switch(ui, &mut options.critical_path, "Critical path", about_path);
}

fn switch(ui: &mut Ui, is_on: &mut bool, label: &str, hint: &str) {
    if ui.add(Button::new(label).selected(*is_on)).on_hover_text(hint).clicked() {
        *is_on = !*is_on;
    }
}
