//! The parts of the timeline on the screen.
//!
//! ```text
//!          | minimap |
//!          |  ruler   |  \
//!  | names |   plot   |  | whole; its part between the ruler and the footer is the body
//!  |      footer      |  /
//! ```
//!
//! Rows have coordinates of their own: 0 is the top of the first row that scrolls, and pinned rows are above that.

use egui::{Rangef, Rect};

pub const RULER_HEIGHT: f32 = 26.0;
/// The height of the strip under the rows, which has the legend and the notes.
pub const FOOTER_HEIGHT: f32 = 22.0;
/// The height of the strip above the ruler, which only a window has.
pub const MINIMAP_HEIGHT: f32 = 26.0;

#[derive(Clone, Copy)]
pub struct Geometry {
    /// The ruler, the body and the footer.
    pub whole: Rect,
    /// The rows.
    pub body: Rect,
    /// The body without the names at its left: where spans are painted.
    pub plot: Rect,
    /// How many points of the rows are scrolled off the top.
    pub scroll: f32,
    /// The height of the pinned rows, which are at the top of the body.
    pub pinned_height: f32,
    pub pixels_per_point: f32,
}

impl Geometry {
    pub fn new(whole: Rect, scroll: f32, pinned_height: f32, pixels_per_point: f32) -> Self {
        let body_top = whole.top() + RULER_HEIGHT;
        let body = whole.with_min_y(body_top).with_max_y((whole.bottom() - FOOTER_HEIGHT).max(body_top));
        let names_width = (whole.width() / 8.0).clamp(124.0, 190.0).round();
        let mut plot = body.with_min_x(whole.left() + names_width);
        plot.max.x = plot.max.x.max(plot.min.x + 1.0);
        Self { whole, body, plot, scroll, pinned_height, pixels_per_point }
    }

    /// The edge of a pixel that is nearest to a coordinate.
    pub fn snap(&self, points: f32) -> f32 {
        (points * self.pixels_per_point).round() / self.pixels_per_point
    }

    /// The size of a pixel, in points.
    pub fn pixel(&self) -> f32 {
        1.0 / self.pixels_per_point
    }

    /// How many pixels wide the plot is.
    pub fn columns(&self) -> u32 {
        (self.plot.width() * self.pixels_per_point) as u32
    }

    /// Where `x` is in the plot, from 0 at the left to 1 at the right.
    pub fn position_at(&self, x: f32) -> f64 {
        f64::from((x - self.plot.left()) / self.plot.width())
    }

    /// Where a stretch of the rows is on the screen.
    pub fn y_of(&self, rows: Rangef) -> Rangef {
        let is_pinned = rows.min < 0.0;
        let scroll = if is_pinned { 0.0 } else { self.scroll };
        let top = self.snap(self.body.top() + self.pinned_height + (rows.min - scroll));
        Rangef::new(top, top + rows.span())
    }

    /// The part of the body in which a stretch of the rows may show. Rows that scroll pass under the pinned ones.
    pub fn clip_of(&self, rows: Rangef) -> Rect {
        let y = self.y_of(rows);
        let is_pinned = rows.min < 0.0;
        let top = if is_pinned { y.min } else { y.min.max(self.body.top() + self.pinned_height) };
        Rect::from_x_y_ranges(self.body.x_range(), top..=y.max).intersect(self.body)
    }

    /// The stretch of the scrolling rows that is in view, in the rows' coordinates.
    pub fn scrolled(&self) -> Rangef {
        Rangef::new(self.scroll, self.scroll + self.body.height() - self.pinned_height)
    }

    /// The strip under the rows.
    pub fn footer(&self) -> Rect {
        self.whole.with_min_y(self.body.bottom())
    }

    /// The part of the minimap that shows the run, which is above the plot.
    pub fn minimap_strip(&self) -> Rect {
        let top = self.whole.top() - MINIMAP_HEIGHT;
        Rect::from_x_y_ranges(self.plot.x_range(), top + 3.0..=top + MINIMAP_HEIGHT - 3.0)
    }
}
