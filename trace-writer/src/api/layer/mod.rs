//! Recording the spans and events of the `tracing` crate.

mod fields;
mod marks;
mod passing_texts;
mod span;
mod span_names;
mod subscriber;

pub use subscriber::Layer;
