//! The parts of the window around the timeline.

pub mod details;
mod facts;
pub mod open;
pub mod profile;
pub mod toolbar;

use egui::{Color32, Sense, Ui, vec2};

/// A square of a region's colour.
fn swatch(ui: &mut Ui, color: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
    ui.painter().rect_filled(rect, 2, color);
}
