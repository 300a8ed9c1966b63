//! The ruler, and the grid under it.

use egui::{Color32, FontId, Painter, Rangef, Rect, pos2};
use trace_report::units::exact;

use super::ticks::{Tick, Ticks};
use crate::timeline::scene::Scene;
use crate::timeline::viewport::Geometry;
use crate::widgets::paint_fitted_text;

const MAJOR_TICK_HEIGHT: f32 = 18.0;
const MINOR_TICK_HEIGHT: f32 = 5.0;

pub fn paint_ruler(painter: &Painter, scene: &Scene) {
    let geometry = scene.geometry();
    let Geometry { whole, plot, .. } = *geometry;
    let palette = scene.palette;
    let bottom = geometry.body.top();
    let middle = (whole.top() + bottom) / 2.0;
    let ticks = Ticks::new(&scene.viewport.time, plot.width());
    if ticks.base > 0 {
        let x = Rangef::new(whole.left() + 10.0, plot.left());
        paint_fitted_text(painter, &exact(ticks.base as u64), x, middle, 12.0, palette.text);
    }
    paint_vertical_line(
        painter,
        geometry,
        plot.left() - geometry.pixel(),
        Rangef::new(whole.top(), plot.bottom()),
        palette.line,
    );
    let bottom_edge = Rect::from_x_y_ranges(whole.x_range(), bottom - geometry.pixel()..=bottom);
    painter.rect_filled(bottom_edge, 0, palette.line);

    let painter = painter.with_clip_rect(whole.with_min_x(plot.left()));
    let minor_y = Rangef::new(bottom - MINOR_TICK_HEIGHT, bottom);
    let major_y = Rangef::new(bottom - MAJOR_TICK_HEIGHT, bottom);
    let grid_y = geometry.body.y_range();
    let subdivisions = ticks.subdivisions();
    for Tick { time, label } in ticks.labelled {
        for part in 1..subdivisions {
            let minor_time = time.saturating_add(ticks.step / subdivisions * part);
            paint_vertical_line(&painter, geometry, scene.x_of(minor_time), minor_y, palette.line);
        }
        let x = scene.x_of(time);
        paint_vertical_line(&painter, geometry, x, major_y, palette.weak.gamma_multiply(0.6));
        paint_vertical_line(&painter, geometry, x, grid_y, palette.grid);

        // Part of a number would be a wrong number, so a label shows whole or not at all.
        let galley = painter.layout_no_wrap(label, FontId::proportional(11.5), palette.weak);
        let left = x + 5.0;
        if left >= plot.left() && left + galley.size().x <= plot.right() {
            painter.galley(pos2(left, middle - galley.size().y / 2.0 - 1.0), galley, palette.weak);
        }
    }
}

/// Paints a line that is exactly one pixel wide.
fn paint_vertical_line(painter: &Painter, geometry: &Geometry, x: f32, y: Rangef, color: Color32) {
    let left = geometry.snap(x);
    painter.rect_filled(Rect::from_x_y_ranges(left..=left + geometry.pixel(), y), 0, color);
}
