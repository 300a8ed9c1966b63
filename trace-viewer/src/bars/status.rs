//! The bar at the bottom: the main keys, and the range in view.

use egui::{Align, Label, Layout, Rect, RichText, Ui, vec2};
use trace_report::units::{duration, exact};

use crate::timeline::Timeline;

const HEIGHT: f32 = 16.0;
const KEYS: &str = "W / S: zoom    A / D: pan    drag: measure    F: fit    Backspace: back    arrows: next call    /: search    ?: all keys";

/// Takes the room that the bar needs, and returns it.
pub fn reserve(ui: &mut Ui) -> Rect {
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), HEIGHT));
    rect
}

pub fn ui(ui: &mut Ui, timeline: &Timeline) {
    let view = &timeline.viewport.time;
    let (from, to) = view.range();
    // The view has a margin before the run's start.
    let from = from.max(0) as u64;
    let to = to.max(0) as u64;
    let width = (view.width().round() as u64).min(to - from);
    let range = format!("{} to {}  ({})", exact(from), exact(to), duration(width));

    ui.allocate_ui_with_layout(
        vec2(ui.available_width(), HEIGHT),
        Layout::right_to_left(Align::Center),
        |ui| {
            ui.label(RichText::new(range).small());
            if !timeline.caches.queries.is_settled() {
                ui.label(RichText::new("reading…").small().weak());
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.add(Label::new(RichText::new(KEYS).small().weak()).truncate());
            });
        },
    );
}
