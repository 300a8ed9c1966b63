//! Drawing any of `trace_report`'s tables: a column of names, and then columns of figures.
//!
//! A row's index is always that in the [`Table`], whatever the order on the screen.

use egui::{Align, Button, Color32, CursorIcon, Label, Layout, RichText, Sense, Ui, Vec2, vec2};
use egui_extras::{Column, TableBuilder, TableRow};
use trace_core::text::brief;
use trace_report::table::{Direction, Table, Unit};
use trace_report::units::percent;

use super::panel::Action;
use crate::widgets::triangle;

const MIN_NAME_WIDTH: f32 = 150.0;
const HEADER_HEIGHT: f32 = 20.0;
const ROW_HEIGHT: f32 = 19.0;

/// A column of a [`Table`] that a panel shows.
#[derive(Clone, Copy)]
pub struct ShownColumn {
    pub key: &'static str,
    /// A heading in place of the table's own.
    heading: Option<&'static str>,
    /// The column's width. For the first column, it is the least width that the others leave it.
    width: f32,
}

impl ShownColumn {
    /// The first column, which takes the width that the others leave.
    pub const fn names(key: &'static str, heading: &'static str) -> Self {
        Self { key, heading: Some(heading), width: MIN_NAME_WIDTH }
    }

    /// The first column, for names that are long.
    pub const fn at_least(self, width: f32) -> Self {
        Self { width, ..self }
    }

    pub fn key(self) -> &'static str {
        self.key
    }

    /// A later column, which is `width` points wide.
    pub const fn figures(key: &'static str, width: f32) -> Self {
        Self { key, heading: None, width }
    }
}

/// A bar under a row's first figure.
pub struct ShareBar {
    /// From 0 to 1.
    pub share: f64,
    pub color: Color32,
    pub is_estimate: bool,
}

/// What a panel adds to the plain cells of its rows. `()` adds nothing.
pub trait RowStyle {
    /// The region that a row is about. A click selects that, and a double click goes to its longest call.
    fn region(&self, _row: usize) -> Option<&str> {
        None
    }

    /// The text that a filter looks in.
    fn filtered_text(&self, row: usize) -> Option<String> {
        self.region(row).map(String::from)
    }

    /// What a click on a row does.
    fn action(&self, row: usize, is_double_click: bool) -> Option<Action> {
        let region = self.region(row)?.to_owned();
        Some(if is_double_click { Action::GoToLongest(region) } else { Action::SelectRegion(region) })
    }

    /// Whether a row has no figure in the column `key`, whatever the table says.
    fn is_blank(&self, _row: usize, _key: &str) -> bool {
        false
    }

    /// Draws a row's first cell. `text` gives what the table has there.
    fn name_ui(&mut self, ui: &mut Ui, _row: usize, text: &dyn Fn() -> String) {
        ui.add(Label::new(brief(&text(), 400)).truncate());
    }

    fn share_bar(&self, _row: usize) -> Option<ShareBar> {
        None
    }

    /// Whether a row's figure in the column `key` is in the colour of warnings.
    fn is_warning(&self, _row: usize, _key: &str) -> bool {
        false
    }
}

impl RowStyle for () {}

/// The column that a table is sorted by. Figures go from the largest and names from A, unless that is reversed.
#[derive(Clone, Copy, PartialEq)]
pub struct SortOrder {
    key: &'static str,
    is_reversed: bool,
}

impl SortOrder {
    pub const fn by(key: &'static str) -> Self {
        Self { key, is_reversed: false }
    }

    /// Sorts indexes of rows by their typed values, and equal ones by the column `name_key`.
    pub fn sort(self, table: &Table, rows: &mut [usize], name_key: &str) {
        table.sort_rows(rows, table.column_index(name_key), Direction::Ascending);
        table.sort_rows(rows, table.column_index(self.key), self.usual_direction(table));
        if self.is_reversed {
            rows.reverse();
        }
    }

    fn usual_direction(self, table: &Table) -> Direction {
        match table.columns()[table.column_index(self.key)].unit() {
            Unit::Text | Unit::CallPath | Unit::Ranks => Direction::Ascending,
            _ => Direction::Descending,
        }
    }

