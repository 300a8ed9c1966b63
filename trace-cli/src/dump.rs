//! `rtrace dump`.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde_json::Value;
use trace_core::chunk::Visitor;
use trace_core::read::Process;
use trace_core::{Detail, Field, LocalNs, NameId, Open};

use crate::args::RunArgs;
use crate::output;

pub fn run(args: &RunArgs) -> Result<()> {
    let run = args.open_events()?;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    for process in run.processes() {
        let names: Vec<String> = process.names().all().iter().map(|name| json_text(&name.text)).collect();
        for track in &process.tracks {
            let (rank, pid, id) = (process.meta.rank, process.meta.pid, track.meta.id.0);
            let prefix = format!(r#"{{"rank":{rank},"pid":{pid},"track":{id},"time_ns":"#);
            let mut lines = Lines { out: &mut out, process, names: &names, prefix, result: Ok(()) };
            for index in 0..track.chunks().len() {
                track.visit_chunk(index, &mut lines);
                std::mem::replace(&mut lines.result, Ok(()))?;
            }
        }
    }
    out.flush()?;
    output::warn_of_problems(&run);
    Ok(())
}

fn json_text(text: &str) -> String {
    output::json_line(&Value::from(text))
}

struct Lines<'a, W> {
    out: W,
    process: &'a Process,
    /// Each name as a JSON string.
    names: &'a [String],
    prefix: String,
    result: io::Result<()>,
}

impl<W: Write> Lines<'_, W> {
    fn line(&mut self, time: LocalNs, event: &str, fields: &[(&str, Field)]) {
        if self.result.is_ok() {
            self.result = self.write(time, event, fields);
        }
    }

    fn write(&mut self, time: LocalNs, event: &str, fields: &[(&str, Field)]) -> io::Result<()> {
        let out = &mut self.out;
        write!(out, r#"{}{},"event":"{event}""#, self.prefix, self.process.run_from_local(time))?;
        for &(key, field) in fields {
            write!(out, r#","{key}":"#)?;
            match field {
                Field::Unsigned(value) => write!(out, "{value}"),
                Field::Signed(value) => write!(out, "{value}"),
                Field::Float(value) if value.is_finite() => write!(out, "{}", Value::from(value)),
                // JSON has no number for these, and `null` would hide which it was.
                Field::Float(value) => write!(out, r#""{value}""#),
                Field::Name(NameId::NONE) => write!(out, "null"),
                Field::Name(name) => out.write_all(self.names[self.process.names().slot(name)].as_bytes()),
                Field::Cause(cause) => write!(out, r#""{}""#, cause.label()),
            }?;
        }
        out.write_all(b"}\n")
    }
}

impl<W: Write> Visitor for Lines<'_, W> {
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.line(time, "enter", &[("name", Field::Name(name))]);
    }

    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.line(time, "leave", &[("name", Field::Name(open.name))]);
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        self.line(time, detail.label(), &detail.fields());
    }
}
