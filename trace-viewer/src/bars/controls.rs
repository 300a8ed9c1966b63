//! The strip that searches the run and arranges its rows.

use egui::containers::menu::{MenuButton, MenuConfig};
use egui::{Button, Id, Key, Modifiers, PopupCloseBehavior, Response, RichText, TextEdit, Ui};
use trace_analysis::{Pattern, Ranks};
use trace_core::text::brief;
use trace_query::{Layout, Order, Outcome, Study};

use super::counted;
use crate::timeline::Timeline;

const LAYOUTS: [(Layout, &str, &str); 4] = [
    (Layout::Nested, "Every call", "All tracks, with their nesting"),
    (Layout::Collapsed, "One row a rank", "The share of each category (C)"),
    (Layout::Dense, "All ranks", "A pixel row or less for each, coloured fairly by time (R)"),
    (Layout::Stragglers, "Stragglers", "Each pixel shows how busy its busiest rank is (R twice)"),
];

/// A field with a name that only screen readers see.
fn field(ui: &mut Ui, edit: TextEdit, name: &'static str, is_sound: bool) -> Response {
    let color = (!is_sound).then(|| ui.visuals().warn_fg_color);
    let response = ui.add(edit.id(Id::unique(name)).hint_text(name).text_color_opt(color).margin([6, 4]));
    ui.ctx().accesskit_node_builder(response.id, |node| node.set_label(name));
    response
}

fn is_pattern(text: &str) -> bool {
    Pattern::Typed(text.into()).matcher().is_ok()
}

pub fn ui(ui: &mut Ui, timeline: &mut Timeline, keys: bool) {
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 6.0;
        if ui.button("Whole run").on_hover_text("Home").clicked() {
            timeline.view.show_all();
        }
        rows_menu(ui, timeline);
        if timeline.run.processes().iter().any(|one| one.meta.rank != timeline.run.processes()[0].meta.rank) {
            ranks(ui, timeline);
        }
        let filter = &mut timeline.options.rows.filter;
        let is_sound = is_pattern(filter);
        field(ui, TextEdit::singleline(filter).desired_width(90.0), "Tracks", is_sound)
            .on_hover_text("Only the tracks whose names hold this text, or match a /regular expression/");
        let options = &mut timeline.options;
        let switch = |ui: &mut Ui, is_on, label, about| {
            ui.add(Button::new(label).selected(is_on)).on_hover_text(about).clicked()
        };
        if timeline.run.processes().iter().any(|process| !process.communicators.is_empty()) {
            options.no_messages ^= switch(ui, !options.no_messages, "Arrows", "Messages (M)");
        }
        options.waits ^= switch(
            ui,
            options.waits,
            "Waits",
            "Shade the time in which a call waits for another rank, thread or device",
        );
        options.critical_path ^= switch(
            ui,
            options.critical_path,
            "Critical path",
            "Draw the chain of work that sets the run's length",
        );
        search(ui, timeline, keys);
    });
}

fn rows_menu(ui: &mut Ui, timeline: &mut Timeline) {
    let title = format!("Rows: {}", LAYOUTS[timeline.rows.layout as usize].1);
    MenuButton::new(title).config(MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClick)).ui(
        ui,
        |ui| {
            for (layout, label, about) in LAYOUTS {
                if ui.radio(timeline.rows.layout == layout, label).on_hover_text(about).clicked() {
                    timeline.set_layout(layout);
                }
            }
            ui.separator();
            let rows = &mut timeline.options.rows;
            ui.radio_value(&mut rows.order, Order::Rank, "Sort by rank");
            ui.radio_value(&mut rows.order, Order::Name, "Sort tracks by name");
            let sorted_by = if let Order::Time(region) = &rows.order { Some(region.clone()) } else { None };
            let mut regions = Vec::from_iter(sorted_by.into_iter().chain(timeline.region.clone()));
            regions.dedup();
            if regions.is_empty() {
                ui.add_enabled(false, egui::RadioButton::new(false, "Sort by time in the selected region"));
            }
            for region in regions {
                let label = format!("Sort by time in {}", brief(&region, 40));
                ui.radio_value(&mut rows.order, Order::Time(region), label);
            }
            ui.separator();
            ui.checkbox(&mut rows.fold, "Fold ranks that behave alike").on_hover_text("G");
            for (keys, verb) in [(&mut rows.pinned, "Unpin"), (&mut rows.hidden, "Show")] {
                let what = if verb == "Show" { "hidden" } else { "pinned" };
                if !keys.is_empty() && ui.button(format!("{verb} the {} {what}", keys.len())).clicked() {
                    keys.clear();
                }
            }
        },
    );
    let hidden = timeline.options.rows.hidden.len();
    if hidden > 0 {
        ui.weak(format!("{hidden} hidden"));
    }
}

