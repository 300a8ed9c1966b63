//! The values that JSON and CSV both have.

use crate::table::{Cell, Table, Unit, WhenMissing};

/// A cell as programs get it. Times are whole nanoseconds, and a float that is not finite is missing.
pub(super) fn exported_cell<'a>(table: &Table<'a>, row: usize, column: usize) -> Cell<'a> {
    let description = &table.columns()[column];
    match (table.cell(row, column), description.unit()) {
        (Cell::Missing, _) if description.when_missing() == WhenMissing::Zero => Cell::Unsigned(0),
        (Cell::Float(ns), Unit::Nanoseconds) if ns >= 0.0 => Cell::Unsigned(ns.round() as u64),
        (Cell::Float(ns), Unit::Nanoseconds | Unit::NanosecondChange) => Cell::Signed(ns.round() as i64),
        (Cell::Float(number), _) if !number.is_finite() => Cell::Missing,
        (cell, _) => cell,
    }
}
