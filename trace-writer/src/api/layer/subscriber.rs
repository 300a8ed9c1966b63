//! The layer, which takes a subscriber's calls.

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::fields::Fields;
use super::marks;
use super::span::RecordedSpan;
use super::span_names::SpanName;
use crate::api::control::{is_recording, mode};
use crate::config::Mode;

/// A `tracing_subscriber` layer, which records spans as regions named `target::name`, with their fields as attributes.
///
/// A span that is entered once is on its thread's track. One that is entered again, as a future's is, lasts from its
/// first entry to its last exit on the track `asynchronous`, and each entry is `target::name (busy)` on its thread.
/// An event is a mark, named by its level, target, message and fields.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Layer;

impl Layer {
    /// The layer. It has no settings of its own: `RTRACE` applies.
    pub fn new() -> Self {
        Self
    }
}

/// Whether fields and events are wanted. A time table has no place for them.
fn keeps_details() -> bool {
    mode().has(Mode::Trace)
}

/// Runs `act` on what the layer keeps with a span.
fn with_span<S>(id: &Id, context: &Context<S>, act: impl FnOnce(&mut RecordedSpan))
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    if mode() == Mode::Off {
        return;
    }
    let Some(span) = context.span(id) else { return };
    if let Some(recorded) = span.extensions_mut().get_mut::<RecordedSpan>() {
        act(recorded);
    }
}

// The layer never disables a call site, which would take its events from the program's other layers too.
impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        if mode() == Mode::Off {
            return;
        }
        let Some(span) = context.span(id) else { return };
        let Some(name) = SpanName::of(span.metadata()) else { return };
        let mut fields = Fields::default();
        if keeps_details() {
            attributes.record(&mut fields);
        }
        span.extensions_mut().replace(RecordedSpan::new(name, fields));
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        if !keeps_details() {
            return;
        }
        // Formatting runs the program's code, so it is done before the span is locked.
        let mut fields = Fields::default();
        values.record(&mut fields);
        with_span(id, &context, |span| span.update(fields));
    }

    fn on_enter(&self, id: &Id, context: Context<S>) {
        with_span(id, &context, RecordedSpan::enter);
    }

    fn on_exit(&self, id: &Id, context: Context<S>) {
        with_span(id, &context, RecordedSpan::exit);
    }

    fn on_close(&self, id: Id, context: Context<S>) {
        with_span(&id, &context, RecordedSpan::close);
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        if keeps_details() && is_recording() {
            marks::record(event);
        }
    }
}
