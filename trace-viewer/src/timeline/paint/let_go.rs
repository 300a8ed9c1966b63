//! The times that the flight recorder has let go.

use egui::{Align2, FontId, Painter, Rangef, Rect, pos2};
use trace_report::units::duration;

use super::notes::Notes;
use crate::timeline::scene::Scene;

/// The points from one line of the hatching to the next.
const HATCH_SPACING: f32 = 12.0;
/// A narrower part has no room for its label.
const LEAST_LABELLED_WIDTH: f32 = 150.0;

/// Veils and hatches the time between the stretches that are whole. Some tracks still have events there, which show through.
pub fn paint_let_go(painter: &Painter, scene: &Scene, notes: &mut Notes) {
    let plot = scene.geometry().plot;
    let mut from = 0;
    for stretch in scene.run.kept_stretches() {
        let x = Rangef::new(scene.x_of(from), scene.x_of(stretch.start)).intersection(plot.x_range());
        if x.span() > 0.0 {
            let length = duration(stretch.start.abs_diff(from));
            paint_part(painter, scene, Rect::from_x_y_ranges(x, plot.y_range()), &format!("{length} let go"));
            notes.add("hatched: let go by the flight recorder");
        }
        from = stretch.end;
    }
}

fn paint_part(painter: &Painter, scene: &Scene, part: Rect, label: &str) {
    let palette = scene.palette;
    let painter = painter.with_clip_rect(part);
    painter.rect_filled(part, 0, palette.canvas.gamma_multiply(0.7));
    let mut x = part.left() - part.height();
    while x < part.right() {
        painter
            .line_segment([pos2(x, part.bottom()), pos2(x + part.height(), part.top())], (1.0, palette.line));
        x += HATCH_SPACING;
    }
    if part.width() >= LEAST_LABELLED_WIDTH {
        let galley = painter.layout_no_wrap(label.into(), FontId::proportional(13.0), palette.text);
        let place = Align2::CENTER_CENTER.anchor_size(part.center(), galley.size());
        painter.rect_filled(place.expand(6.0), 4, palette.panel);
        painter.galley(place.min, galley, palette.text);
    }
}