    fn is_descending(self, table: &Table) -> bool {
        (self.usual_direction(table) == Direction::Descending) != self.is_reversed
    }

    /// The order after a click on the heading of `key`.
    fn after_click(self, key: &'static str) -> Self {
        Self { key, is_reversed: self.key == key && !self.is_reversed }
    }
}

/// What the user has asked for in a table.
#[derive(Default)]
pub struct TableResponse {
    pub action: Option<Action>,
    /// The order to sort by from now on, if a heading was clicked.
    pub new_order: Option<SortOrder>,
}

/// A shown column, looked up in its table.
struct FoundColumn {
    shown: ShownColumn,
    index: usize,
    heading: String,
}

/// A table on the screen, for one frame. Only the cells in view are computed.
pub struct TableView<'a, 't> {
    table: &'a Table<'t>,
    columns: &'a [ShownColumn],
    rows: Option<&'a [usize]>,
    order: Option<SortOrder>,
    selected_region: Option<&'a str>,
}

impl<'a, 't> TableView<'a, 't> {
    /// A view of all rows of `table`. The first of `columns` has the names.
    pub fn new(table: &'a Table<'t>, columns: &'a [ShownColumn]) -> Self {
        Self { table, columns, rows: None, order: None, selected_region: None }
    }

    /// Shows only these rows, in this order.
    pub fn rows(self, rows: &'a [usize]) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// Says how the rows have been sorted, and makes the headings buttons that ask for another order.
    pub fn sorted(self, order: SortOrder) -> Self {
        Self { order: Some(order), ..self }
    }

    /// Highlights the rows that are about this region.
    pub fn selected_region(self, selected_region: Option<&'a str>) -> Self {
        Self { selected_region, ..self }
    }

    pub fn show(self, ui: &mut Ui, style: &mut impl RowStyle) -> TableResponse {
        let mut response = TableResponse::default();
        let columns = self.columns_that_fit(ui);
        let Some((names, figures)) = columns.split_first() else { return response };
        let mut builder = TableBuilder::new(ui)
            .id_salt((&names.heading, columns.len()))
            .striped(true)
            .sense(Sense::click())
            .auto_shrink(false)
            .min_scrolled_height(0.0)
            .cell_layout(layout_of(0))
            .column(Column::remainder().at_least(MIN_NAME_WIDTH).clip(true));
        for column in figures {
            builder = builder.column(Column::exact(column.shown.width));
        }

        let with_header = builder.header(HEADER_HEIGHT, |mut header| {
            for (position, column) in columns.iter().enumerate() {
                cell(&mut header, position, |ui| {
                    if let Some(order) = self.heading_ui(ui, column) {
                        response.new_order = Some(order);
                    }
                });
            }
        });
        let row_count = self.rows.map_or(self.table.len(), <[usize]>::len);
        with_header.body(|body| {
            body.rows(ROW_HEIGHT, row_count, |mut screen_row| {
                if let Some(action) = self.row_ui(&mut screen_row, &columns, style) {
                    response.action = Some(action);
                }
            });
        });
        response
    }

    /// Part of a number would be a wrong number, so a column shows whole or not at all.
    fn columns_that_fit(&self, ui: &Ui) -> Vec<FoundColumn> {
        let gap = ui.spacing().item_spacing.x;
        let mut room = ui.available_width();
        let mut found = Vec::with_capacity(self.columns.len());
        for &shown in self.columns {
            room -= shown.width + gap;
            // The first figure may take a part of the room of long names.
            let may_take = if found.len() == 1 { self.columns[0].width - MIN_NAME_WIDTH } else { 0.0 };
            if room + may_take < 0.0 && !found.is_empty() {
                break;
            }
            let index = self.table.column_index(shown.key);
            let heading = shown.heading.unwrap_or(self.table.columns()[index].heading()).to_owned();
            found.push(FoundColumn { shown, index, heading });
        }
        found
    }

    /// Returns the new order, if the heading was clicked.
    fn heading_ui(&self, ui: &mut Ui, column: &FoundColumn) -> Option<SortOrder> {
        let Some(order) = self.order else {
            ui.weak(&column.heading);
            return None;
        };
        let is_sorted_by = order.key == column.shown.key;
        let text =
            if is_sorted_by { RichText::new(&column.heading) } else { RichText::new(&column.heading).weak() };
        let button = ui.add(Button::new(text).frame(false)).on_hover_cursor(CursorIcon::PointingHand);
        if is_sorted_by {
            let (_, rect) = ui.allocate_space(vec2(8.0, 8.0));
            let toward = if order.is_descending(self.table) { Vec2::DOWN } else { Vec2::UP };
            ui.painter().add(triangle(rect.center(), toward, ui.visuals().text_color()));
        }
        button.clicked().then(|| order.after_click(column.shown.key))
    }

    fn row_ui(
        &self,
        screen_row: &mut TableRow,
        columns: &[FoundColumn],
        style: &mut impl RowStyle,
    ) -> Option<Action> {
        let row = self.rows.map_or(screen_row.index(), |rows| rows[screen_row.index()]);
        screen_row.set_selected(self.selected_region.is_some() && self.selected_region == style.region(row));
        for (position, column) in columns.iter().enumerate() {
            cell(screen_row, position, |ui| {
                if position == 0 {
                    style.name_ui(ui, row, &|| self.table.text(row, column.index));
                    return;
                }
                if style.is_blank(row, column.shown.key) {
                    ui.label("–");
                    return;
                }
                self.figure_ui(ui, row, column.index, style.is_warning(row, column.shown.key));
                if position == 1
                    && let Some(bar) = style.share_bar(row)
                {
                    share_bar_ui(ui, bar);
                }
            });
        }

        let response = screen_row.response();
        if !response.clicked() {
            return None;
        }
        style.action(row, response.double_clicked())
    }

    fn figure_ui(&self, ui: &mut Ui, row: usize, column: usize, is_warning: bool) {
        let mut text = self.table.text(row, column);
        // A terminal has a hyphen for a missing value, and the window has a dash.
        if text == "-" {
            text = "–".into();
        }
        if is_warning {
            ui.colored_label(ui.visuals().warn_fg_color, text);
        } else {
            ui.label(text);
        }
    }
}

/// Names are set from the left, and figures from the right.
fn layout_of(position: usize) -> Layout {
    if position == 0 { Layout::left_to_right(Align::Center) } else { Layout::right_to_left(Align::Center) }
}

fn cell(screen_row: &mut TableRow, position: usize, contents: impl FnOnce(&mut Ui)) {
    screen_row.col(|ui| {
        ui.with_layout(layout_of(position), contents);
    });
}

/// Underlines a share of the cell's width, and writes the share at the left.
fn share_bar_ui(ui: &mut Ui, ShareBar { share, color, is_estimate }: ShareBar) {
    let cell = ui.max_rect();
    let right = cell.left() + cell.width() * share.min(1.0) as f32;
    ui.painter().rect_filled(cell.with_max_x(right).with_min_y(cell.bottom() - 2.0), 0, color);
    let mark = if is_estimate { "~" } else { "" };
    ui.with_layout(Layout::left_to_right(Align::Center), |ui| ui.weak(format!("{mark}{}", percent(share))));
}

#[cfg(test)]
mod tests {
    use trace_report::table::TableBuilder;

    use super::*;

    #[test]
    fn figures_sort_by_value_from_the_largest_and_ties_by_name() {
        // As texts, "900 ns" would come before "2.00 ms".
        let waits = [("d", Some(900_u64)), ("c", None), ("b", Some(2_000_000)), ("a", Some(900))];
        let mut builder = TableBuilder::of_slice(&waits);
        builder.column("name", "Name", Unit::Text, |&(name, _)| name);
        builder.column("wait_ns", "Waited", Unit::Nanoseconds, |&(_, ns)| ns);
        let table = builder.build();
        let names_in = |order: SortOrder| {
            let mut rows = [0, 1, 2, 3];
            order.sort(&table, &mut rows, "name");
            rows.map(|row| table.text(row, 0)).concat()
        };

        let by_wait = SortOrder::by("wait_ns");
        assert_eq!(names_in(by_wait), "badc");
        assert_eq!(names_in(by_wait.after_click("wait_ns")), "cdab");
        assert_eq!(names_in(by_wait.after_click("wait_ns").after_click("name")), "abcd");
    }
}
