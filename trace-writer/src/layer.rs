//! Recording the spans and events of the `tracing` crate.

use std::fmt::Debug;

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::Region;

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

enum Value {
    Integer(i128),
    Float(f64),
    Text(String),
}

#[derive(Default)]
struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    fn set(&mut self, field: &Field, value: Value) {
        self.0.retain(|(key, _)| *key != field.name());
        self.0.push((field.name(), value));
    }

    fn attach(&self) {
        for (key, value) in &self.0 {
            let key = Region::named(key);
            match value {
                Value::Integer(value) => key.attribute(value),
                Value::Float(value) => key.attribute(value),
                Value::Text(value) => key.attribute(value),
            }
        }
    }
}

impl Visit for Fields {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, Value::Integer(value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, Value::Integer(value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, Value::Float(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, Value::Text(value.into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field, Value::Text(format!("{value:?}")));
    }
}

fn region(name: &str, place: &Metadata) -> Region {
    Region::at(name, place.file().unwrap_or_default(), place.line().unwrap_or(0))
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        span.extensions_mut().replace((region(span.name(), span.metadata()), fields));
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        if let Some((_, fields)) = span.extensions_mut().get_mut::<(Region, Fields)>() {
            values.record(fields);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        if let Some((region, _)) = span.extensions().get::<(Region, Fields)>() {
            region.start();
        }
    }

    /// Fields are attached last, so that those recorded inside the span are there.
    fn on_exit(&self, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        if let Some((region, fields)) = span.extensions().get::<(Region, Fields)>() {
            fields.attach();
            region.end();
        }
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let message = fields.0.iter().find_map(|field| {
            if let ("message", Value::Text(text)) = field { Some(text.as_str()) } else { None }
        });
        region(message.unwrap_or(event.metadata().name()), event.metadata()).mark();
    }
}
