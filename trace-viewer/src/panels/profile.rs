//! The table of time per region.

use std::sync::Arc;

use egui::{Label, TextEdit, Ui};
use trace_analysis::RegionProfile;
use trace_analysis::units::{count, duration};
use trace_core::text::brief;
use trace_query::Outcome;

use super::table::{self, Contents, Heading, share_bar};
use super::{Action, is_new, swatch};
use crate::look::region_color;

const HEADINGS: [Heading; 7] = [
    ("Region", 0.0),
    ("Exclusive", 124.0),
    ("Inclusive", 78.0),
    ("Calls", 96.0),
    ("Mean", 70.0),
    ("Min", 70.0),
    ("Max", 70.0),
];

fn figure(region: &RegionProfile, column: usize) -> Option<u64> {
    let if_called = |ns| region.mean_ns().map(|_| ns);
    let times = [region.exclusive_ns, region.inclusive_ns, region.calls].map(Some);
    [None, times[0], times[1], times[2], region.mean_ns(), if_called(region.min_ns), if_called(region.max_ns)]
        [column]
}

pub struct Table {
    seen: Option<Arc<Outcome>>,
    sort: usize,
    is_reversed: bool,
    filter: String,
    /// The indexes of the regions that pass the filter, in order.
    shown: Vec<usize>,
    all_ns: f64,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            seen: None,
            sort: 1,
            is_reversed: false,
            filter: String::new(),
            shown: Vec::new(),
            all_ns: 0.0,
        }
    }
}

impl Table {
    pub fn options(&mut self, ui: &mut Ui) {
        let field =
            ui.add(TextEdit::singleline(&mut self.filter).hint_text("Filter regions").desired_width(160.0));
        ui.ctx().accesskit_node_builder(field.id, |node| node.set_label("Filter regions"));
        self.seen.take_if(|_| field.changed());
    }

    /// Figures go from the largest, and names from A.
    fn arrange(&mut self, regions: &[RegionProfile]) {
        let filter = self.filter.to_lowercase();
        let passes =
            |&index: &usize| filter.is_empty() || regions[index].name.to_lowercase().contains(&filter);
        self.shown = (0..regions.len()).filter(passes).collect();
        self.shown.sort_by_key(|&index| {
            (std::cmp::Reverse(figure(&regions[index], self.sort)), &regions[index].name)
        });
        if self.is_reversed {
            self.shown.reverse();
        }
        self.all_ns = regions.iter().map(|region| region.exclusive_ns as f64).sum();
    }

    pub fn ui(
        &mut self,
        ui: &mut Ui,
        outcome: &Arc<Outcome>,
        regions: &[RegionProfile],
        lit: Option<&str>,
    ) -> Option<Action> {
        if is_new(&mut self.seen, outcome) {
            self.arrange(regions);
        }
        let sorted = Some((self.sort, self.is_reversed == (self.sort == 0)));
        let clicks = table::show(ui, &HEADINGS, sorted, lit, &mut (&*self, regions));
        if let Some(column) = clicks.column {
            (self.sort, self.is_reversed, self.seen) =
                (column, self.sort == column && !self.is_reversed, None);
            ui.ctx().request_repaint();
        }
        clicks.action
    }
}

impl Contents for (&Table, &[RegionProfile]) {
    fn rows(&self) -> usize {
        self.0.shown.len()
    }

    fn region(&self, row: usize) -> &str {
        &self.1[self.0.shown[row]].name
    }

    fn cell(&mut self, ui: &mut Ui, row: usize, column: usize) {
        let region = &self.1[self.0.shown[row]];
        let color = || region_color(&region.name, region.category);
        if column == 0 {
            swatch(ui, color());
            return drop(ui.add(Label::new(brief(&region.name, 400) + &region.remarks()).truncate()));
        }
        ui.label(
            figure(region, column)
                .map_or("–".into(), if HEADINGS[column].0 == "Calls" { count } else { duration }),
        );
        if column == 1 {
            share_bar(ui, region.exclusive_ns as f64 / self.0.all_ns.max(1.0), color());
        }
    }
}
