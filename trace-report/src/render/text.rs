//! Text for a terminal. Control characters are spelled out, so users' text cannot act on the terminal.

use std::io::{self, Write};

use trace_core::text::printable;

use crate::page::{Block, Page};
use crate::table::Table;

/// Writes a page.
pub fn write_page(out: &mut impl Write, page: &Page) -> io::Result<()> {
    for block in page.blocks() {
        match block {
            Block::Line(text) => writeln!(out, "{}", printable(text))?,
            Block::Break => writeln!(out)?,
            Block::Fact { label, value } => writeln!(out, "{label:<10} {}", printable(value))?,
            Block::Detail { label, value } => writeln!(out, "  {label:<8} {}", printable(value))?,
            Block::Numbered { number, lines } => write_numbered(out, *number, lines)?,
            Block::Table(table) => write_table(out, table)?,
        }
    }
    Ok(())
}

fn write_numbered(out: &mut impl Write, number: usize, lines: &[String]) -> io::Result<()> {
    for (index, line) in lines.iter().enumerate() {
        if index == 0 {
            writeln!(out, "{number}. {}", printable(line))?;
        } else {
            writeln!(out, "   {}", printable(line))?;
        }
    }
    Ok(())
}

/// Writes a table's shown columns under their headings.
///
/// The last column, which usually holds names of any length, is not padded. The others are aligned to the right.
pub fn write_table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    let Some((&last_column, padded_columns)) = table.shown_columns().split_last() else {
        return Ok(());
    };
    let padded: Vec<PaddedColumn> =
        padded_columns.iter().map(|&column| PaddedColumn::new(table, column)).collect();

    for column in &padded {
        column.write_padded(out, &column.heading)?;
    }
    writeln!(out, "{}", table.columns()[last_column].heading())?;
    for row in 0..table.len() {
        for column in &padded {
            column.write_padded(out, &column.cells[row])?;
        }
        writeln!(out, "{}", printable(&table.text(row, last_column)))?;
    }
    Ok(())
}

/// The escaped texts of a column that is aligned to the right.
struct PaddedColumn {
    heading: String,
    cells: Vec<String>,
    /// The length of the longest text, in characters.
    width: usize,
}

impl PaddedColumn {
    fn new(table: &Table, column: usize) -> Self {
        let heading = printable(table.columns()[column].heading()).into_owned();
        let cells: Vec<String> =
            (0..table.len()).map(|row| printable(&table.text(row, column)).into_owned()).collect();
        let widest_cell = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        let width = widest_cell.max(heading.chars().count());
        Self { heading, cells, width }
    }

    /// Pads by hand, because a format's width is limited to 65,535 and a name may be longer.
    fn write_padded(&self, out: &mut impl Write, text: &str) -> io::Result<()> {
        for _ in text.chars().count()..self.width {
            out.write_all(b" ")?;
        }
        write!(out, "{text}  ")
    }
}
