//! The critical path: a bar along each of its legs, and a line where it steps from one track to another.

use egui::{Painter, Rect, Stroke, pos2, vec2};
use trace_analysis::Leg;

use crate::theme::Palette;
use crate::timeline::scene::Scene;

/// With more legs than this in view, only the leg at every other point is painted, and the steps are left out.
const MAX_JOINED_LEGS: usize = 300;

/// Paints the part of `path` that is in view. Its legs are in the order of time.
pub fn paint_critical_path(painter: &Painter, scene: &Scene, path: &[Leg]) {
    let (from, to) = scene.viewport.time.range();
    let from_first = &path[path.partition_point(|leg| leg.to < from)..];
    let in_view = &from_first[..from_first.partition_point(|leg| leg.from <= to)];
    if in_view.len() > MAX_JOINED_LEGS {
        paint_snapshots(painter, scene, in_view);
    } else {
        paint_joined_legs(painter, scene, in_view);
    }
}

fn paint_snapshots(painter: &Painter, scene: &Scene, legs: &[Leg]) {
    let plot = scene.geometry().plot;
    for left in (plot.left() as i32..plot.right() as i32).step_by(2) {
        let left = left as f32;
        let time = scene.viewport.time_at(left + 1.0);
        if let Some(leg) = legs.get(legs.partition_point(|leg| leg.to <= time))
            && leg.from <= time
            && let Some(y) = y_of_leg(scene, leg)
        {
            paint_bar(painter, scene.palette, left, left + 2.0, y);
        }
    }
}

fn paint_joined_legs(painter: &Painter, scene: &Scene, legs: &[Leg]) {
    let near_screen = scene.geometry().plot.y_range().expand(8.0);
    let mut previous_y = None;
    for leg in legs {
        let Some(y) = y_of_leg(scene, leg) else {
            previous_y = None;
            continue;
        };
        let y = near_screen.clamp(y);
        let left = scene.x_of(leg.from);
        if let Some(previous_y) = previous_y {
            painter.line_segment(
                [pos2(left, previous_y), pos2(left, y)],
                Stroke::new(1.5, scene.palette.critical),
            );
        }
        paint_bar(painter, scene.palette, left, scene.x_of(leg.to), y);
        previous_y = Some(y);
    }
}

/// A leg runs along the top of its track, or through its process's row if its track has none.
fn y_of_leg(scene: &Scene, leg: &Leg) -> Option<f32> {
    match scene.y_of_track(leg.track) {
        Some(track_y) => Some(track_y.min + 2.0),
        None => scene.y_of_stand_in(leg.track),
    }
}

fn paint_bar(painter: &Painter, palette: &Palette, left: f32, right: f32, y: f32) {
    let bar = Rect::from_x_y_ranges(left..=right.max(left + 1.0), y - 1.5..=y + 1.5);
    painter.rect_filled(bar.expand2(vec2(0.0, 1.0)), 0, palette.canvas);
    painter.rect_filled(bar, 0, palette.critical);
}