/// The ranks that are shown, as text to edit, and a button for the selected ones.
fn ranks(ui: &mut Ui, timeline: &mut Timeline) {
    let (id, shown) = (Id::unique("Ranks"), &timeline.options.rows.ranks);
    let is_all = *shown == Ranks::default();
    let typed = ui
        .data(|data| data.get_temp::<String>(id))
        .filter(|_| ui.memory(|memory| memory.had_focus_last_frame(id)));
    let mut text = typed.unwrap_or_else(|| if is_all { String::new() } else { shown.to_string() });
    let parsed =
        |text: &str| if text.trim().is_empty() { Ok(Ranks::default()) } else { text.parse::<Ranks>() };
    let is_sound = parsed(&text).is_ok_and(|ranks| ranks.has_any_of(&timeline.run));
    let field = field(ui, TextEdit::singleline(&mut text).desired_width(70.0), "Ranks", is_sound);
    if field.on_hover_text("Such as 0,4-7").changed() {
        parsed(&text).into_iter().for_each(|ranks| timeline.show_ranks(ranks));
    }
    ui.data_mut(|data| data.insert_temp(id, text));
    let label = match timeline.chosen_ranks() {
        Some(ranks) if !timeline.chosen.is_empty() => {
            Some((format!("Zoom to {}", brief(&ranks.to_string(), 16)), ranks))
        }
        _ => (!is_all).then(|| ("Every rank".into(), Ranks::default())),
    };
    if let Some((_, ranks)) = label.filter(|(label, _)| ui.button(label).on_hover_text("Z").clicked()) {
        timeline.show_ranks(ranks);
    }
}

fn search(ui: &mut Ui, timeline: &mut Timeline, keys: bool) {
    let text = &mut timeline.options.search;
    let mistake = Pattern::Typed(text.clone()).matcher().err();
    let field = field(ui, TextEdit::singleline(text).desired_width(170.0), "Search", mistake.is_none())
        .on_hover_text("A text, or a /regular expression/");
    let is_slash = |event: &egui::Event| matches!(event, egui::Event::Text(text) if text == "/");
    let is_called = !ui.text_edit_focused() && ui.input(|input| input.events.iter().any(is_slash));
    if keys && (is_called || ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::F))) {
        field.request_focus();
    }
    if field.changed() {
        timeline.region = None;
    }
    if field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)) {
        timeline.go_to_match(!ui.input(|input| input.modifiers.shift));
    }
    if let Some(mistake) = mistake {
        ui.label(RichText::new(brief(&mistake, 70)).color(ui.visuals().warn_fg_color));
        return;
    }
    let Some(study) = timeline.count_of_matches() else { return };
    let found = timeline.studies.get(&study);
    let count =
        if let Some(Outcome::Matches(matches)) = found.as_deref() { Some(matches.count()) } else { None };
    let button = |ui: &mut Ui, label, key| {
        ui.add_enabled(count != Some(0), Button::new(label)).on_hover_text(key).clicked()
    };
    for (label, key, forward) in [("Previous", "Shift+N", false), ("Next", "N", true)] {
        if button(ui, label, key) {
            timeline.go_to_match(forward);
        }
    }
    if button(ui, "Longest", "Go to the longest match")
        && let Study::Matches(pattern, scope) = study
    {
        timeline.go_to_longest(pattern, scope);
    }
    ui.add(
        egui::Label::new(
            RichText::new(count.map_or("counting…".into(), |count| counted(count, "match", "matches")))
                .weak(),
        )
        .extend(),
    );
}
