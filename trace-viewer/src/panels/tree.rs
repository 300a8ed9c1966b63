//! The table of call paths, with how the ranks differ on each.

use std::collections::HashMap;
use std::sync::Arc;

use egui::{Label, RichText, Role, Sense, Ui, Vec2, WidgetInfo, vec2};
use trace_analysis::units::{count, duration};
use trace_analysis::{Spread, Tree, TreeNode};
use trace_core::text::{brief, mix, stable_hash};
use trace_query::Outcome;

use super::table::{self, Contents, Heading, share_bar};
use super::{Action, is_new, swatch};
use crate::look::{arrow, region_color};

/// A path starts out open if one under it has this share of all the time.
const OPEN_FROM: f64 = 0.05;
/// An imbalance of this part is in the colour of warnings.
pub const UNEVEN: f64 = 0.2;
const DEEPEST_INDENT: usize = 24;

/// For each node, a hash of its path, which is the same in the tree of another range.
pub fn path_hashes(tree: &Tree) -> Vec<u64> {
    let mut hashes: Vec<u64> = Vec::with_capacity(tree.nodes.len());
    for node in &tree.nodes {
        let above = node.parent.and_then(|parent| hashes.get(parent)).copied().unwrap_or(0);
        hashes.push(mix(above) ^ stable_hash(node.frame.label().as_bytes()));
    }
    hashes
}

#[derive(Default)]
pub struct Table {
    pub is_bottom_up: bool,
    seen: Option<Arc<Outcome>>,
    hashes: Vec<u64>,
    /// The paths that the user has opened or closed.
    toggled: HashMap<u64, bool>,
    /// The nodes in view, each with whether it is open, if it has children.
    shown: Vec<(usize, Option<bool>)>,
    /// For each kind of region, the time of all.
    all_ns: [f64; 3],
}

impl Table {
    /// The time that a node is sorted by.
    fn main(&self, node: &TreeNode) -> Spread {
        if self.is_bottom_up { node.exclusive_ns } else { node.inclusive_ns }
    }

    fn share(&self, tree: &Tree, node: &TreeNode) -> f64 {
        let above =
            std::iter::successors(Some(node), |node| tree.nodes.get(node.parent?)).take(node.depth + 1);
        let kind = if self.is_bottom_up { above.last().unwrap_or(node) } else { node }.frame.kind;
        self.main(node).sum as f64 / self.all_ns[kind as usize].max(1.0)
    }

    fn arrange(&mut self, tree: &Tree) {
        self.shown.clear();
        let mut closed_at = usize::MAX;
        for (index, node) in tree.nodes.iter().enumerate() {
            if node.depth > closed_at {
                continue;
            }
            let heaviest = tree.nodes.get(index + 1).filter(|next| next.depth > node.depth);
            let is_open = heaviest.map(|child| {
                let toggled = self.toggled.get(&self.hashes[index]).copied();
                toggled.unwrap_or(!self.is_bottom_up && self.share(tree, child) >= OPEN_FROM)
            });
            closed_at = if is_open == Some(false) { node.depth } else { usize::MAX };
            self.shown.push((index, is_open));
        }
    }

    pub fn ui(
        &mut self,
        ui: &mut Ui,
        outcome: &Arc<Outcome>,
        tree: &Tree,
        lit: Option<&str>,
    ) -> Option<Action> {
        if is_new(&mut self.seen, outcome) {
            (self.hashes, self.all_ns) = (path_hashes(tree), [0.0; 3]);
            for node in tree.nodes.iter().filter(|node| !self.is_bottom_up || node.depth == 0) {
                self.all_ns[node.frame.kind as usize] += node.exclusive_ns.sum as f64;
            }
            self.arrange(tree);
        }
        let [first, second] =
            if self.is_bottom_up { ["Exclusive", "Inclusive"] } else { ["Inclusive", "Exclusive"] };
        let mut headings: Vec<Heading> = vec![("Call path", 0.0), (first, 124.0)];
        headings.extend(
            [("Imbalance", 70.0), ("Max (rank)", 104.0), ("Rank mean", 70.0)]
                .iter()
                .filter(|_| tree.ranks.len() > 1),
        );
        headings.extend([(second, 70.0), ("Calls", 96.0)]);
        let mut rows = Rows { table: self, tree, headings: &headings, toggled: None };
        let action = table::show(ui, &headings, None, lit, &mut rows).action;
        if let Some((index, is_open)) = rows.toggled {
            self.toggled.insert(self.hashes[index], is_open);
            self.arrange(tree);
            ui.ctx().request_repaint();
        }
        action
    }
}

struct Rows<'a> {
    table: &'a Table,
    tree: &'a Tree,
    headings: &'a [Heading],
    toggled: Option<(usize, bool)>,
}

impl Rows<'_> {
    fn name(&mut self, ui: &mut Ui, (index, is_open): (usize, Option<bool>)) {
        let node = &self.tree.nodes[index];
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.add_space(9.0 * node.depth.min(DEEPEST_INDENT) as f32);
        let (rect, response) = ui.allocate_exact_size(
            vec2(14.0, 18.0),
            if is_open.is_some() { Sense::click() } else { Sense::hover() },
        );
        let label = brief(&node.frame.label(), 400);
        if let Some(is_open) = is_open {
            response.widget_info(|| {
                WidgetInfo::labeled(Role::DisclosureTriangle, true, format!("Under {label}"))
            });
            ui.painter().add(arrow(
                rect.center(),
                if is_open { Vec2::DOWN } else { Vec2::RIGHT },
                ui.visuals().weak_text_color(),
            ));
            self.toggled = self.toggled.or(response.clicked().then_some((index, !is_open)));
        }
        swatch(ui, region_color(&node.frame.name, node.category));
        let unfinished = if node.unfinished > 0 {
            format!(" ({} unfinished)", count(node.unfinished))
        } else {
            String::new()
        };
        ui.add(Label::new(label + &unfinished).truncate());
    }
}

impl Contents for Rows<'_> {
    fn rows(&self) -> usize {
        self.table.shown.len()
    }

    fn region(&self, row: usize) -> &str {
        &self.tree.nodes[self.table.shown[row].0].frame.name
    }

    fn cell(&mut self, ui: &mut Ui, row: usize, column: usize) {
        let node = &self.tree.nodes[self.table.shown[row].0];
        let main = self.table.main(node);
        let text = match self.headings[column].0 {
            "Call path" => return self.name(ui, self.table.shown[row]),
            "Inclusive" => duration(node.inclusive_ns.sum),
            "Exclusive" => duration(node.exclusive_ns.sum),
            "Max (rank)" => format!("{} ({})", duration(main.max), main.max_rank),
            "Rank mean" => duration(main.mean.round() as u64),
            "Imbalance" => format!("+{:.0}%", 100.0 * main.imbalance()),
            _ => count(node.calls.sum),
        };
        let is_uneven = self.headings[column].0 == "Imbalance" && main.imbalance() >= UNEVEN;
        ui.label(if is_uneven {
            RichText::new(text).color(ui.visuals().warn_fg_color)
        } else {
            RichText::new(text)
        });
        if column == 1 {
            share_bar(ui, self.table.share(self.tree, node), region_color(&node.frame.name, node.category));
        }
    }
}
