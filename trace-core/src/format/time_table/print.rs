//! Writes a time table's text.

use std::fmt::{self, Display, Formatter};

use super::table::{TITLE, TimeTable, TimeTableRow, VERSION};
use crate::model::text::printable;
use crate::model::{TrackKind, meta};

/// The titles of the right-aligned columns. The region's name follows them.
const COLUMNS: [&str; 9] = [
    "calls",
    "inclusive_ms",
    "exclusive_ms",
    "min_ms",
    "max_ms",
    "total_ms",
    "unfinished",
    "throttled",
    "category",
];

fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(&text.replace('\\', r"\\").replace('"', "\\\"")))
}

fn milliseconds(ns: u64) -> String {
    format!("{}.{:06}", ns / 1_000_000, ns % 1_000_000)
}

impl Display for TimeTable {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{TITLE}{VERSION}")?;
        write_facts(out, self)?;
        for (track, rows) in &self.threads {
            writeln!(out)?;
            write_track_line(out, track)?;
            write_rows(out, rows)?;
        }
        writeln!(out)?;
        if self.finished {
            writeln!(out, "end")?;
        }
        Ok(())
    }
}

/// Writes the lines that are about the whole process.
fn write_facts(out: &mut Formatter, table: &TimeTable) -> fmt::Result {
    let mut write_fact = |key: &str, value: &dyn Display| writeln!(out, "{key:<16}{value}");
    let process = &table.process;
    let command: Vec<String> = process.command.iter().map(|word| quoted(word)).collect();
    write_fact("command", &command.join(" "))?;
    write_fact("host", &quoted(&process.host))?;
    write_fact("run", &quoted(&process.run))?;
    write_fact("rank", &process.rank)?;
    write_fact("world_size", &process.world_size)?;
    write_fact("pid", &process.pid)?;
    write_fact("started_unix_ns", &process.started_unix_ns)?;
    write_fact("duration_ms", &milliseconds(table.duration_ns))?;
    if let Some(status) = table.status {
        write_fact("status", &status)?;
    }
    for note in &table.notes {
        let key = if note.is_incomplete() { "incomplete" } else { "warning" };
        write_fact(key, &quoted(&note.text))?;
    }
    Ok(())
}

fn write_track_line(out: &mut Formatter, track: &meta::Track) -> fmt::Result {
    match track.kind {
        TrackKind::Thread => write!(out, "thread")?,
        TrackKind::Device => write!(out, "device {}", track.device)?,
        TrackKind::Async => write!(out, "async")?,
    }
    writeln!(out, " {} {}", track.system_id, quoted(&track.name))
}

/// One line of a track's table, before its columns are aligned.
struct TableLine {
    cells: [String; COLUMNS.len()],
    region: String,
}

impl TableLine {
    fn of(row: &TimeTableRow) -> Self {
        let totals = &row.totals;
        let cells = [
            totals.calls.to_string(),
            milliseconds(totals.inclusive_ns),
            milliseconds(totals.exclusive_ns),
            milliseconds(totals.min_ns),
            milliseconds(totals.max_ns),
            milliseconds(totals.total_ns),
            totals.unfinished.to_string(),
            totals.throttled.to_string(),
            row.category.label().into(),
        ];
        Self { cells, region: quoted(&row.name) }
    }
}

/// Writes the columns' titles and one track's rows.
fn write_rows(out: &mut Formatter, rows: &[TimeTableRow]) -> fmt::Result {
    let mut lines = vec![TableLine { cells: COLUMNS.map(String::from), region: "region".into() }];
    lines.extend(rows.iter().map(TableLine::of));
    let mut widths = [0; COLUMNS.len()];
    for line in &lines {
        for (width, cell) in widths.iter_mut().zip(&line.cells) {
            *width = cell.len().max(*width);
        }
    }
    for line in &lines {
        for (cell, width) in line.cells.iter().zip(widths) {
            write!(out, "  {cell:>width$}")?;
        }
        writeln!(out, "  {}", line.region)?;
    }
    Ok(())
}
