//! Comma-separated values, with the keys that JSON has. No text in them runs as a spreadsheet's formula.

use std::io::{self, Write};

use trace_core::text::printable;

use super::exported::exported_cell;
use super::json;
use crate::table::{Cell, Table};

/// A spreadsheet runs a text that starts with one of these.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// Writes a table's rows under a header of keys. For a table with no rows, it writes nothing.
pub fn write(out: &mut impl Write, table: &Table) -> io::Result<()> {
    if table.is_empty() {
        return Ok(());
    }
    let columns = table.columns();
    let exported: Vec<usize> = (0..columns.len()).filter(|&column| columns[column].is_exported()).collect();

    let mut writer = ::csv::Writer::from_writer(out);
    writer.write_record(exported.iter().map(|&column| columns[column].key())).map_err(as_io_error)?;
    for row in 0..table.len() {
        let mut fields = Vec::with_capacity(exported.len());
        for &column in &exported {
            fields.push(field(&exported_cell(table, row, column))?);
        }
        writer.write_record(fields).map_err(as_io_error)?;
    }
    writer.flush()
}

/// A cell's text, with an apostrophe before it if a spreadsheet would take it for a formula.
fn field(cell: &Cell) -> io::Result<String> {
    let text = text_of(cell)?;
    if !is_number(cell) && text.trim_start().starts_with(FORMULA_STARTS) {
        return Ok(format!("'{text}"));
    }
    Ok(text)
}

fn text_of(cell: &Cell) -> io::Result<String> {
    match cell {
        Cell::Missing => Ok(String::new()),
        Cell::Text(text) => Ok(printable(text).into_owned()),
        Cell::List(items) => {
            let separator = if items.iter().all(is_number) { " " } else { " > " };
            let texts: Vec<String> = items.iter().map(text_of).collect::<io::Result<_>>()?;
            Ok(texts.join(separator))
        }
        _ => json::compact(cell),
    }
}

fn is_number(cell: &Cell) -> bool {
    cell.as_f64().is_some()
}

/// Keeps the kind of a failure to write, by which a caller knows a closed pipe.
fn as_io_error(error: ::csv::Error) -> io::Error {
    match error.into_kind() {
        ::csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
