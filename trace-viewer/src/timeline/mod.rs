//! The timeline: a ruler over rows of spans.
//!
//! A [`Timeline`] (in `state`) owns four parts, none of which knows of it:
//!
//! | Part | Holds |
//! |---|---|
//! | `viewport` | The stretch of time in view, the scrolling, and where everything is on the screen |
//! | `selection` | What the user has selected, measured, or is pointing at |
//! | `rows` | Which rows there are, from top to bottom |
//! | `caches` | All that has been read of the run. Its methods are the "query" of "query, then paint". |
//!
//! `paint` takes the first three as a read-only `Scene`, with the caches beside it. It needs only a painter, so the
//! window and the picture share it. `input` turns the pointer and the keys into changes of the parts, and `widget`
//! calls both in order for one frame of a window.

mod caches;
mod input;
mod paint;
mod rows;
mod scene;
mod selection;
mod state;
mod viewport;
mod widget;

pub use caches::launches::is_launched_work;
pub use caches::messages::is_end_in_call;
pub use paint::short_number;
#[cfg(test)]
pub use rows::{Heights, SampledRow, TRACK_PADDING, TimelineRow};
pub use rows::{Room, RowContent};
pub use selection::{Zoom, same_call};
pub use state::Timeline;
pub use viewport::{FOOTER_HEIGHT, Geometry, RULER_HEIGHT, TimeView, Viewport};
pub use widget::Tooltips;
