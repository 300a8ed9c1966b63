//! A tree as boxes, each as wide as its weight. It knows nothing of what the boxes stand for.

use std::iter::successors;

use egui::{Painter, Rangef, Rect, Role, Sense, Ui, WidgetInfo, vec2};

use crate::widgets::filling_scroll_area;

const LEVEL_HEIGHT: f32 = 19.0;
/// A narrower box is left out, with all that is under it.
const MIN_BOX_WIDTH: f32 = 2.0;

/// What the graph needs to know of one node.
pub struct FlameNode {
    pub parent: Option<usize>,
    /// No less than the sum of the children's weights. A node with none has no box.
    pub weight: f64,
    /// What tells the node's path from others, in this tree and in later ones.
    pub hash: u64,
}

/// A node, and where it goes.
struct FlameBox {
    node: usize,
    x: Rangef,
}

#[derive(Default)]
pub struct FlameGraph {
    nodes: Vec<FlameNode>,
    depths: Vec<usize>,
    /// The outermost nodes, the heaviest first.
    roots: Vec<usize>,
    /// For each node, its children, the heaviest first.
    children: Vec<Vec<usize>>,
    /// The hash of the path that fills the width.
    focus: Option<u64>,
}

impl FlameGraph {
    /// Replaces the tree. The path in focus stays, if the new tree has it.
    pub fn set_nodes(&mut self, mut nodes: Vec<FlameNode>) {
        self.roots.clear();
        self.depths.clear();
        self.children = vec![Vec::new(); nodes.len()];
        for (index, node) in nodes.iter_mut().enumerate() {
            // Parents come first, and seeing to that keeps a faulty answer from another machine from looping.
            node.parent = node.parent.filter(|&parent| parent < index);
            self.depths.push(node.parent.map_or(0, |parent| self.depths[parent] + 1));
            match node.parent {
                Some(parent) => self.children[parent].push(index),
                None => self.roots.push(index),
            }
        }
        for siblings in self.children.iter_mut().chain([&mut self.roots]) {
            siblings.sort_by(|&one, &other| nodes[other].weight.total_cmp(&nodes[one].weight));
        }
        self.nodes = nodes;
    }

    /// Adds the button that undoes the focus on a path, if there is any.
    pub fn options_ui(&mut self, ui: &mut Ui) {
        if self.focus.is_some() && ui.button("Whole graph").clicked() {
            self.focus = None;
        }
    }

    /// Draws the boxes with `paint`. A click on one has it fill the width, and its node is returned.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        paint: impl Fn(&Painter, usize, Rect),
        describe: impl Fn(usize) -> String,
    ) -> Option<usize> {
        let clicked =
            filling_scroll_area().id_salt("flame").show(ui, |ui| self.boxes_ui(ui, paint, describe)).inner?;
        self.focus = Some(self.nodes[clicked].hash);
        Some(clicked)
    }

    fn boxes_ui(
        &self,
        ui: &mut Ui,
        paint: impl Fn(&Painter, usize, Rect),
        describe: impl Fn(usize) -> String,
    ) -> Option<usize> {
        let graph_top = ui.cursor().top();
        let boxes = self.lay_out(ui.max_rect().x_range());
        let levels = boxes.iter().map(|placed| self.depths[placed.node] + 1).max().unwrap_or(0);
        ui.allocate_space(vec2(0.0, levels as f32 * LEVEL_HEIGHT));

        let mut clicked = None;
        for FlameBox { node, x } in boxes {
            let top = graph_top + self.depths[node] as f32 * LEVEL_HEIGHT;
            let rect = Rect::from_x_y_ranges(x.min..=x.max - 1.0, top..=top + LEVEL_HEIGHT - 1.0);
            if !ui.is_rect_visible(rect) {
                continue;
            }
            paint(ui.painter(), node, rect);
            let response = ui.interact(rect, ui.scope_id().with(node), Sense::click());
            response.widget_info(|| WidgetInfo::labeled(Role::Button, true, describe(node)));
            let response = response.on_hover_ui_at_pointer(|ui| {
                ui.label(describe(node));
            });
            if response.clicked() {
                clicked = Some(node);
            }
        }
        clicked
    }

    /// The boxes that are wide enough. The path in focus and its callers fill all of `x`.
    fn lay_out(&self, x: Rangef) -> Vec<FlameBox> {
        let focus = self.nodes.iter().position(|node| Some(node.hash) == self.focus);
        let focus_and_callers = successors(focus, |&index| self.nodes[index].parent);
        let mut boxes = Vec::from_iter(focus_and_callers.map(|node| FlameBox { node, x }));

        let full_weight = match focus {
            Some(focus) => self.nodes[focus].weight,
            None => self.roots.iter().map(|&root| self.nodes[root].weight).sum(),
        };
        let first_siblings = focus.map_or(&self.roots, |focus| &self.children[focus]);
        let mut pending = vec![(first_siblings, x.min)];
        while let Some((siblings, mut left)) = pending.pop() {
            for &node in siblings {
                let width = x.span() * (self.nodes[node].weight / full_weight.max(1.0)) as f32;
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
}
