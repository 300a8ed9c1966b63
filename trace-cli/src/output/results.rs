//! Results on standard output.

use std::io::{self, BufWriter, StdoutLock, Write};

use trace_report::page::Page;
use trace_report::render::{csv, json, text};
use trace_report::table::Table;

const BUFFER_BYTES: usize = 64 << 10;

type Stdout = BufWriter<StdoutLock<'static>>;

/// Standard output for many small writes. The caller must flush it, or would miss a failure to write.
pub fn buffered_stdout() -> Stdout {
    BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock())
}

/// Prints a page as text.
pub fn print_page(page: &Page) -> io::Result<()> {
    print_with(|out| text::write_page(out, page))
}

/// Prints a record as indented JSON.
pub fn print_json(record: &Table) -> io::Result<()> {
    print_with(|out| json::write(out, record, json::Layout::Indented))
}

/// Prints a record that may hold millions of rows as JSON, with one row to a line.
pub fn print_large_json(record: &Table) -> io::Result<()> {
    print_with(|out| json::write(out, record, json::Layout::RowPerLine))
}

/// Prints a table as comma-separated values.
pub fn print_csv(table: &Table) -> io::Result<()> {
    print_with(|out| csv::write(out, table))
}

fn print_with(render: impl FnOnce(&mut Stdout) -> io::Result<()>) -> io::Result<()> {
    let mut out = buffered_stdout();
    render(&mut out)?;
    out.flush()
}
