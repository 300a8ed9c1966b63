//! The table of call paths, with how the ranks differ on each.

use std::collections::HashMap;

use egui::{Label, RichText, Role, Sense, Ui, Vec2, WidgetInfo, vec2};
use trace_analysis::{Scope, Tree, View};
use trace_core::text::brief;
use trace_report::units::count;
use trace_report::{tables, wording};
use trace_source::request::{self, CallPaths};

use super::call_paths::{describe_outside, has_enough_samples, is_notably_imbalanced, path_hashes};
use super::panel::{Action, Panel, PanelContext};
use super::table::{RowStyle, ShareBar, ShownColumn, TableView};
use crate::theme::{Palette, SampledColors, region_color};
use crate::timeline::Timeline;
use crate::widgets::{sampled_swatch, swatch, triangle};

/// How many levels of callers the tree has from the bottom up.
const CALLER_LEVELS: usize = 6;
/// From the top down, a path starts out expanded if one under it has this share of all the time.
const MIN_SHARE_TO_EXPAND: f64 = 0.05;
/// Names are indented by no more levels than this.
const MAX_INDENT: usize = 24;
/// Sampled paths are deep, and their names are long.
const SAMPLED_NAMES_WIDTH: f32 = 420.0;

#[derive(Default)]
pub struct TreePanel {
    is_bottom_up: bool,
    /// Whether a path is expanded, by its hash, for those that the user has expanded or collapsed.
    user_choices: HashMap<u64, bool>,
    /// For each node, the hash of its path.
    hashes: Vec<u64>,
    /// For each node, its share of all the time.
    shares: Vec<f64>,
    /// The nodes that are not under a collapsed one.
    rows: Vec<usize>,
}

impl Panel for TreePanel {
    type Request = request::Tree;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Tree> {
        let view = if self.is_bottom_up { View::BottomUp { levels: CALLER_LEVELS } } else { View::TopDown };
        Some(request::Tree { scope: scope.clone(), view })
    }

    fn can_stand_in(earlier: &request::Tree, wanted: &request::Tree) -> bool {
        earlier.view == wanted.view
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        ui.checkbox(&mut self.is_bottom_up, "From the bottom up");
    }

    fn prepare(&mut self, request: &request::Tree, CallPaths { tree, .. }: &CallPaths) {
        self.hashes = path_hashes(tree);
        self.shares = tables::tree_shares(tree, request.view);
        self.rows = self.visible_nodes(tree, request.view);
    }

    fn ui(
        &mut self,
        ui: &mut Ui,
        paths: &CallPaths,
        context: &PanelContext<request::Tree>,
    ) -> Option<Action> {
        let CallPaths { tree, outside_ns } = paths;
        if *outside_ns > 0 {
            ui.horizontal(|ui| {
                swatch(ui, Palette::of(ui.ctx().theme()).outside);
                ui.label(describe_outside(*outside_ns));
                ui.weak("The shares below are of the time in calls.");
            });
        }
        let view = context.request.view;
        let mut style = NodeRows { panel: self, tree, view, toggled: None };
        let response = TableView::new(&tables::tree_nodes(tree, view), &columns(tree, view))
            .rows(&self.rows)
            .selected_region(context.selected_region)
            .show(ui, &mut style);
        if let Some(node) = style.toggled {
            let was_expanded = self.is_expanded(tree, view, node) == Some(true);
            self.user_choices.insert(self.hashes[node], !was_expanded);
            self.rows = self.visible_nodes(tree, view);
            ui.ctx().request_repaint();
        }
        response.action
    }
}

impl TreePanel {
    /// Whether a node's children are shown. `None` if it has none.
    fn is_expanded(&self, tree: &Tree, view: View, index: usize) -> Option<bool> {
        // Each node is followed by its children, the heaviest first.
        let heaviest_child = index + 1;
        if tree.nodes.get(heaviest_child)?.depth <= tree.nodes[index].depth {
            return None;
        }
        // A sampled frame's share leaves out the exact calls under it, which may be all its time.
        let exact_beneath_ns = tree.nodes[heaviest_child].exact_beneath_ns as f64;
        let exact_share =
            tree.sampling.map_or(0.0, |sampling| exact_beneath_ns / sampling.thread_ns.max(1) as f64);
        let by_default =
            view == View::TopDown && self.shares[heaviest_child].max(exact_share) >= MIN_SHARE_TO_EXPAND;
        Some(self.user_choices.get(&self.hashes[index]).copied().unwrap_or(by_default))
    }

