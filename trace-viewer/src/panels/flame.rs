//! The call paths of the threads as boxes, each as wide as its time.

use egui::{Painter, Rangef, Rect, Ui};
use trace_analysis::{RegionKind, RoleGroup, Scope, TreeNode, View};
use trace_core::text::brief;
use trace_report::units::duration;
use trace_report::{tables, wording};
use trace_source::request::{self, CallPaths};

use super::call_paths::{describe_outside, has_enough_samples, is_notably_imbalanced, path_hashes};
use super::flame_graph::{FlameGraph, FlameNode};
use super::panel::{Action, Panel, PanelContext};
use crate::theme::{Palette, SampledColors, label_color_on, region_color};
use crate::timeline::Timeline;
use crate::widgets::{paint_fitted_text, paint_line, sampled_label, span_label};

#[derive(Default)]
pub struct FlamePanel {
    colors_by_imbalance: bool,
    /// The tree's nodes, and then one for the time outside recorded calls.
    graph: FlameGraph,
    /// For each node of the tree, its share of all the time.
    shares: Vec<f64>,
}

impl Panel for FlamePanel {
    type Request = request::Tree;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Tree> {
        Some(request::Tree { scope: scope.clone(), view: View::TopDown })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        ui.checkbox(&mut self.colors_by_imbalance, "Colour by imbalance")
            .on_hover_text("How far the slowest rank is above the mean. The scale ends at +100%");
        self.graph.options_ui(ui);
    }

    fn prepare(&mut self, _: &request::Tree, CallPaths { tree, outside_ns }: &CallPaths) {
        self.shares = tables::tree_shares(tree, View::TopDown);
        let mut nodes = Vec::new();
        for (node, hash) in tree.nodes.iter().zip(path_hashes(tree)) {
            let width_ns = if node.frame.kind == RegionKind::Host { node.width_ns } else { 0 };
            nodes.push(FlameNode { parent: node.parent, weight: width_ns as f64, hash });
        }
        nodes.push(FlameNode { parent: None, weight: *outside_ns as f64, hash: 0 });
        self.graph.set_nodes(nodes);
    }

    fn ui(&mut self, ui: &mut Ui, paths: &CallPaths, _: &PanelContext<request::Tree>) -> Option<Action> {
        let CallPaths { tree, outside_ns } = paths;
        let palette = Palette::of(ui.ctx().theme());
        let paint = |painter: &Painter, index: usize, rect: Rect| match tree.nodes.get(index) {
            Some(node) => paint_box(painter, palette, node, rect, self.colors_by_imbalance),
            None => {
                painter.rect_filled(rect, 2, palette.outside);
                let room = rect.x_range().shrink(4.0);
                paint_fitted_text(
                    painter,
                    RoleGroup::Outside.label(),
                    room,
                    rect.center().y,
                    12.0,
                    palette.text,
                );
            }
        };
        let description = |index: usize| match tree.nodes.get(index) {
            Some(node) => describe(node, self.shares[index], tree.ranks.len() > 1),
            None => describe_outside(*outside_ns),
        };
        let clicked = self.graph.ui(ui, paint, description)?;
        Some(Action::SelectRegion(tree.nodes.get(clicked)?.frame.name.clone()))
    }
}

fn paint_box(painter: &Painter, palette: &Palette, node: &TreeNode, rect: Rect, colors_by_imbalance: bool) {
    let time = tables::leading_time(node, View::TopDown);
    let imbalance = if has_enough_samples(node, View::TopDown) { time.imbalance() } else { 0.0 };
    let fill;
    if colors_by_imbalance {
        fill = palette.heat(imbalance as f32);
        painter.rect_filled(rect, 2, fill);
    } else if node.is_sampled {
        let colors = SampledColors::of(&node.frame.name, node.category, palette);
        fill = colors.fill;
        painter.rect_filled(rect, 0, fill);
        painter.rect_filled(rect.with_min_y(rect.bottom() - 1.0), 0, colors.edge);
    } else {
        fill = region_color(&node.frame.name, node.category);
        painter.rect_filled(rect, 2, fill);
    }

    let color = label_color_on(fill);
    let room = rect.x_range().shrink(4.0);
    let middle = rect.center().y;
    let galley = if node.is_sampled {
        sampled_label(painter, "~", &node.frame.name, room.span(), 12.0, color)
    } else {
        let with_caller = span_label(painter, &node.frame.label(), room.span(), 12.0, color);
        let has_whole_name =
            with_caller.as_ref().is_some_and(|galley| galley.text().contains(&node.frame.name));
        if has_whole_name {
            with_caller
        } else {
            span_label(painter, &node.frame.name, room.span(), 12.0, color)
        }
    };
    let Some(galley) = galley else { return };
    let name_end = paint_line(painter, galley, room.min, middle, color).right();
    if is_notably_imbalanced(node, View::TopDown) && room.max - name_end > 110.0 {
        let note = format!("{}+{:.0}% on rank {}", mark_of(node), 100.0 * imbalance, time.max_rank);
        paint_fitted_text(painter, &note, Rangef::new(name_end + 8.0, room.max), middle, 11.0, color);
    }
}

/// What stands before a figure of the node.
fn mark_of(node: &TreeNode) -> &'static str {
    if node.is_sampled { "~" } else { "" }
}

fn describe(node: &TreeNode, share: f64, has_several_ranks: bool) -> String {
    let time = tables::leading_time(node, View::TopDown);
    let name = brief(&node.frame.label(), 200);
    let mut text = format!("{name}: {}", wording::node_figures(node, share));
    if has_several_ranks && has_enough_samples(node, View::TopDown) {
        let mark = mark_of(node);
        let percent_over = 100.0 * time.imbalance();
        text += &format!(
            "; rank {} has {mark}{}, {mark}{percent_over:.0}% over the mean",
            time.max_rank,
            duration(time.max)
        );
    }
    text
}
