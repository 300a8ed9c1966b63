//! A differential flame graph: each box is as wide as its time in both runs, and its colour tells the change.

use egui::{Color32, Painter, Rangef, Rect, RichText, Ui};
use trace_core::text::{brief, mix, stable_hash};
use trace_report::units::{duration, growth, signed};
use trace_source::request::DiffNode;

use crate::panels::flame_graph::{FlameGraph, FlameNode};
use crate::panels::panel::Action;
use crate::theme::{Palette, label_color_on};
use crate::widgets::{paint_fitted_text, paint_line, sampled_label, span_label, swatch};

/// Red and blue stay apart for those who confuse red and green.
const SLOWER: Color32 = Color32::from_rgb(0xe8, 0x4a, 0x3c);
const FASTER: Color32 = Color32::from_rgb(0x3b, 0x8e, 0xf0);

#[derive(Default)]
pub struct DiffFlame {
    graph: FlameGraph,
}

impl DiffFlame {
    pub fn prepare(&mut self, tree: &[DiffNode]) {
        let mut nodes: Vec<FlameNode> = Vec::new();
        for node in tree {
            let parent = node.parent.filter(|&parent| parent < nodes.len());
            let hash = mix(parent.map_or(0, |parent| nodes[parent].hash))
                ^ stable_hash(node.frame.label().as_bytes());
            nodes.push(FlameNode {
                parent,
                weight: node.inclusive_ns.map_or(0.0, |[before, after]| before + after),
                hash,
            });
        }
        // A node with no figures of its own is as wide as its children.
        let mut of_children = vec![0.0; nodes.len()];
        for (index, node) in nodes.iter_mut().enumerate().rev() {
            node.weight = node.weight.max(of_children[index]);
            if let Some(parent) = node.parent {
                of_children[parent] += node.weight;
            }
        }
        self.graph.set_nodes(nodes);
    }

    pub fn ui(&mut self, ui: &mut Ui, tree: &[DiffNode]) -> Option<Action> {
        let palette = Palette::of(ui.ctx().theme());
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 4.0;
            for (color, meaning) in
                [(SLOWER, "slower"), (FASTER, "faster"), (palette.line, "the same, or within chance")]
            {
                swatch(ui, color);
                ui.label(RichText::new(meaning).small());
                ui.add_space(8.0);
            }
            ui.label(RichText::new("A box is as wide as its time in both runs.").small().weak());
            self.graph.options_ui(ui);
        });
        let paint =
            |painter: &Painter, index: usize, rect: Rect| paint_box(painter, &tree[index], rect, palette);
        let clicked = self.graph.ui(ui, paint, |index| describe(&tree[index]))?;
        Some(Action::SelectRegion(tree[clicked].frame.name.clone()))
    }
}

/// A node's times before and after, if they differ by more than chance.
fn certain_change(node: &DiffNode) -> Option<[f64; 2]> {
    node.inclusive_ns.filter(|[before, after]| (after - before).abs() > node.error_ns.unwrap_or(0.0))
}

fn paint_box(painter: &Painter, node: &DiffNode, rect: Rect, palette: &Palette) {
    let change = certain_change(node);
    let fill = change.map_or(palette.line, |[before, after]| {
        // The scale ends where one time is twice the other.
        let strength = (2.0 * (after - before).abs() / before.max(after)).min(1.0).sqrt();
        palette.line.lerp_to_gamma(if after > before { SLOWER } else { FASTER }, strength as f32)
    });
    painter.rect_filled(rect, 2, fill);
    let color = label_color_on(fill);
    let room = rect.x_range().shrink(4.0);
    let galley = match node.error_ns {
        Some(_) => sampled_label(painter, "~", &node.frame.name, room.span(), 12.0, color),
        None => span_label(painter, &node.frame.name, room.span(), 12.0, color),
    };
    let Some(galley) = galley else { return };
    let end = paint_line(painter, galley, room.min, rect.center().y, color).right();
    if let Some([before, after]) = change.filter(|_| room.max - end > 64.0) {
        paint_fitted_text(
            painter,
            &growth(before, after),
            Rangef::new(end + 8.0, room.max),
            rect.center().y,
            11.0,
            color,
        );
    }
}

fn describe(node: &DiffNode) -> String {
    let name = brief(&node.frame.label(), 200);
    let Some([before, after]) = node.inclusive_ns else {
        return format!("{name}: a region, which the exact paths compare");
    };
    let mark = if node.error_ns.is_some() { "~" } else { "" };
    let [from, to] = [before, after].map(|ns| duration(ns.round() as u64));
    let error = node.error_ns.map_or(String::new(), |ns| format!(" ± {}", duration(ns.round() as u64)));
    format!("{name}: from {mark}{from} to {mark}{to}, {mark}{}{error}", signed(after - before))
}
