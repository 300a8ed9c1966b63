//! How people see a cell, in the terminal and in the window.

use trace_analysis::Ranks;

use super::model::{Cell, Table};
use super::unit::Unit;
use crate::units;

impl Table<'_> {
    /// A cell as people see it. Users' text in it is not yet escaped for any output.
    pub fn text(&self, row: usize, column: usize) -> String {
        let description = &self.columns()[column];
        match self.cell(row, column) {
            Cell::Missing => description.missing_text().to_owned(),
            cell if description.is_estimate() => format!("~{}", text_in_unit(&cell, description.unit())),
            cell => text_in_unit(&cell, description.unit()),
        }
    }
}

fn text_in_unit(cell: &Cell, unit: Unit) -> String {
    let formatted = match (unit, cell) {
        (Unit::Nanoseconds, _) => time_text(cell),
        (Unit::NanosecondChange, _) => cell.as_f64().map(units::signed),
        (Unit::Bytes | Unit::Count, _) => cell.as_u64().map(units::count),
        (Unit::Size, _) => cell.as_u64().map(units::size),
        (Unit::Bandwidth, _) => cell.as_f64().map(units::bandwidth),
        (Unit::Share, _) => cell.as_f64().map(units::percent),
        (Unit::Ratio, _) => cell.as_f64().map(|ratio| format!("{ratio:.2}")),
        (Unit::Imbalance, _) => cell.as_f64().map(|part| format!("+{:.0}%", 100.0 * part)),
        (Unit::Growth, _) => cell.as_f64().map(units::relative_change_text),
        (Unit::Ranks, Cell::List(ranks)) => Some(ranks_text(ranks)),
        (Unit::CallPath, Cell::List(labels)) => Some(units::last_steps(labels, plain_text)),
        _ => None,
    };
    formatted.unwrap_or_else(|| plain_text(cell))
}

/// A time may be negative, as a clock's offset is.
fn time_text(cell: &Cell) -> Option<String> {
    match cell.as_u64() {
        Some(ns) => Some(units::duration(ns)),
        None => cell.as_f64().map(units::signed),
    }
}

fn ranks_text(cells: &[Cell]) -> String {
    let ranks: Ranks = cells.iter().filter_map(Cell::as_u64).map(|rank| rank as u32).collect();
    ranks.to_string()
}

/// A cell's value with no regard to a unit.
fn plain_text(cell: &Cell) -> String {
    match cell {
        Cell::Missing => String::new(),
        Cell::Flag(flag) => units::yes_or_no(*flag).to_owned(),
        Cell::Unsigned(number) => number.to_string(),
        Cell::Signed(number) => number.to_string(),
        Cell::Float(number) => number.to_string(),
        Cell::Text(text) => text.to_string(),
        Cell::List(items) => items.iter().map(plain_text).collect::<Vec<_>>().join(", "),
        Cell::Table(table) if table.len() == 1 => "1 row".to_owned(),
        Cell::Table(table) => format!("{} rows", units::count(table.len() as u64)),
    }
}
