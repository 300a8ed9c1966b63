//! The outlines of the hovered and the selected call, and the measured range.

use egui::{Color32, FontId, Painter, Rect, StrokeKind, pos2, vec2};
use trace_analysis::Call;
use trace_report::units::exact;

use crate::timeline::scene::Scene;
use crate::timeline::selection::Measurement;

/// Where a call is on the screen.
struct Outline {
    rect: Rect,
    /// The part of the screen in which the outline may show.
    clip: Rect,
}

/// Paints over a finished frame. Only a window does this.
pub fn paint_selection(painter: &Painter, scene: &Scene) {
    let painter = painter.with_clip_rect(scene.geometry().plot);
    let Scene { selection, palette, .. } = *scene;
    if let Some(Outline { rect, clip }) = selection.hovered.and_then(|call| outline_of(scene, call)) {
        let highlight = Color32::from_white_alpha(50);
        painter.with_clip_rect(clip).rect(rect, 0, highlight, (1.0, palette.text), StrokeKind::Outside);
    }
    if let Some(Outline { rect, clip }) = selection.call.and_then(|call| outline_of(scene, call)) {
        let painter = painter.with_clip_rect(clip);
        painter.rect_stroke(rect.expand(2.0), 0, (2.0, palette.canvas), StrokeKind::Outside);
        painter.rect_stroke(rect, 0, (2.0, palette.text), StrokeKind::Outside);
    }
    if let Some(measurement) = selection.measurement {
        paint_measurement(&painter, scene, measurement);
    }
}

/// Where a call is, if it is in view: in its track, or in its process's part of a dense layout.
fn outline_of(scene: &Scene, call: Call) -> Option<Outline> {
    let geometry = scene.geometry();
    let row;
    let y;
    if let Some(track_row) = scene.rows.y_of_track(call.track) {
        row = track_row;
        y = scene.y_of_level(geometry.y_of(row), call.span.depth as usize);
    } else if scene.rows.layout.is_dense() {
        row = scene.rows.y_of_stand_in(call.track)?;
        y = geometry.y_of(row);
    } else {
        return None;
    }
    let clip = geometry.clip_of(row);
    if !clip.is_positive() {
        return None;
    }
    Some(Outline { rect: Rect::from_x_y_ranges(scene.x_range_of(call), y), clip: clip.expand(4.0) })
}

/// Tints the measured range, and labels it with its length.
fn paint_measurement(painter: &Painter, scene: &Scene, measurement: Measurement) {
    let plot = scene.geometry().plot;
    let palette = scene.palette;
    let (from, to) = measurement.range();
    let band = Rect::from_x_y_ranges(scene.x_of(from)..=scene.x_of(to), plot.y_range().expand(2.0));
    painter.rect(band, 0, palette.accent.gamma_multiply(0.16), (1.0, palette.accent), StrokeKind::Middle);
    if !band.intersects(plot) {
        return;
    }
    let galley = painter.layout_no_wrap(exact(to.abs_diff(from)), FontId::proportional(12.0), palette.canvas);
    let center = pos2(band.intersect(plot).center().x, plot.top() + 13.0);
    let label = Rect::from_center_size(center, galley.size());
    painter.rect_filled(label.expand2(vec2(7.0, 3.0)), 4, palette.accent);
    painter.galley(label.min, galley, palette.canvas);
}
