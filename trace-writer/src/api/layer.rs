//! Recording the spans and events of the `tracing` crate.

use std::fmt::Debug;

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::region::Region;

/// A `tracing_subscriber` layer. Each time that a span is entered is a region, with the span's fields
/// as attributes, and each event is a mark named by its message.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Layer;

impl Layer {
    /// The layer. It has no settings of its own: `RTRACE` applies.
    pub fn new() -> Self {
        Self
    }
}

enum FieldValue {
    Integer(i128),
    Float(f64),
    Text(String),
}

struct NamedValue {
    key: &'static str,
    value: FieldValue,
}

/// The fields of a span or an event, in the order in which they were last set.
#[derive(Default)]
struct Fields(Vec<NamedValue>);

impl Fields {
    fn set(&mut self, field: &Field, value: FieldValue) {
        let key = field.name();
        self.0.retain(|earlier| earlier.key != key);
        self.0.push(NamedValue { key, value });
    }

    /// Attaches every field to the innermost open region.
    fn attach(&self) {
        for NamedValue { key, value } in &self.0 {
            let key = Region::named(key);
            match value {
                FieldValue::Integer(value) => key.attribute(value),
                FieldValue::Float(value) => key.attribute(value),
                FieldValue::Text(value) => key.attribute(value),
            }
        }
    }

    /// The text of an event's message, if it has one.
    fn message(&self) -> Option<&str> {
        let field = self.0.iter().find(|field| field.key == "message")?;
        match &field.value {
            FieldValue::Text(text) => Some(text),
            FieldValue::Integer(_) | FieldValue::Float(_) => None,
        }
    }
}

impl Visit for Fields {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, FieldValue::Integer(value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, FieldValue::Integer(value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, FieldValue::Float(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, FieldValue::Text(value.into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field, FieldValue::Text(format!("{value:?}")));
    }
}

/// What the layer keeps with each span.
struct SpanRegion {
    region: Region,
    fields: Fields,
}

fn region(name: &str, source: &Metadata) -> Region {
    Region::at(name, source.file().unwrap_or_default(), source.line().unwrap_or(0))
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        span.extensions_mut().replace(SpanRegion { region: region(span.name(), span.metadata()), fields });
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        if let Some(SpanRegion { fields, .. }) = span.extensions_mut().get_mut::<SpanRegion>() {
            values.record(fields);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        if let Some(SpanRegion { region, .. }) = span.extensions().get::<SpanRegion>() {
            region.start();
        }
    }

    /// Fields are attached last, so that those recorded inside the span are there.
    fn on_exit(&self, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        if let Some(SpanRegion { region, fields }) = span.extensions().get::<SpanRegion>() {
            fields.attach();
            region.end();
        }
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let name = fields.message().unwrap_or(event.metadata().name());
        region(name, event.metadata()).mark();
    }
}
