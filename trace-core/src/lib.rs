//! The `.rtrace` format. `docs/format.md` specifies the bytes.
//!
//! Each folder uses only those above it:
//!
//! | Folder | Job |
//! |---|---|
//! | [`model`] | Times, ids, events, meanings and definitions, as plain values |
//! | [`mod@format`] | The byte layouts: frames, chunk heads, rings and the time table |
//! | [`codec`] | Events to chunks, and chunks back to events |
//! | [`flight`] | Keeps a growing file down to its newest stretch |
//! | `read` | Opens files as a run |
//! | `zoom` | Tiles, which answer a view at a cost set by its pixels |
//! | `rewrite` | Seals and merges traces |
//!
//! Without features this crate is what a traced program needs: the first four folders, which turn values
//! into bytes and open no file. The `read` feature adds the other three.

pub mod codec;
pub mod flight;
pub mod format;
pub mod model;
#[cfg(feature = "read")]
pub mod read;
#[cfg(feature = "read")]
pub mod rewrite;
#[cfg(feature = "read")]
pub mod zoom;

pub use model::Malformed;
pub use model::meaning::{Collective, Meaning, Paradigm, Role};
pub use model::{
    Category, Detail, Event, Field, LocalNs, LossCause, MAX_DEPTH, MAX_TRACKS, NameId, Open, RunNs, Span,
    TIME_LIMIT, TrackId, TrackKind, files, let_go, samples, text,
};

/// The definitions that events refer to, with the trait that writes and reads their frames.
pub mod meta {
    pub use super::format::Definition;
    pub use super::model::meta::*;
}
