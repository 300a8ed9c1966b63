//! The key to the sampled rows, at the right of a heading.

use egui::{FontId, Painter, Rangef, Rect, pos2, vec2};

use crate::theme::STATE_NAMES;
use crate::timeline::scene::Scene;
use crate::widgets::fitted_italics;

const FONT_SIZE: f32 = 11.0;
const SWATCH_WIDTH: f32 = 10.0;
const GAP: f32 = 12.0;

/// Paints as much of the key as fits into `x`, from the right.
pub fn paint_legend(painter: &Painter, scene: &Scene, x: Rangef, middle: f32) {
    let palette = scene.palette;
    let names = STATE_NAMES
        .map(|name| painter.layout_no_wrap(name.into(), FontId::proportional(FONT_SIZE), palette.weak));
    let states_width: f32 = names.iter().map(|name| SWATCH_WIDTH + 4.0 + name.size().x + GAP).sum();
    let mut right = x.max;
    if states_width <= x.span() {
        for (name, color) in names.into_iter().zip(palette.states).rev() {
            let left = (right - name.size().x).round();
            painter.galley(pos2(left, middle - name.size().y / 2.0), name, palette.weak);
            let swatch = Rect::from_min_size(
                pos2(left - 4.0 - SWATCH_WIDTH, middle.round() - 3.0),
                vec2(SWATCH_WIDTH, 6.0),
            );
            painter.rect_filled(swatch, 0, color);
            right = swatch.left() - GAP;
        }
    }
    if let Some(galley) =
        fitted_italics(painter, "~ estimated from samples", right - x.min, FONT_SIZE, palette.weak)
        && !galley.elided
        && !scene.options.rows.no_stacks
    {
        painter.galley(
            pos2(right - galley.size().x - 4.0, middle - galley.size().y / 2.0),
            galley,
            palette.weak,
        );
    }
}
