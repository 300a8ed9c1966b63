//! The call paths of the threads as boxes, each as wide as its time.

use std::sync::Arc;

use egui::{Rangef, Rect, Role, ScrollArea, Sense, Ui, WidgetInfo, vec2};
use trace_analysis::units::{count, duration, percent};
use trace_analysis::{RegionKind, Tree, TreeNode};
use trace_core::text::brief;
use trace_query::Outcome;

use super::tree::{UNEVEN, path_hashes};
use super::{Action, is_new};
use crate::look::{LABEL, Palette, region_color};
use crate::timeline::fitted;

const ROW: f32 = 19.0;
/// A narrower box is left out, with all that is under it.
const NARROWEST: f32 = 2.0;

#[derive(Default)]
pub struct Graph {
    seen: Option<Arc<Outcome>>,
    hashes: Vec<u64>,
    /// For each node and then for the whole, its children on threads.
    families: Vec<Vec<usize>>,
    /// The hash of the path that fills the width.
    focus: Option<u64>,
    shows_imbalance: bool,
}

fn describe(node: &TreeNode, all_ns: f64, has_ranks: bool) -> String {
    let time = node.inclusive_ns;
    let share = percent(time.sum as f64 / all_ns.max(1.0));
    let mut text = format!(
        "{}: {} ({share}), {} calls",
        brief(&node.frame.label(), 200),
        duration(time.sum),
        count(node.calls.sum)
    );
    if has_ranks {
        let over = 100.0 * time.imbalance();
        text += &format!("; rank {} has {}, {over:.0}% over the mean", time.max_rank, duration(time.max));
    }
    text
}

impl Graph {
    pub fn options(&mut self, ui: &mut Ui) {
        ui.checkbox(&mut self.shows_imbalance, "Colour by imbalance")
            .on_hover_text("How far the slowest rank is above the mean. The scale ends at +100%");
        self.focus.take_if(|_| ui.button("Whole graph").clicked());
    }

    /// The boxes that are wide enough, each with its node and its stretch of `x`.
    fn boxes(&self, tree: &Tree, x: Rangef) -> Vec<(usize, Rangef)> {
        let (whole, ns) = (tree.nodes.len(), |index: usize| tree.nodes[index].inclusive_ns.sum as f64);
        let focus = self.hashes.iter().position(|&hash| Some(hash) == self.focus);
        let above =
            std::iter::successors(focus, |&index| tree.nodes[index].parent.filter(|&parent| parent < index));
        let mut boxes = Vec::from_iter(above.map(|index| (index, x)));
        let all_ns = focus.map_or_else(|| self.families[whole].iter().copied().map(ns).sum(), ns);
        let mut walk = vec![(focus.unwrap_or(whole), x.min)];
        while let Some((parent, mut left)) = walk.pop() {
            for &child in &self.families[parent] {
                let width = x.span() * (ns(child) / all_ns.max(1.0)) as f32;
                if width < NARROWEST {
                    break;
                }
                boxes.push((child, Rangef::new(left, left + width)));
                walk.push((child, left));
                left += width;
            }
        }
        boxes
    }

    pub fn ui(&mut self, ui: &mut Ui, outcome: &Arc<Outcome>, tree: &Tree) -> Option<Action> {
        if is_new(&mut self.seen, outcome) {
            (self.hashes, self.families) = (path_hashes(tree), vec![Vec::new(); tree.nodes.len() + 1]);
            for (index, node) in
                tree.nodes.iter().enumerate().filter(|(_, node)| node.frame.kind == RegionKind::Host)
            {
                self.families[node.parent.filter(|&parent| parent < index).unwrap_or(tree.nodes.len())]
                    .push(index);
            }
        }
        let tops =
            self.families[tree.nodes.len()].iter().map(|&index| tree.nodes[index].inclusive_ns.sum as f64);
        let (all_ns, palette, mut action) = (tops.sum::<f64>(), Palette::of(ui.ctx().theme()), None);
        ScrollArea::vertical().id_salt("flame").auto_shrink(false).min_scrolled_height(0.0).show(ui, |ui| {
            let (top, boxes) = (ui.cursor().top(), self.boxes(tree, ui.max_rect().x_range()));
            let depth = boxes.iter().map(|&(index, _)| tree.nodes[index].depth + 1).max().unwrap_or(0);
            ui.allocate_space(vec2(0.0, depth as f32 * ROW));
            for (index, x) in boxes {
                let (node, y) = (&tree.nodes[index], top + tree.nodes[index].depth as f32 * ROW);
                let rect = Rect::from_x_y_ranges(x.min..=x.max - 1.0, y..=y + ROW - 1.0);
                if !ui.is_rect_visible(rect) {
                    continue;
                }
                let imbalance = node.inclusive_ns.imbalance();
                let fill = match self.shows_imbalance {
                    true => palette.heat(imbalance as f32),
                    false => region_color(&node.frame.name, node.category),
                };
                let color = if fill.intensity() > 0.45 { LABEL } else { egui::Color32::WHITE };
                ui.painter().rect_filled(rect, 2, fill);
                let room = rect.x_range().shrink(4.0);
                let end = fitted(ui.painter(), &node.frame.label(), room, rect.center().y, 12.0, color);
                if imbalance >= UNEVEN && room.max - end > 110.0 {
                    let note = format!("+{:.0}% on rank {}", 100.0 * imbalance, node.inclusive_ns.max_rank);
                    fitted(
                        ui.painter(),
                        &note,
                        Rangef::new(end + 8.0, room.max),
                        rect.center().y,
                        11.0,
                        color,
                    );
                }
                let (response, about) =
                    (ui.interact(rect, ui.scope_id().with(index), Sense::click()), || {
                        describe(node, all_ns, tree.ranks.len() > 1)
                    });
                response.widget_info(|| WidgetInfo::labeled(Role::Button, true, about()));
                if response.on_hover_ui_at_pointer(|ui| drop(ui.label(about()))).clicked() {
                    (self.focus, action) =
                        (Some(self.hashes[index]), Some(Action::Pick(node.frame.name.clone())));
                }
            }
        });
        action
    }
}
