//! Rows for programs to read. JSON and CSV have the same keys.

use std::io::{self, BufWriter, Write};

use serde_json::{Value, json};
use trace_analysis::Frame;
use trace_core::text::printable;

use crate::output::json_line;

/// Longer paths lose their middle, or a deep recursion would print its depth squared.
const LONGEST_PATH: usize = 128;

/// A call path as a list of labels, outermost first.
pub fn path<'a>(frames: impl IntoIterator<Item = &'a Frame>) -> Value {
    let frames = Vec::from_iter(frames);
    let (outer, inner) = frames.split_at(frames.len().saturating_sub(LONGEST_PATH / 2));
    let gap = (outer.len() > LONGEST_PATH / 2).then(|| "…".to_owned());
    let outer = outer.iter().take(LONGEST_PATH / 2).map(|frame| frame.label());
    json!(outer.chain(gap).chain(inner.iter().map(|frame| frame.label())).collect::<Vec<_>>())
}

/// Prints the object `head` with one more key, whose rows are made and printed one to a line.
pub fn json(head: &Value, key: &str, rows: impl Iterator<Item = Value>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    writeln!(out, "{{")?;
    for (key, value) in head.as_object().into_iter().flatten() {
        writeln!(out, "  \"{key}\": {},", json_line(value))?;
    }
    write!(out, "  \"{key}\": [")?;
    for (index, row) in rows.enumerate() {
        write!(out, "{}\n    {}", if index == 0 { "" } else { "," }, json_line(&row))?;
    }
    writeln!(out, "\n  ]\n}}")?;
    out.flush()
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text).into(),
        Value::Array(items) if items.iter().all(Value::is_number) => {
            items.iter().map(text_of).collect::<Vec<_>>().join(" ")
        }
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(" > "),
        other => json_line(other),
    }
}

/// A spreadsheet would run a text that starts like a formula, so such a text gets an apostrophe.
fn cell(value: &Value) -> String {
    let text = text_of(value);
    if !value.is_number() && text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

/// Prints objects that have the same keys as CSV, under a header. With none, it prints nothing.
pub fn csv(rows: impl Iterator<Item = Value>) -> io::Result<()> {
    let mut out = csv::Writer::from_writer(io::stdout().lock());
    let plain = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    for (index, row) in rows.enumerate() {
        let fields = row.as_object().into_iter().flatten();
        if index == 0 {
            out.write_record(fields.clone().map(|(key, _)| key)).map_err(plain)?;
        }
        out.write_record(fields.map(|(_, value)| cell(value))).map_err(plain)?;
    }
    out.flush()
}
