//! A layer for the `tracing` crate that records nothing.

use tracing_core::Subscriber;
use tracing_subscriber::registry::LookupSpan;

/// A `tracing_subscriber` layer, which does nothing on this system.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Layer;

impl Layer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {}
