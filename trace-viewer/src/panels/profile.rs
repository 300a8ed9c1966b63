//! The table of time per region.

use std::cmp::Ordering;

use egui::{Align, Button, Label, Layout, RichText, TextEdit, Ui, vec2};
use egui_extras::TableBuilder;
use trace_analysis::RegionProfile;
use trace_analysis::units::{count, duration};
use trace_core::text::brief;

use super::swatch;
use crate::look::{arrow, region_color};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Region,
    Exclusive,
    Inclusive,
    Calls,
    Mean,
    Min,
    Max,
}

const NAME_WIDTH: f32 = 80.0;
const SHARE_WIDTH: f32 = 124.0;
const FIGURE_WIDTH: f32 = 82.0;

const COLUMNS: [(Column, &str); 7] = [
    (Column::Region, "Region"),
    (Column::Exclusive, "Exclusive"),
    (Column::Inclusive, "Inclusive"),
    (Column::Calls, "Calls"),
    (Column::Mean, "Mean"),
    (Column::Min, "Min"),
    (Column::Max, "Max"),
];

impl Column {
    fn figure(self, region: &RegionProfile) -> Option<u64> {
        let if_called = |ns| region.mean_ns().map(|_| ns);
        match self {
            Self::Region => None,
            Self::Exclusive => Some(region.exclusive_ns),
            Self::Inclusive => Some(region.inclusive_ns),
            Self::Calls => Some(region.calls),
            Self::Mean => region.mean_ns(),
            Self::Min => if_called(region.min_ns),
            Self::Max => if_called(region.max_ns),
        }
    }

    /// Figures from the largest, and names from A.
    fn order(self, a: &RegionProfile, b: &RegionProfile) -> Ordering {
        self.figure(b).cmp(&self.figure(a)).then_with(|| a.name.cmp(&b.name))
    }
}

pub struct ProfileTable {
    regions: Vec<RegionProfile>,
    all_ns: f64,
    sort: Column,
    reversed: bool,
    filter: String,
    /// The indexes of the regions that pass the filter, in order.
    shown: Vec<usize>,
}

impl ProfileTable {
    pub fn new(regions: Vec<RegionProfile>) -> Self {
        let all_ns = regions.iter().map(|region| region.exclusive_ns as f64).sum();
        let mut table = Self {
            regions,
            all_ns,
            sort: Column::Exclusive,
            reversed: false,
            filter: String::new(),
            shown: Vec::new(),
        };
        table.arrange();
        table
    }

    fn arrange(&mut self) {
        let filter = self.filter.to_lowercase();
        let passes =
            |&index: &usize| filter.is_empty() || self.regions[index].name.to_lowercase().contains(&filter);
        self.shown = (0..self.regions.len()).filter(passes).collect();
        self.shown.sort_by(|&a, &b| self.sort.order(&self.regions[a], &self.regions[b]));
        if self.reversed {
            self.shown.reverse();
        }
    }

    /// Shows the table, with the region called `selected` lit.
    pub fn ui(&mut self, ui: &mut Ui, selected: Option<&str>) {
        let mut changed = false;
        ui.horizontal(|ui| {
            let heading = ui.heading("Profile");
            ui.weak(format!(
                "whole run, {} of {} regions",
                count(self.shown.len() as u64),
                count(self.regions.len() as u64)
            ));
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                let filter =
                    TextEdit::singleline(&mut self.filter).hint_text("Filter regions").desired_width(180.0);
                changed = ui.add(filter).labelled_by(heading.id).changed();
            });
        });
        let right = Layout::right_to_left(Align::Center);
        // Part of a number would be a wrong number, so a column shows whole or not at all.
        let gap = ui.spacing().item_spacing.x;
        let more = (ui.available_width() - NAME_WIDTH - gap - SHARE_WIDTH) / (gap + FIGURE_WIDTH);
        let columns = &COLUMNS[..COLUMNS.len().min(2 + more as usize)];
        let table = TableBuilder::new(ui)
            .striped(true)
            .auto_shrink(false)
            .min_scrolled_height(0.0)
            .cell_layout(Layout::left_to_right(Align::Center))
            .column(egui_extras::Column::remainder().at_least(NAME_WIDTH).clip(true))
            .column(egui_extras::Column::exact(SHARE_WIDTH))
            .columns(egui_extras::Column::exact(FIGURE_WIDTH), columns.len() - 2);
        let table = table.header(22.0, |mut row| {
            for &(column, title) in columns {
                row.col(|ui| {
                    let layout = if column == Column::Region { *ui.layout() } else { right };
                    if ui.with_layout(layout, |ui| self.header(ui, column, title)).inner {
                        (self.sort, self.reversed) = (column, self.sort == column && !self.reversed);
                        changed = true;
                    }
                });
            }
        });
        if changed {
            self.arrange();
        }
        table.body(|body| {
            body.rows(20.0, self.shown.len(), |mut row| {
                let region = &self.regions[self.shown[row.index()]];
                row.set_selected(selected == Some(&region.name));
                row.col(|ui| name_cell(ui, region));
                for &(column, _) in &columns[1..] {
                    row.col(|ui| drop(ui.with_layout(right, |ui| self.figure_cell(ui, column, region))));
                }
            });
        });
    }

    /// Whether it was clicked.
    fn header(&self, ui: &mut Ui, column: Column, title: &str) -> bool {
        let sorted = self.sort == column;
        let text = if sorted { RichText::new(title) } else { RichText::new(title).weak() };
        let clicked =
            ui.add(Button::new(text).frame(false)).on_hover_cursor(egui::CursorIcon::PointingHand).clicked();
        if sorted {
            let center = ui.allocate_space(vec2(8.0, 8.0)).1.center();
            let down = if self.reversed == (column == Column::Region) { 1.0 } else { -1.0 };
            ui.painter().add(arrow(center, vec2(0.0, down), ui.visuals().text_color()));
        }
        clicked
    }

    fn figure_cell(&self, ui: &mut Ui, column: Column, region: &RegionProfile) {
        let format = if column == Column::Calls { count } else { duration };
        let cell = ui.max_rect();
        ui.label(column.figure(region).map_or("–".into(), format));
        if column == Column::Exclusive {
            let share = region.exclusive_ns as f64 / self.all_ns.max(1.0);
            let bar =
                cell.with_max_x(cell.left() + cell.width() * share as f32).with_min_y(cell.bottom() - 2.0);
            ui.painter().rect_filled(bar, 0, region_color(&region.name, region.category));
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.weak(format!("{:.1}%", 100.0 * share))
            });
        }
    }
}

fn name_cell(ui: &mut Ui, region: &RegionProfile) {
    swatch(ui, region_color(&region.name, region.category));
    let name = brief(&region.name, 400) + &region.remarks();
    ui.add(Label::new(name).truncate());
}
