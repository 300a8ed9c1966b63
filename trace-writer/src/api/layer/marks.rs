//! Events as marks. A mark has no attributes, so its name is the whole event: `INFO server: done status=200`.

use std::fmt::{Debug, Write};

use tracing_core::Event;
use tracing_core::field::{Field, Visit};

use super::passing_texts;
use crate::api::region::Region;

/// Room for most events.
const USUAL_BYTES: usize = 128;

/// Records an event on the calling thread.
pub fn record(event: &Event) {
    let source = event.metadata();
    let mut line = Line(String::with_capacity(USUAL_BYTES));
    line.0.extend([source.level().as_str(), " ", source.target(), ":"]);
    event.record(&mut line);
    let name = passing_texts::id_of(&line.0, source.file().unwrap_or_default(), source.line().unwrap_or(0));
    Region(name).mark();
}

struct Line(String);

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "message" {
            self.record_debug(field, &format_args!("{value}"));
        } else {
            self.record_debug(field, &value);
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        // Where the program's formatting fails, what it has written is kept.
        let _ = match field.name() {
            "message" => write!(self.0, " {value:?}"),
            key => write!(self.0, " {key}={value:?}"),
        };
    }
}
