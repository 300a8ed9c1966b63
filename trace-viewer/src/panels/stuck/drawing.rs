//! A wait graph on the screen: its nodes in a row, and an arrow from each that waits to each that it waits for.

use egui::epaint::CubicBezierShape;
use egui::{
    Color32, CursorIcon, Painter, Pos2, Rect, Role, Sense, Stroke, StrokeKind, Ui, WidgetInfo, pos2, vec2,
};
use trace_core::text::brief;

use super::wait_graph::{Node, Part, WaitGraph};
use crate::panels::panel::Action;
use crate::theme::Palette;
use crate::widgets::{paint_line, span_label, triangle};

const NODE_HEIGHT: f32 = 44.0;
const MAX_NODE_WIDTH: f32 = 130.0;
const GAP: f32 = 26.0;

/// Draws the graph into all of `ui`. A click on a node shows only its ranks.
pub fn graph_ui(ui: &Ui, graph: &WaitGraph) -> Option<Action> {
    let palette = Palette::of(ui.ctx().theme());
    let room = ui.max_rect();
    let painter = ui.painter_at(room);
    let pitch = ((room.width() + GAP - 4.0) / graph.nodes.len() as f32).min(MAX_NODE_WIDTH + 2.0 * GAP);
    let size = vec2((pitch - GAP).clamp(1.0, MAX_NODE_WIDTH), NODE_HEIGHT);
    let rect_of = |index: usize| {
        Rect::from_min_size(
            pos2(room.left() + 2.0 + index as f32 * pitch, room.center().y - NODE_HEIGHT / 2.0),
            size,
        )
    };
    let most_rise = ((room.height() - NODE_HEIGHT) / 2.0 - 2.0).max(8.0);
    for &(from, to) in &graph.edges {
        let is_in_cycle = [from, to].iter().all(|&end| graph.nodes[end].part == Part::InCycle);
        let color = if is_in_cycle { palette.bad } else { palette.weak };
        let rise = (12.0 + 8.0 * from.abs_diff(to) as f32).min(most_rise);
        paint_arrow(&painter, curve_between(rect_of(from), rect_of(to), to == from + 1, rise), color);
    }

    let mut action = None;
    for (index, node) in graph.nodes.iter().enumerate() {
        paint_node(&painter, node, rect_of(index), palette);
        let awaited = graph.edges.iter().filter(|&&(from, _)| from == index);
        let awaited = Vec::from_iter(awaited.map(|&(_, to)| graph.nodes[to].title.as_str()));
        let text = match node.part {
            Part::Cause => format!("Waited for: {}", node.title),
            _ => format!("Waiting in {}: {}, for {}", node.call, node.title, awaited.join(" and ")),
        };
        let text = brief(&text, 600);
        let response = ui.interact(rect_of(index), ui.scope_id().with(index), Sense::click());
        response.widget_info(|| WidgetInfo::labeled(Role::Button, true, &text));
        if response.on_hover_cursor(CursorIcon::PointingHand).on_hover_text(text).clicked() {
            action = Some(Action::ShowRanks(node.ranks.clone()));
        }
    }
    action
}

/// The control points of an arrow. One to the next node is straight, other ones to the right pass above the row, and those to
/// the left pass under it.
fn curve_between(from: Rect, to: Rect, is_to_next: bool, rise: f32) -> [Pos2; 4] {
    if is_to_next {
        let [tail, head] = [from.right_center(), to.left_center()];
        return [tail, tail.lerp(head, 0.3), tail.lerp(head, 0.7), head];
    }
    // A cubic curve reaches three quarters of the way to its control points.
    let reach = vec2(0.0, rise / 0.75);
    let aside = vec2(from.width() / 6.0, 0.0);
    if to.left() >= from.left() {
        let [tail, head] = [from.center_top() + aside, to.center_top() - aside];
        [tail, tail.lerp(head, 0.2) - reach, tail.lerp(head, 0.8) - reach, head]
    } else {
        let [tail, head] = [from.center_bottom() - aside, to.center_bottom() + aside];
        [tail, tail.lerp(head, 0.2) + reach, tail.lerp(head, 0.8) + reach, head]
    }
}

fn paint_arrow(painter: &Painter, points: [Pos2; 4], color: Color32) {
    painter.add(CubicBezierShape::from_points_stroke(
        points,
        false,
        Color32::TRANSPARENT,
        Stroke::new(1.5, color),
    ));
    let [.., before_head, head] = points;
    let toward = (head - before_head).normalized();
    painter.add(triangle(head - 4.0 * toward, 1.4 * toward, color));
}

fn paint_node(painter: &Painter, node: &Node, rect: Rect, palette: &Palette) {
    let (border, second_line) = match node.part {
        Part::InCycle => (palette.bad, node.call.as_str()),
        Part::Waiting => (palette.line, node.call.as_str()),
        Part::Cause => (palette.warning, "is waited for"),
    };
    painter.rect(rect, 6, palette.raised, (1.5, border), StrokeKind::Inside);
    for (text, size, color, offset) in
        [(node.title.as_str(), 13.0, palette.text, -8.0), (second_line, 11.5, palette.weak, 9.0)]
    {
        if let Some(galley) = span_label(painter, text, rect.width() - 8.0, size, color) {
            let left = (rect.center().x - galley.size().x / 2.0).round();
            paint_line(painter, galley, left, rect.center().y + offset, color);
        }
    }
}
