//! A run's events as lines of JSON. They are no table: each kind has its own keys, and they may number billions.

use std::io::{self, Write};

use trace_core::codec::Visitor;
use trace_core::read::{Process, Run};
use trace_core::{Detail, Field, LocalNs, NameId, Open};

use super::json;

/// Writes every event of `run` as it is decoded, track by track.
pub fn write(out: &mut impl Write, run: &Run) -> io::Result<()> {
    for process in run.processes() {
        write_process(out, process)?;
    }
    Ok(())
}

fn write_process(out: &mut impl Write, process: &Process) -> io::Result<()> {
    let json_names: Vec<String> = process.names().all().iter().map(|name| json::string(&name.text)).collect();
    for track in &process.tracks {
        let line_start = format!(
            r#"{{"rank":{},"pid":{},"track":{},"time_ns":"#,
            process.meta.rank, process.meta.pid, track.meta.id.0
        );
        let mut lines =
            EventLines { out: &mut *out, process, json_names: &json_names, line_start, error: None };
        for chunk in 0..track.chunks().len() {
            track.visit_chunk(chunk, &mut lines);
            if let Some(error) = lines.error.take() {
                return Err(error);
            }
        }
    }
    Ok(())
}

/// Writes a line for each event of one track.
struct EventLines<'a, W> {
    out: W,
    process: &'a Process,
    /// Each of the process's names as a JSON string.
    json_names: &'a [String],
    /// The text of every line up to its time.
    line_start: String,
    /// The first failure to write. A visitor cannot return one, so the rest of the chunk is skipped.
    error: Option<io::Error>,
}

impl<W: Write> EventLines<'_, W> {
    fn add_line(&mut self, time: LocalNs, event: &str, fields: &[(&str, Field)]) {
        if self.error.is_none() {
            self.error = self.write_line(time, event, fields).err();
        }
    }

    fn write_line(&mut self, time: LocalNs, event: &str, fields: &[(&str, Field)]) -> io::Result<()> {
        let run_time = self.process.run_from_local(time);
        write!(self.out, r#"{}{run_time},"event":"{event}""#, self.line_start)?;
        for &(key, field) in fields {
            write!(self.out, r#","{key}":"#)?;
            self.write_field(field)?;
        }
        self.out.write_all(b"}\n")
    }

    fn write_field(&mut self, field: Field) -> io::Result<()> {
        let out = &mut self.out;
        match field {
            Field::Unsigned(value) => write!(out, "{value}"),
            Field::Signed(value) => write!(out, "{value}"),
            Field::Float(value) if value.is_finite() => write!(out, "{}", serde_json::Value::from(value)),
            // JSON has no number for infinity or NaN, and `null` would hide which it was.
            Field::Float(value) => write!(out, r#""{value}""#),
            Field::Name(NameId::NONE) => write!(out, "null"),
            Field::Name(name) => out.write_all(self.json_names[self.process.names().slot(name)].as_bytes()),
            Field::Cause(cause) => write!(out, r#""{}""#, cause.label()),
        }
    }
}

impl<W: Write> Visitor for EventLines<'_, W> {
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.add_line(time, "enter", &[("name", Field::Name(name))]);
    }

    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.add_line(time, "leave", &[("name", Field::Name(open.name))]);
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        self.add_line(time, detail.label(), &detail.fields());
    }
}