    fn visible_nodes(&self, tree: &Tree, view: View) -> Vec<usize> {
        let mut visible = Vec::new();
        let mut max_depth = usize::MAX;
        for (index, node) in tree.nodes.iter().enumerate() {
            if node.depth > max_depth {
                continue;
            }
            let is_collapsed = self.is_expanded(tree, view, index) == Some(false);
            max_depth = if is_collapsed { node.depth } else { usize::MAX };
            visible.push(index);
        }
        visible
    }
}

/// The time that the view is sorted by comes first, with how the ranks differ in it.
fn columns(tree: &Tree, view: View) -> Vec<ShownColumn> {
    let (leading_time, other_time) = match view {
        View::TopDown => ("shown_inclusive", "shown_exclusive"),
        View::BottomUp { .. } => ("shown_exclusive", "shown_inclusive"),
    };
    let mut names = ShownColumn::names("path", "Call path");
    if tree.sampling.is_some() {
        names = names.at_least(SAMPLED_NAMES_WIDTH);
    }
    let mut columns = vec![names, ShownColumn::figures(leading_time, 124.0)];
    if tree.ranks.len() > 1 {
        columns.extend([
            ShownColumn::figures("imbalance", 70.0),
            ShownColumn::figures("rank_max", 104.0),
            ShownColumn::figures("rank_mean", 70.0),
        ]);
    }
    columns.extend([ShownColumn::figures(other_time, 70.0), ShownColumn::figures("shown_calls", 96.0)]);
    columns
}

struct NodeRows<'a> {
    panel: &'a TreePanel,
    tree: &'a Tree,
    view: View,
    /// The node whose triangle was clicked in this frame.
    toggled: Option<usize>,
}

impl RowStyle for NodeRows<'_> {
    fn region(&self, row: usize) -> Option<&str> {
        Some(&self.tree.nodes[row].frame.name)
    }

    fn name_ui(&mut self, ui: &mut Ui, row: usize, _: &dyn Fn() -> String) {
        let node = &self.tree.nodes[row];
        let mut label = brief(&node.frame.label(), 400);
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.add_space(9.0 * node.depth.min(MAX_INDENT) as f32);
        if triangle_ui(ui, self.panel.is_expanded(self.tree, self.view, row), &label) {
            self.toggled = Some(row);
        }
        if node.is_sampled {
            sampled_swatch(
                ui,
                SampledColors::of(&node.frame.name, node.category, Palette::of(ui.ctx().theme())),
            );
            ui.add(Label::new(RichText::new(wording::short_function_name(&label)).italics()).truncate());
            return;
        }
        swatch(ui, region_color(&node.frame.name, node.category));
        if node.unfinished > 0 {
            label += &format!(" ({} unfinished)", count(node.unfinished));
        }
        ui.add(Label::new(label).truncate());
    }

    fn share_bar(&self, row: usize) -> Option<ShareBar> {
        let node = &self.tree.nodes[row];
        let color = region_color(&node.frame.name, node.category);
        let bar = ShareBar { share: self.panel.shares[row], color, is_estimate: node.is_sampled };
        has_enough_samples(node, self.view).then_some(bar)
    }

    fn is_warning(&self, row: usize, key: &str) -> bool {
        key == "imbalance" && is_notably_imbalanced(&self.tree.nodes[row], self.view)
    }
}

/// The triangle before a name, or as much blank space if the node has no children. Returns whether it was clicked.
fn triangle_ui(ui: &mut Ui, is_expanded: Option<bool>, label: &str) -> bool {
    let sense = if is_expanded.is_some() { Sense::click() } else { Sense::hover() };
    let (rect, response) = ui.allocate_exact_size(vec2(14.0, 18.0), sense);
    let Some(is_expanded) = is_expanded else { return false };
    response.widget_info(|| WidgetInfo::labeled(Role::DisclosureTriangle, true, format!("Under {label}")));
    let toward = if is_expanded { Vec2::DOWN } else { Vec2::RIGHT };
    ui.painter().add(triangle(rect.center(), toward, ui.visuals().weak_text_color()));
    response.clicked()
}
