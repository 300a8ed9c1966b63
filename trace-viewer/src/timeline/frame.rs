//! The parts of the timeline on the screen.

use egui::{Rangef, Rect};

/// The height of the ruler.
pub const RULER: f32 = 26.0;

#[derive(Clone, Copy)]
pub struct Frame {
    pub whole: Rect,
    /// All below the ruler.
    pub body: Rect,
    /// The body, without the names at its left.
    pub lanes: Rect,
    pub scroll: f32,
    /// The height of the pinned rows, which are at the top of the body.
    pub pinned: f32,
    pub pixels_per_point: f32,
}

impl Frame {
    pub fn new(whole: Rect, scroll: f32, pinned: f32, pixels_per_point: f32) -> Self {
        let body = whole.with_min_y(whole.top() + RULER).with_max_y(whole.bottom().max(whole.top() + RULER));
        let mut lanes = body.with_min_x(whole.left() + (whole.width() / 8.0).clamp(100.0, 190.0).round());
        lanes.max.x = lanes.max.x.max(lanes.min.x + 1.0);
        Self { whole, body, lanes, scroll, pinned, pixels_per_point }
    }

    /// The nearest edge of a pixel.
    pub fn snap(&self, points: f32) -> f32 {
        (points * self.pixels_per_point).round() / self.pixels_per_point
    }

    pub fn pixel(&self) -> f32 {
        1.0 / self.pixels_per_point
    }

    /// How many pixels wide the lanes are.
    pub fn columns(&self) -> u32 {
        (self.lanes.width() * self.pixels_per_point) as u32
    }

    /// Where a stretch of the rows is on the screen. Pinned rows are those above 0.
    pub fn y_of(&self, rows: Rangef) -> Rangef {
        let scroll = if rows.min < 0.0 { 0.0 } else { self.scroll };
        let top = self.snap(self.body.top() + self.pinned + (rows.min - scroll));
        Rangef::new(top, top + rows.span())
    }

    /// The part of the body in which a stretch of the rows may show.
    pub fn room_of(&self, rows: Rangef) -> Rect {
        let y = self.y_of(rows);
        let top = if rows.min < 0.0 { y.min } else { y.min.max(self.body.top() + self.pinned) };
        Rect::from_x_y_ranges(self.body.x_range(), top..=y.max).intersect(self.body)
    }

    /// The stretch of the rows that scroll which is in view.
    pub fn scrolled(&self) -> Rangef {
        Rangef::new(self.scroll, self.scroll + self.body.height() - self.pinned)
    }
}
