//! The list of keys, and of colours.

use egui::{Frame, Grid, Id, Label, Modal, RichText, ScrollArea, Ui};
use trace_analysis::RoleGroup;
use trace_core::Category;

use crate::theme::{Palette, STATE_NAMES, SampledColors, role_color};
use crate::widgets::{sampled_swatch, swatch};

/// Each key or gesture, and what it does.
const KEYS: [(&str, &str); 21] = [
    ("W / S, Ctrl+wheel, pinch", "Zoom at the pointer"),
    ("A / D, right-drag, Shift+wheel", "Pan"),
    ("Wheel", "Scroll the rows"),
    ("Click, double-click", "Select a call; zoom to it"),
    ("Left-drag", "Select and measure a range"),
    ("F", "Fit the range, or the selected call"),
    ("Home", "Show the whole run"),
    ("Backspace", "Undo a zoom or a pan"),
    ("Up, Down, Left, Right", "Go to the parent, the first child, or the next call at this level"),
    ("Esc", "Clear the selection"),
    ("/ or Ctrl+F", "Search"),
    ("N, Shift+N", "Go to the next or the previous match"),
    ("C", "One row for each rank, and back"),
    ("R", "All ranks on one screen, then its stragglers, and back"),
    ("E / Q, Alt+wheel", "Zoom in rank, with all ranks on one screen"),
    ("G", "Fold ranks that behave alike"),
    ("Z", "Show only the selected ranks, or all again"),
    ("M", "Hide or show the messages"),
    ("X", "Whole sampled stacks, or only their innermost frames"),
    ("Click, double-click, right-click a name", "Select or collapse a rank; show only it; pin or hide"),
    ("Ctrl+O, Ctrl+Q, Ctrl+Plus / Minus", "Open; quit; scale the interface"),
];

/// Shows the dialog for one frame. Returns whether it stays open.
pub fn show(ctx: &egui::Context) -> bool {
    let frame = Frame::popup(&ctx.global_style()).inner_margin(16);
    let modal = Modal::new(Id::unique("help")).frame(frame).show(ctx, |ui| {
        ui.set_width(620.0);
        ui.heading("Keys and pointer");
        let height = ctx.content_rect().height() - 260.0;
        ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, keys_ui);
        ui.separator();
        ui.horizontal_wrapped(legend_ui);
        sampled_legend_ui(ui);
        ui.separator();
        ui.button("Close").clicked()
    });
    let was_close_clicked = modal.inner;
    !modal.should_close() && !was_close_clicked
}

fn keys_ui(ui: &mut Ui) {
    Grid::new("keys").spacing([24.0, 2.0]).show(ui, |ui| {
        for (keys, effect) in KEYS {
            ui.label(keys);
            ui.weak(effect);
            ui.end_row();
        }
    });
}

fn legend_ui(ui: &mut Ui) {
    let palette = Palette::of(ui.ctx().theme());
    for group in RoleGroup::ALL {
        swatch(ui, role_color(group, palette));
        ui.add(Label::new(group.label()).extend());
    }
}

fn sampled_legend_ui(ui: &mut Ui) {
    let palette = Palette::of(ui.ctx().theme());
    ui.horizontal(|ui| {
        sampled_swatch(ui, SampledColors::of("main", Category::User, palette));
        ui.label(RichText::new("~function").italics());
        ui.weak("A faint box is an estimate from samples. Solid boxes are exact.");
    });
    ui.horizontal(|ui| {
        ui.weak("The strip above them:");
        for (name, color) in STATE_NAMES.into_iter().zip(palette.states) {
            swatch(ui, color);
            ui.label(name);
        }
    });
}
