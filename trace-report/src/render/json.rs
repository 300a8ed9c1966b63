//! JSON. Beyond what JSON requires, it escapes every character that could act on a terminal.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};
use trace_core::text::printable_json;

use super::exported::exported_cell;
use crate::table::{Cell, Shape, Table, WhenMissing};

/// Where the lines of a JSON text end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Every value has a line of its own. The whole text is made in memory.
    Indented,
    /// Every key of a record has one line, and so has every row of a table in it. Rows are written as they are
    /// made, which suits results of any size.
    RowPerLine,
}

/// Writes a table as one JSON value, and ends the line.
pub fn write(out: &mut impl Write, table: &Table, layout: Layout) -> io::Result<()> {
    match (layout, table.shape()) {
        (Layout::RowPerLine, Shape::Rows) => write_rows(out, table, "")?,
        (Layout::RowPerLine, Shape::Record) if !table.is_empty() => write_record(out, table)?,
        _ => write_escaped(out, &serde_json::to_string_pretty(&JsonTable(table))?)?,
    }
    writeln!(out)
}

/// A text as a JSON string, with its quotes.
pub fn string(text: &str) -> String {
    printable_json(&serde_json::Value::from(text).to_string()).into_owned()
}

/// A cell as JSON with no spaces.
pub(super) fn compact(cell: &Cell) -> io::Result<String> {
    Ok(printable_json(&serde_json::to_string(&JsonCell(cell))?).into_owned())
}

fn write_escaped(out: &mut impl Write, json: &str) -> io::Result<()> {
    out.write_all(printable_json(json).as_bytes())
}

fn write_record(out: &mut impl Write, record: &Table) -> io::Result<()> {
    write!(out, "{{")?;
    for (index, (key, cell)) in members(record, 0).enumerate() {
        let separator = if index == 0 { "" } else { "," };
        write!(out, "{separator}\n  {}: ", string(key))?;
        match &cell {
            Cell::Table(table) if table.shape() == Shape::Rows => write_rows(out, table, "  ")?,
            _ => write!(out, "{}", compact(&cell)?)?,
        }
    }
    write!(out, "\n}}")
}

fn write_rows(out: &mut impl Write, table: &Table, indent: &str) -> io::Result<()> {
    write!(out, "[")?;
    for row in 0..table.len() {
        let separator = if row == 0 { "" } else { "," };
        write!(out, "{separator}\n{indent}  ")?;
        write_escaped(out, &serde_json::to_string(&JsonRow { table, row })?)?;
    }
    write!(out, "\n{indent}]")
}

/// The keys and values of one row's object.
fn members<'t, 'a>(table: &'t Table<'a>, row: usize) -> impl Iterator<Item = (&'t str, Cell<'a>)> {
    let exported = table.columns().iter().enumerate().filter(|(_, column)| column.is_exported());
    exported.filter_map(move |(index, column)| {
        let cell = exported_cell(table, row, index);
        let is_omitted = cell.is_missing() && column.when_missing() == WhenMissing::OmitKey;
        if is_omitted { None } else { Some((column.key(), cell)) }
    })
}

struct JsonTable<'t, 'a>(&'t Table<'a>);

impl Serialize for JsonTable<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(table) = self;
        match table.shape() {
            Shape::Rows => serializer.collect_seq((0..table.len()).map(|row| JsonRow { table, row })),
            Shape::Record if table.is_empty() => serializer.serialize_none(),
            Shape::Record => JsonRow { table, row: 0 }.serialize(serializer),
        }
    }
}

struct JsonRow<'t, 'a> {
    table: &'t Table<'a>,
    row: usize,
}

impl Serialize for JsonRow<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (key, cell) in members(self.table, self.row) {
            object.serialize_entry(key, &JsonCell(&cell))?;
        }
        object.end()
    }
}

struct JsonCell<'c, 'a>(&'c Cell<'a>);

impl Serialize for JsonCell<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(cell) = self;
        match cell {
            Cell::Missing => serializer.serialize_none(),
            Cell::Flag(flag) => serializer.serialize_bool(*flag),
            Cell::Unsigned(number) => serializer.serialize_u64(*number),
            Cell::Signed(number) => serializer.serialize_i64(*number),
            Cell::Float(number) => serializer.serialize_f64(*number),
            Cell::Text(text) => serializer.serialize_str(text),
            Cell::List(items) => serializer.collect_seq(items.iter().map(JsonCell)),
            Cell::Table(table) => JsonTable(table).serialize(serializer),
        }
    }
}
