//! An arrow between two instants, however far outside the screen they are.

use egui::{Color32, Painter, Pos2, Rangef, Rect, Shape, Stroke, pos2, vec2};
use trace_core::RunNs;

use crate::timeline::viewport::Viewport;
use crate::widgets::triangle;

/// An arrow is cut off this many points outside the plot.
const MARGIN: f32 = 20.0;

/// A time, and a height on the screen.
#[derive(Clone, Copy)]
pub struct ArrowEnd {
    pub time: RunNs,
    pub y: f32,
}

#[derive(Clone, Copy)]
pub struct Arrow {
    pub tail: ArrowEnd,
    pub head: ArrowEnd,
}

/// One coordinate of an arrow's way from its tail to its head. Floats of 32 bits would bend a very long arrow.
#[derive(Clone, Copy)]
struct Way {
    from: f64,
    to: f64,
}

impl Way {
    /// The coordinate at `part` of the way, from 0 to 1.
    fn at(self, part: f64) -> f32 {
        (self.from + part * (self.to - self.from)) as f32
    }

    /// The parts of the way at which it enters and leaves `range`.
    fn crossing(self, range: Rangef) -> (f64, f64) {
        let part_at = |edge: f32| (f64::from(edge) - self.from) / (self.to - self.from);
        let at_min = part_at(range.min);
        let at_max = part_at(range.max);
        (at_min.min(at_max), at_min.max(at_max))
    }
}

impl Arrow {
    /// Paints the part of the arrow that is near the screen. It passes behind `labels`.
    pub fn paint(self, painter: &Painter, viewport: &Viewport, labels: &[Rect], color: Color32) {
        let Some([tail, head]) = self.paint_shaft(painter, viewport, labels, color) else { return };
        let toward = (head - tail).normalized();
        let tip = head - 3.0 * toward;
        if !labels.iter().any(|label| label.expand(2.0).contains(tip)) {
            painter.add(triangle(tip, toward, color));
        }
    }

    /// Like [`Arrow::paint`], without the head. Returns where the painted part begins and ends, if there is one.
    pub fn paint_shaft(
        self,
        painter: &Painter,
        viewport: &Viewport,
        labels: &[Rect],
        color: Color32,
    ) -> Option<[Pos2; 2]> {
        let plot = viewport.geometry.plot;
        let x_of = |time| f64::from(plot.left()) + viewport.time.position_of(time) * f64::from(plot.width());
        let x = Way { from: x_of(self.tail.time), to: x_of(self.head.time) };
        let y = Way { from: self.tail.y.into(), to: self.head.y.into() };

        let near_screen = plot.expand(MARGIN);
        let (enters_x, leaves_x) = x.crossing(near_screen.x_range());
        let (enters_y, leaves_y) = y.crossing(near_screen.y_range());
        let enters = 0.0_f64.max(enters_x).max(enters_y);
        let leaves = 1.0_f64.min(leaves_x).min(leaves_y);
        let tail = pos2(x.at(enters), y.at(enters));
        let head = pos2(x.at(leaves), y.at(leaves));
        if enters >= leaves || tail == head {
            return None;
        }
        let toward = (head - tail).normalized();
        for [from, to] in uncovered_parts(tail, head - 4.0 * toward, labels) {
            painter.add(Shape::line_segment([from, to], Stroke::new(1.0, color)));
        }
        Some([tail, head])
    }
}

/// The parts of a line that are outside all of `labels`.
fn uncovered_parts(from: Pos2, to: Pos2, labels: &[Rect]) -> Vec<[Pos2; 2]> {
    let bounds = Rect::from_two_pos(from, to);
    let x = Way { from: from.x.into(), to: to.x.into() };
    let y = Way { from: from.y.into(), to: to.y.into() };
    let mut covered = Vec::new();
    for label in
        labels.iter().map(|label| label.expand2(vec2(2.0, 0.0))).filter(|label| label.intersects(bounds))
    {
        let (enters_x, leaves_x) = x.crossing(label.x_range());
        let (enters_y, leaves_y) = y.crossing(label.y_range());
        let enters = enters_x.max(enters_y);
        let leaves = leaves_x.min(leaves_y);
        if enters < leaves {
            covered.push((enters, leaves));
        }
    }
    covered.sort_by(|one, other| one.0.total_cmp(&other.0));
    covered.push((1.0, 1.0));

    let point_at = |part: f64| pos2(x.at(part), y.at(part));
    let mut parts = Vec::new();
    let mut reached = 0.0;
    for (enters, leaves) in covered {
        if enters.min(1.0) > reached {
            parts.push([point_at(reached), point_at(enters.min(1.0))]);
        }
        reached = leaves.max(reached);
    }
    parts
}
