//! The call paths of the threads as boxes, each as wide as its time.

use std::iter::successors;

use egui::{Color32, Painter, Rangef, Rect, Role, Sense, Ui, WidgetInfo, vec2};
use trace_analysis::{RegionKind, Scope, Tree, TreeNode, View};
use trace_core::text::brief;
use trace_report::units::duration;
use trace_report::{tables, wording};
use trace_source::request;

use super::call_paths::{has_enough_samples, is_notably_imbalanced, path_hashes};
use super::panel::{Action, Panel, PanelContext};
use crate::theme::{LABEL, Palette, SampledColors, region_color};
use crate::timeline::Timeline;
use crate::widgets::{filling_scroll_area, paint_fitted_text, sampled_label};

const LEVEL_HEIGHT: f32 = 19.0;
/// A narrower box is left out, with all that is under it.
const MIN_BOX_WIDTH: f32 = 2.0;

/// A node, and where it goes.
struct FlameBox {
    node: usize,
    x: Rangef,
}

#[derive(Default)]
pub struct FlamePanel {
    colors_by_imbalance: bool,
    /// The hash of the path that fills the width.
    focus: Option<u64>,
    /// For each node, the hash of its path.
    hashes: Vec<u64>,
    /// The outermost nodes on threads, the heaviest first.
    roots: Vec<usize>,
    /// For each node, its children on threads, the heaviest first.
    children: Vec<Vec<usize>>,
    /// The time of all the roots.
    total_ns: f64,
    /// For each node, its share of all the time.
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
        if self.focus.is_some() && ui.button("Whole graph").clicked() {
            self.focus = None;
        }
    }

    fn prepare(&mut self, _: &request::Tree, tree: &Tree) {
        self.hashes = path_hashes(tree);
        self.shares = tables::tree_shares(tree, View::TopDown);
        self.roots.clear();
        self.children = vec![Vec::new(); tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate() {
            if node.frame.kind != RegionKind::Host {
                continue;
            }
            match parent_of(tree, index) {
                Some(parent) => self.children[parent].push(index),
                None => self.roots.push(index),
            }
        }
        self.total_ns = self.roots.iter().map(|&root| width_ns(tree, root)).sum();
    }

    fn ui(&mut self, ui: &mut Ui, tree: &Tree, _: &PanelContext<request::Tree>) -> Option<Action> {
        let clicked = filling_scroll_area().id_salt("flame").show(ui, |ui| self.graph_ui(ui, tree)).inner?;
        self.focus = Some(self.hashes[clicked]);
        Some(Action::SelectRegion(tree.nodes[clicked].frame.name.clone()))
    }
}

impl FlamePanel {
    /// Draws the boxes. Returns the node that was clicked, if any.
    fn graph_ui(&self, ui: &mut Ui, tree: &Tree) -> Option<usize> {
        let palette = Palette::of(ui.ctx().theme());
        let graph_top = ui.cursor().top();
        let boxes = self.lay_out(tree, ui.max_rect().x_range());
        let levels = boxes.iter().map(|placed| tree.nodes[placed.node].depth + 1).max().unwrap_or(0);
        ui.allocate_space(vec2(0.0, levels as f32 * LEVEL_HEIGHT));

        let mut clicked = None;
        for FlameBox { node: index, x } in boxes {
            let node = &tree.nodes[index];
            let top = graph_top + node.depth as f32 * LEVEL_HEIGHT;
            let rect = Rect::from_x_y_ranges(x.min..=x.max - 1.0, top..=top + LEVEL_HEIGHT - 1.0);
            if !ui.is_rect_visible(rect) {
                continue;
            }
            self.paint_box(ui.painter(), palette, node, rect);

            let description = || describe(node, self.shares[index], tree.ranks.len() > 1);
            let response = ui.interact(rect, ui.scope_id().with(index), Sense::click());
            response.widget_info(|| WidgetInfo::labeled(Role::Button, true, description()));
            let response = response.on_hover_ui_at_pointer(|ui| {
                ui.label(description());
            });
            if response.clicked() {
                clicked = Some(index);
            }
        }
        clicked
    }

    /// The boxes that are wide enough. The path in focus and its callers fill all of `x`.
    fn lay_out(&self, tree: &Tree, x: Rangef) -> Vec<FlameBox> {
        let focus = self.hashes.iter().position(|&hash| Some(hash) == self.focus);
        let focus_and_callers = successors(focus, |&index| parent_of(tree, index));
        let mut boxes = Vec::from_iter(focus_and_callers.map(|node| FlameBox { node, x }));

        let full_width_ns = focus.map_or(self.total_ns, |focus| width_ns(tree, focus)).max(1.0);
        let first_siblings = focus.map_or(&self.roots, |focus| &self.children[focus]);
        let mut pending = vec![(first_siblings, x.min)];
        while let Some((siblings, mut left)) = pending.pop() {
            for &node in siblings {
                let width = x.span() * (width_ns(tree, node) / full_width_ns) as f32;
                if width < MIN_BOX_WIDTH {
                    break;
                }
                boxes.push(FlameBox { node, x: Rangef::new(left, left + width) });
                pending.push((&self.children[node], left));
                left += width;
            }
        }
        boxes
    }

    fn paint_box(&self, painter: &Painter, palette: &Palette, node: &TreeNode, rect: Rect) {
        let time = tables::leading_time(node, View::TopDown);
        let imbalance = if has_enough_samples(node, View::TopDown) { time.imbalance() } else { 0.0 };
        let fill;
        if self.colors_by_imbalance {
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

        let text_color = if fill.intensity() > 0.45 { LABEL } else { Color32::WHITE };
        let room = rect.x_range().shrink(4.0);
        let middle = rect.center().y;
        let name_end;
        if node.is_sampled {
            let Some(galley) = sampled_label(painter, "~", &node.frame.name, room.span(), 12.0, text_color)
            else {
                return;
            };
            name_end = room.min + galley.size().x;
            painter.galley(egui::pos2(room.min, middle - galley.size().y / 2.0), galley, text_color);
        } else {
            name_end = paint_fitted_text(painter, &node.frame.label(), room, middle, 12.0, text_color);
        }
        if is_notably_imbalanced(node, View::TopDown) && room.max - name_end > 110.0 {
            let note = format!("{}+{:.0}% on rank {}", mark_of(node), 100.0 * imbalance, time.max_rank);
            paint_fitted_text(
                painter,
                &note,
                Rangef::new(name_end + 8.0, room.max),
                middle,
                11.0,
                text_color,
            );
        }
    }
}

/// A node's parent. Parents come first, and checking that keeps a faulty answer from another machine from looping.
fn parent_of(tree: &Tree, index: usize) -> Option<usize> {
    tree.nodes[index].parent.filter(|&parent| parent < index)
}

fn width_ns(tree: &Tree, index: usize) -> f64 {
    tree.nodes[index].width_ns as f64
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
