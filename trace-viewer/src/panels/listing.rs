//! A table that the user can sort and filter.

use egui::Ui;
use trace_report::table::Table;

use super::panel::Action;
use super::table::{RowStyle, ShownColumn, SortOrder, TableView};

/// One of a panel's tables: its order, and the rows that pass the filter.
pub struct Listing {
    order: SortOrder,
    /// `None` if the rows must be found again.
    rows: Option<Vec<usize>>,
}

impl Listing {
    pub fn by(key: &'static str) -> Self {
        Self { order: SortOrder::by(key), rows: None }
    }

    /// Call this when the table or the filter has changed.
    pub fn forget_rows(&mut self) {
        self.rows = None;
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        view: (&Table, &[ShownColumn]),
        filter: &str,
        selected_region: Option<&str>,
        style: &mut impl RowStyle,
    ) -> Option<Action> {
        let (table, columns) = view;
        let rows =
            self.rows.get_or_insert_with(|| filter_and_sort(table, columns, style, filter, self.order));
        let view =
            TableView::new(table, columns).rows(rows).sorted(self.order).selected_region(selected_region);
        let response = view.show(ui, style);
        if let Some(order) = response.new_order {
            *self = Self { order, rows: None };
            ui.ctx().request_repaint();
        }
        response.action
    }
}

/// The indexes of the rows whose names hold `filter` in any case, in order.
fn filter_and_sort(
    table: &Table,
    columns: &[ShownColumn],
    style: &impl RowStyle,
    filter: &str,
    order: SortOrder,
) -> Vec<usize> {
    let mut rows = Vec::from_iter(0..table.len());
    if !filter.is_empty() {
        let filter = filter.to_lowercase();
        rows.retain(|&row| {
            style.filtered_text(row).is_some_and(|name| name.to_lowercase().contains(&filter))
        });
    }
    order.sort(table, &mut rows, columns[0].key());
    rows
}
