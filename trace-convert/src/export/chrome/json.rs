//! The text of events.

use std::io::{self, Write};

use serde_json::json;
use trace_core::meta;
use trace_core::read::Track;

use crate::export::arguments::{Argument, Value};

/// The value of `ph` for each kind of event, with any key that always goes with it.
pub mod phase {
    pub const METADATA: &str = r#""M""#;
    pub const BEGIN: &str = r#""B""#;
    pub const END: &str = r#""E""#;
    pub const COMPLETE: &str = r#""X""#;
    pub const ASYNC_BEGIN: &str = r#""b""#;
    pub const ASYNC_END: &str = r#""e""#;
    pub const THREAD_INSTANT: &str = r#""i","s":"t""#;
    pub const COUNTER: &str = r#""C""#;
    pub const FLOW_START: &str = r#""s""#;
    /// The flow ends in the enclosing span, and not in the next.
    pub const FLOW_END: &str = r#""f","bp":"e""#;
}

pub struct EventWriter<W> {
    pub out: W,
    /// The `pid` and `tid` of the next event.
    pub pid: usize,
    pub tid: u64,
    has_events: bool,
}

/// The parts of an event. Each `before` is the JSON that leads up to a value.
impl<W: Write> EventWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, pid: 0, tid: 0, has_events: false }
    }

    pub fn write_metadata(&mut self, name: &str, args: serde_json::Value) -> io::Result<()> {
        self.open_event(phase::METADATA, 0)?;
        write!(self.out, r#","name":"{name}","args":{args}}}"#)
    }

    /// Starts an event, and leaves its brace open.
    pub fn open_event(&mut self, phase: &str, time: u64) -> io::Result<()> {
        self.raw(if self.has_events { ",\n{\"ph\":" } else { "\n{\"ph\":" })?;
        self.has_events = true;
        self.raw(phase)?;
        self.number(r#","pid":"#, self.pid)?;
        self.number(r#","tid":"#, self.tid)?;
        self.microseconds(r#","ts":"#, time)
    }

    pub fn open_named_event(&mut self, phase: &str, time: u64, name: &str) -> io::Result<()> {
        self.open_event(phase, time)?;
        self.text(r#","name":"#, name)
    }

    pub fn open_region_event(&mut self, phase: &str, time: u64, name: &meta::Name) -> io::Result<()> {
        self.open_named_event(phase, time, &name.text)?;
        self.raw(r#","cat":"rtrace."#)?;
        self.raw(name.category.label())?;
        self.raw("\"")
    }

    /// `number` counts the asynchronous spans of the track.
    pub fn open_async_event(
        &mut self,
        phase: &str,
        time: u64,
        name: &meta::Name,
        track: &Track,
        number: u64,
    ) -> io::Result<()> {
        self.open_named_event(phase, time, &name.text)?;
        self.text(r#","cat":"#, &track.meta.name)?;
        write!(self.out, r#","id2":{{"local":"{}.{number}"}}"#, self.tid)
    }

    /// Ends an event with these arguments.
    pub fn close_event(&mut self, arguments: &[Argument]) -> io::Result<()> {
        for (index, Argument { key, value }) in arguments.iter().enumerate() {
            self.text(if index == 0 { r#","args":{"# } else { "," }, key)?;
            match value {
                Value::Int(value) => self.number(":", *value)?,
                Value::Float(value) if value.is_finite() => write!(self.out, ":{}", json!(value))?,
                // JSON has no number for an infinity or a NaN.
                Value::Float(value) => self.text(":", &value.to_string())?,
                Value::Text(text) => self.text(":", text)?,
            }
        }
        self.raw(if arguments.is_empty() { "}" } else { "}}" })
    }

    #[inline]
    pub fn raw(&mut self, json: &str) -> io::Result<()> {
        self.out.write_all(json.as_bytes())
    }

    fn number(&mut self, before: &str, number: impl itoa::Integer) -> io::Result<()> {
        self.raw(before)?;
        self.raw(itoa::Buffer::new().format(number))
    }

    /// Writes nanoseconds as microseconds with three decimals.
    pub fn microseconds(&mut self, before: &str, ns: u64) -> io::Result<()> {
        self.number(before, ns / 1000)?;
        let digit = |place_value: u64| b'0' + (ns / place_value % 10) as u8;
        self.out.write_all(&[b'.', digit(100), digit(10), digit(1)])
    }

    fn text(&mut self, before: &str, text: &str) -> io::Result<()> {
        self.raw(before)?;
        Ok(serde_json::to_writer(&mut self.out, text)?)
    }
}
