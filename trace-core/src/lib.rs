//! The `.rtrace` format. `docs/format.md` specifies the bytes.
//!
//! Without features this crate is what a traced program needs: the event model and the encoders,
//! which turn values into bytes and open no file. The `read` feature adds the reader and the zoom
//! queries.

pub mod builder;
pub mod chunk;
mod detail;
pub mod frame;
pub mod meta;
mod model;
pub mod packed;
pub mod polls;
#[cfg(feature = "read")]
pub mod read;
pub mod ring;
pub mod text;
pub mod ticks;
pub mod times;
mod varint;
#[doc(hidden)]
pub mod vector;
#[cfg(feature = "read")]
pub mod zoom;

pub use detail::{Detail, Field, LossCause};
pub use model::*;

/// Bytes that do not follow the format. The text says which rule they break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);
