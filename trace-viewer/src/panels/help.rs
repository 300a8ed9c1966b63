//! The list of keys, and of colours.

use egui::{Frame, Grid, Id, Modal, ScrollArea};
use trace_core::Category;

use super::swatch;
use crate::look::category_color;

const KEYS: [(&str, &str); 20] = [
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
    ("Click a name", "Collapse a rank; pin or hide a track"),
    ("Ctrl+O, Ctrl+Q, Ctrl+Plus / Minus", "Open; quit; scale the interface"),
];

const COLORS: [(Category, &str); 7] = [
    (Category::Mpi, "MPI"),
    (Category::OpenMp, "OpenMP"),
    (Category::Kernel, "Kernels"),
    (Category::Copy, "Copies"),
    (Category::DeviceApi, "Device calls"),
    (Category::Io, "Files"),
    (Category::User, "Pale: your code"),
];

/// Returns whether it stays open.
pub fn show(ctx: &egui::Context) -> bool {
    let frame = Frame::popup(&ctx.global_style()).inner_margin(16);
    let modal = Modal::new(Id::unique("help")).frame(frame).show(ctx, |ui| {
        ui.set_width(620.0);
        ui.heading("Keys and pointer");
        let height = ctx.content_rect().height() - 170.0;
        ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| {
            Grid::new("keys").spacing([24.0, 2.0]).show(ui, |ui| {
                for (keys, what) in KEYS {
                    ui.label(keys);
                    ui.weak(what);
                    ui.end_row();
                }
            });
        });
        ui.separator();
        ui.horizontal(|ui| {
            for (category, label) in COLORS {
                swatch(ui, category_color(category));
                ui.label(label);
            }
        });
        ui.separator();
        ui.button("Close").clicked()
    });
    !modal.should_close() && !modal.inner
}
